\set customer random(1, 10)
INSERT INTO orders VALUES (now(), :customer, 1.25);
BEGIN;
INSERT INTO orders VALUES (now(), :customer, 1.25);
END;
SELECT total FROM totals WHERE customer = :customer \gset
