-- The directory data is the result of this script at commit 7c69b41. It must not be made again.
CREATE TABLE t (id INT, span INTERVAL);
CREATE MATERIALIZED VIEW by_span AS SELECT span, count(*) AS n, count(DISTINCT id) AS ids FROM t GROUP BY span;
CREATE MATERIALIZED VIEW again AS SELECT span, sum(n) AS n FROM by_span GROUP BY span;
CREATE MATERIALIZED VIEW totals AS SELECT count(*), sum(n), max(n) FROM again;
CREATE MATERIALIZED VIEW spans AS SELECT count(DISTINCT span) AS n, min(span) AS least FROM t;
CREATE MATERIALIZED VIEW copied AS SELECT * FROM spans;
INSERT INTO t VALUES (1, '1 day'), (1, '24 hours'), (2, '30 days'), (3, '1 mon'), (4, '2 years');
