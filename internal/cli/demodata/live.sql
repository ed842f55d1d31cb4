CREATE SOURCE strikes (at TIMESTAMPTZ, airport VARCHAR, phase VARCHAR, size VARCHAR, species VARCHAR, light VARCHAR,
  WATERMARK FOR at AS at - INTERVAL '1 second');

CREATE SOURCE repairs (at TIMESTAMPTZ, airline VARCHAR, cost BIGINT,
  WATERMARK FOR at AS at - INTERVAL '1 second');

CREATE MATERIALIZED VIEW all_strikes WITH (retention = '1 hour') AS
  SELECT window_start, count(*) AS strikes, count(DISTINCT species) AS species
  FROM TUMBLE(strikes, at, INTERVAL '5 seconds') GROUP BY window_start;

CREATE MATERIALIZED VIEW by_airport WITH (retention = '1 hour') AS
  SELECT window_start, airport, count(*) AS strikes
  FROM TUMBLE(strikes, at, INTERVAL '15 seconds') GROUP BY window_start, airport;

CREATE MATERIALIZED VIEW by_phase WITH (retention = '1 hour') AS
  SELECT window_start, phase, count(*) AS strikes
  FROM TUMBLE(strikes, at, INTERVAL '5 seconds') GROUP BY window_start, phase;

CREATE MATERIALIZED VIEW by_light WITH (retention = '1 hour') AS
  SELECT window_start, light, count(*) AS strikes
  FROM TUMBLE(strikes, at, INTERVAL '10 seconds') GROUP BY window_start, light
  EMIT ON WINDOW CLOSE;

CREATE MATERIALIZED VIEW repair_costs WITH (retention = '1 hour') AS
  SELECT window_start, airline, sum(cost) AS dollars, count(*) AS repairs
  FROM TUMBLE(repairs, at, INTERVAL '1 minute') GROUP BY window_start, airline;

CREATE CONTINUOUS QUERY size_report RESAMPLE EVERY 10s RANGE 1m
BEGIN
  SELECT size, count(*) AS strikes INTO by_size FROM strikes GROUP BY TIME(10s), size
END;
