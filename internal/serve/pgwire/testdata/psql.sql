\dt
\dm
\copy items FROM stdin (FORMAT csv)
1,"one, two"
2,
\.
\copy (SELECT * FROM items ORDER BY id) TO stdout
BEGIN;
INSERT INTO orders VALUES ('2024-01-01', 1, 2.5);
SELECT * FROM totals;
ROLLBACK;
SELECT count(*) FROM totals;
SELECT name FROM items WHERE id = $1 \bind 1 \g
SELECT 'é', nmae FROM items;
