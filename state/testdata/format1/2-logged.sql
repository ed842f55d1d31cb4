-- Runs at 2024-04-02, after downtime, with so much memory that its rows stay in the log.
SET TIME ZONE 'Europe/Berlin';
FLUSH;
DROP CQ nulls;
ALTER TABLE customers ADD COLUMN seats INT DEFAULT 1 + 1;
ALTER TABLE customers RENAME COLUMN region TO area;
ALTER SOURCE orders ADD COLUMN coupon VARCHAR;
ALTER MATERIALIZED VIEW large RENAME TO large_orders;
UPDATE customers SET tier = 'pro', seats = 9 WHERE id = 2;
UPDATE kinds SET i8 = 30, s = 'thirty', b = false WHERE id = 3;
INSERT INTO kinds (id, i8, f8, s) VALUES (5, 5, 5, 'three');
INSERT INTO values_in SELECT id % 2, NOT b, i2, i8 / 2, f4, f8, n, s || '!', y, d, iv FROM kinds;
INSERT INTO numbers VALUES (1), (5000);
INSERT INTO orders VALUES ('2024-03-31 03:30', 1, 300), ('2024-04-02 01:00', 2, 6);
INSERT INTO orders VALUES ('2024-03-29 00:30', 1, 1), ('2024-04-01 20:00', 4, 4);
DELETE FROM logins WHERE who = 'a';
INSERT INTO visits VALUES ('2024-04-01 00:00', 'c');
COPY orders (at, customer, amount) FROM 'batch.csv' (BATCH_ID 'second');
