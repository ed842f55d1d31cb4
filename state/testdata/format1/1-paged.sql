-- Runs at 2024-03-29 with little memory, so that its rows go into pages.
ALTER DATABASE weir SET max_measure_segment_pruner_before_days = 400;

-- Every type: in a table, as keys, and as arguments with and without retraction.
CREATE TABLE kinds (id INT PRIMARY KEY, b BOOLEAN, i2 SMALLINT, i8 BIGINT, f4 REAL, f8 DOUBLE PRECISION, n NUMERIC(38,4), bare NUMERIC,
    s VARCHAR(20) NOT NULL DEFAULT 'none', y BYTEA, d DATE, t TIME, ts TIMESTAMP(9), tz TIMESTAMPTZ(3) DEFAULT now(), iv INTERVAL);
CREATE SOURCE values_in (k INT, b BOOLEAN, i2 SMALLINT, i8 BIGINT, f4 REAL, f8 DOUBLE PRECISION, n NUMERIC(38,4), s VARCHAR, y BYTEA, d DATE, iv INTERVAL);
CREATE MATERIALIZED VIEW by_kind AS SELECT b, i2, i8, f4, f8, n, bare, s, y, d, t, ts, tz, iv, count(*) FROM kinds
    GROUP BY b, i2, i8, f4, f8, n, bare, s, y, d, t, ts, tz, iv;
CREATE MATERIALIZED VIEW appended AS SELECT k, count(*) AS rows, count(s) AS texts,
    sum(i2) AS s1, sum(i8) AS s2, sum(f4) AS s3, sum(f8) AS s4, sum(n) AS s5, sum(iv) AS s6,
    avg(i8) AS a1, avg(f8) AS a2, avg(i2::numeric(8,2)) AS a3, avg(iv) AS a4,
    min(i8) AS m1, max(f8) AS m2, min(n) AS m3, max(s) AS m4, min(iv) AS m5, any_value(y), bool_and(b), every(b), bool_or(b),
    variance(i2), var_samp(f4), var_pop(i2::numeric(8,2)), stddev(i8), stddev_samp(f4), stddev_pop(n),
    arg_min(s, i8), arg_max(f8, d), first_value(s ORDER BY d DESC NULLS LAST, i2), last_value(n ORDER BY i8),
    approx_count_distinct(s), approx_percentile(f8, 0.5) AS p1, approx_percentile(n, 0.9) AS p2
    FROM values_in GROUP BY k;
CREATE MATERIALIZED VIEW retracted AS SELECT id % 2 AS odd, count(i8) AS counted,
    sum(i8) AS s1, sum(f8) AS s2, sum(n) AS s3, sum(iv) AS s4, avg(i2) AS a1, avg(f4) AS a2, stddev_pop(i8), stddev(f4),
    min(i8) AS m1, max(i8) AS m2, max(s) AS m3, min(ts) AS m4, bool_and(b), any_value(y), arg_max(s, i2), first_value(d ORDER BY f8)
    FROM kinds GROUP BY 1;
CREATE MATERIALIZED VIEW distincts AS SELECT k, count(DISTINCT i2) AS every, count(DISTINCT i2) FILTER (WHERE b) AS some,
    sum(DISTINCT i2) FILTER (WHERE NOT b) AS others, count(DISTINCT d) AS days, count(*) FILTER (WHERE b) AS rows, max(s)
    FROM values_in GROUP BY k;
CREATE MATERIALIZED VIEW lone_distinct AS SELECT count(DISTINCT s) AS texts, count(DISTINCT s) FILTER (WHERE b) AS some FROM kinds;
CREATE MATERIALIZED VIEW constants AS SELECT id, f8 + 0.5::float8 AS f, '\xff00'::bytea AS y, -1.5 AS n, INTERVAL '1 month -1 day' AS iv, NULL::int AS nothing
    FROM kinds WHERE id IN (1, 2, 4, 5);
INSERT INTO kinds VALUES
    (1, true, -32768, 9223372036854775807, 1.5, 1e38, 1234567890123456.7891, 0.1, 'żółw', '\x00ff', '0001-01-01', '23:59:59.999999', '2024-02-29 01:02:03.123456789', '1969-12-31 23:59:59.999Z', '1 month -2 days 3 seconds'),
    (2, false, 7, -9223372036854775807, -0.25, -1e-300, -0.0001, -5, '', '', '9999-12-31', '00:00', '1700-01-01', '2024-03-31 01:00Z', '-30 days'),
    (3, true, 7, 3, 2, 1, 3, 3, 'three', '\x03', '2024-03-03', '03:00', '2024-03-03', '2024-03-03 00:00Z', '3 hours');
INSERT INTO kinds (id) VALUES (4);
INSERT INTO values_in SELECT id % 2, b, i2, i8, f4, f8, n, s, y, d, iv FROM kinds;
INSERT INTO values_in (k, f8, n) VALUES (1, 1e-30, 1), (1, -1e38, 2), (8, 'NaN', NULL), (9, 'Infinity', NULL);
-- A sketch with registers, and a run of several pages.
CREATE SOURCE numbers (n INT);
CREATE MATERIALIZED VIEW sketch AS SELECT approx_count_distinct(n), approx_percentile(n, 0.5) FROM numbers;
CREATE MATERIALIZED VIEW many AS SELECT DATE '2024-01-01' + n % 300 AS day, count(*) FROM numbers GROUP BY 1;
INSERT INTO numbers SELECT * FROM generate_series(1, 3000);

-- Time.
SET TIME ZONE 'Europe/Berlin';
CREATE SOURCE orders (at TIMESTAMPTZ, customer BIGINT, amount NUMERIC(12,2), WATERMARK FOR at AS at - INTERVAL '1 day 5 seconds')
    WITH (idle_timeout = 1000h, max_future = 2h);
CREATE TABLE customers (id BIGINT, region VARCHAR, tier VARCHAR DEFAULT 'free', PRIMARY KEY (id));
CREATE TABLE logins (at TIMESTAMP, who VARCHAR);
CREATE TABLE visits (at TIMESTAMPTZ, who VARCHAR) WITH (retention = '3 days');
CREATE MATERIALIZED VIEW hourly WITH (history = 50, max_measure_segment_pruner_before_days = 30) AS
    SELECT window_start AS hour, customer, count(*) AS orders, sum(amount) AS total FROM TUMBLE(orders, at, 1h) GROUP BY 1, 2;
CREATE MATERIALIZED VIEW daily AS SELECT window_start AS day, window_end, count(DISTINCT customer) AS buyers, sum(total) AS total, max(total) AS best
    FROM TUMBLE(hourly, hour, INTERVAL '1 day') GROUP BY 1, 2 HAVING sum(orders) > 0;
CREATE MATERIALIZED VIEW monthly AS SELECT window_start, sum(total) AS total
    FROM TUMBLE(daily, day, INTERVAL '1 month', origin => '2024-01-31', timezone => 'Asia/Kathmandu') GROUP BY 1;
CREATE MATERIALIZED VIEW hopping WITH (retention = '2 days') AS SELECT window_end, sum(amount) FROM HOP(orders, at, 6h, 15h) GROUP BY 1;
CREATE MATERIALIZED VIEW closed WITH (late = 'reject') AS SELECT window_start, count(*) FROM TUMBLE(orders, at, INTERVAL '1 day') GROUP BY 1 EMIT ON WINDOW CLOSE;
CREATE MATERIALIZED VIEW published AS SELECT customer, sum(amount) FROM orders GROUP BY 1 EMIT EVERY INTERVAL '1 day' BOUNDARY '2024-01-01 06:00';
CREATE MATERIALIZED VIEW local_days AS SELECT at::date AS day, date_trunc('month', at, 'America/New_York') AS month, count(*) FROM orders GROUP BY 1, 2;
CREATE MATERIALIZED VIEW large AS SELECT * FROM orders WHERE amount > 100;
CREATE MATERIALIZED VIEW ratios AS SELECT customer, sum(amount - 3) / sum(amount) AS share, sum(customer)::int AS n FROM orders GROUP BY 1;
CREATE MATERIALIZED VIEW by_tier AS SELECT c.tier, sum(o.amount)
    FROM orders o LEFT JOIN customers FOR SYSTEM_TIME AS OF PROCTIME() c ON c.id = o.customer AND c.region <> o.amount::text GROUP BY 1;
CREATE MATERIALIZED VIEW weekly_logins AS SELECT window_start, count(*), min(who) FROM TUMBLE(logins, at, INTERVAL '1 week') GROUP BY 1;
CREATE CQ linear RESAMPLE EVERY 12h RANGE 25h, 1h BEGIN SELECT customer, sum(amount) AS total, 'x' AS tag INTO interpolated FROM orders GROUP BY TIME(6h), customer FILL(LINEAR) END;
CREATE CQ zeros RESAMPLE EVERY INTERVAL '1 day' BOUNDARY '2024-01-01 02:30' TIMEOUT POLICY DISCARD
    BEGIN SELECT count(*) AS n INTO zeroed FROM orders GROUP BY TIME(12h, 6h) FILL(0) END;
CREATE CQ previous RESAMPLE EVERY 1d BEGIN SELECT max(who) INTO carried FROM logins GROUP BY TIME(12h) FILL(PREVIOUS) END;
CREATE CQ nulls RESAMPLE EVERY 1d BEGIN SELECT sum(amount) INTO stopped FROM orders GROUP BY TIME(12h) FILL(NULL) END;
INSERT INTO customers VALUES (1, 'north', 'pro'), (2, 'south', DEFAULT);
INSERT INTO orders VALUES ('2023-12-31 23:30', 1, 500), ('2024-03-27 10:00', 2, 1), ('2024-03-29 00:10', 1, 10), (NULL, 3, 7);
INSERT INTO logins VALUES ('2024-01-05 10:00', 'a'), ('2024-03-29 10:00', 'b'), ('2024-03-29 10:00', 'b');
INSERT INTO visits VALUES ('2024-03-27 10:00', 'a'), ('2024-03-29 00:30', 'b');
COPY orders FROM 'batch.csv' (BATCH_ID 'first');
SUBSCRIBE TO hourly;
ADVANCE CLOCK TO '2024-03-30 12:00Z';
INSERT INTO orders VALUES ('2024-03-29 22:00', 1, 40), ('2024-03-29 00:20', 1, 200), ('2024-03-30 11:00', 2, 5);

-- Connectors.
CREATE SOURCE feed (at TIMESTAMPTZ, n INT) WITH (connector = 'memory', topic = 'all');
CREATE SOURCE tail (at TIMESTAMPTZ, n INT) WITH (connector = 'memory', start = 'latest');
CREATE MATERIALIZED VIEW fed AS SELECT count(*) AS rows, sum(100 / n) AS n FROM feed;
CREATE MATERIALIZED VIEW tailed AS SELECT count(*) FROM tail;
FLUSH;
CREATE SINK out FROM fed WITH (connector = 'memory');
FLUSH;
