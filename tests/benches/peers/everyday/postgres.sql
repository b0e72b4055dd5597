CREATE EXTENSION citext;
CREATE EXTENSION pg_trgm;
CREATE TYPE status AS ENUM ('new', 'paid', 'shipped', 'returned');

CREATE TABLE customer (
    id int PRIMARY KEY, name text NOT NULL, email citext, city varchar(40), country char(2), tier int, joined date,
    ip inet, tags text[], profile jsonb
);
INSERT INTO customer
SELECT n, (ARRAY['Émile', 'ada', 'Zoë', 'Bram', 'de Vries', 'Öz'])[1 + n % 6] || ' ' || substr(md5(n::text), 1, 8),
       'User' || n || '@example.com', 'City ' || n % 500, chr(65 + n % 26) || chr(65 + n / 26 % 26), n % 4,
       date '2020-01-01' + n % 1500, '10.0.0.0'::inet + n, ARRAY['t' || n % 1000], jsonb_build_object('ref', 'r' || n)
FROM generate_series(1, 50000) n;

CREATE TABLE purchase (
    id int PRIMARY KEY, customer_id int NOT NULL, status status, total numeric(10, 2), placed timestamp NOT NULL, shipped date
);
INSERT INTO purchase
SELECT n, 1 + n * 7 % 50000, CASE WHEN n % 500 = 0 THEN 'returned' ELSE (enum_range(NULL::status))[1 + n % 3] END,
       n % 9973 / 10.0, timestamp '2023-01-01' + n * interval '3 minutes', CASE WHEN n % 10 > 0 THEN date '2023-01-02' + n / 480 END
FROM generate_series(1, 200000) n;

CREATE INDEX ON customer (name);
CREATE INDEX ON customer (lower(name));
CREATE INDEX ON customer (name text_pattern_ops);
CREATE INDEX ON customer USING gin (name gin_trgm_ops);
CREATE INDEX ON customer USING gin (to_tsvector('simple', name));
CREATE UNIQUE INDEX ON customer (email);
CREATE INDEX ON customer (city);
CREATE INDEX ON customer (country);
CREATE INDEX ON customer (joined);
CREATE INDEX ON customer (ip);
CREATE INDEX ON customer USING gin (tags);
CREATE INDEX ON customer ((profile ->> 'ref'));
CREATE INDEX ON purchase (customer_id);
CREATE INDEX ON purchase (status);
CREATE INDEX ON purchase (placed);
CREATE INDEX ON purchase (shipped);
