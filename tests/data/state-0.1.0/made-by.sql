CREATE SCHEMA work;
CREATE TABLE work.copied AS TABLE shop.masked;
CREATE TABLE work.kinds (
    id int PRIMARY KEY CHECK (id > 0), label varchar(9) DEFAULT 'é', amount numeric(8,2), ratio float8, day date,
    at timestamptz, span interval, doc jsonb, list int[], raw bytea, gone text
);
INSERT INTO work.kinds
SELECT n, 'row ' || n, n / 4.0, n / 8.0, DATE '1999-12-25' + n, '2024-02-29 12:00+00', n * interval '1 mon 1 s',
       jsonb_build_object('n', n), ARRAY[n, NULL], int4send(n), 'dropped'
FROM generate_series(1, 20) n;
DELETE FROM work.kinds WHERE id = 2;
UPDATE work.kinds SET label = NULL WHERE id = 3;
ALTER TABLE work.kinds DROP COLUMN gone;
CREATE VIEW work.joined AS SELECT k.id, m.s FROM work.kinds k JOIN shop.masked m ON m.n = k.id;
CREATE VIEW work.meddling AS SELECT set_config('search_path', 'work', false);
CREATE MATERIALIZED VIEW work.totals AS SELECT count(*) FROM work.kinds;
COMMENT ON TABLE work.kinds IS 'One of each';
GRANT USAGE ON SCHEMA work TO guest;
GRANT SELECT ON work.copied TO guest;
