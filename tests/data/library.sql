-- What the client tests browse. The schema `library` is both the gateway's source and the reference.
CREATE SCHEMA library;
SET search_path = library;
CREATE TYPE binding AS ENUM ('paper', 'cloth', 'leather');
CREATE TABLE author (id integer PRIMARY KEY, name varchar(40), born date, mentor_id integer CONSTRAINT taught_by REFERENCES author);
CREATE TABLE book (
    id bigint PRIMARY KEY, author_id integer CONSTRAINT written_by REFERENCES author, title text, price numeric(7,2),
    binding binding, tags text[], isbn char(13), facts jsonb, weight double precision, in_print boolean);
CREATE TABLE "Copy" (
    book_id bigint CONSTRAINT copy_of REFERENCES book, "No" smallint, tag uuid, bought timestamp(3), scan bytea,
    PRIMARY KEY (book_id, "No"));
CREATE TABLE loan (
    id integer PRIMARY KEY, copy_no smallint, book_id bigint, taken timestamptz, term interval, due time,
    CONSTRAINT lends FOREIGN KEY (book_id, copy_no) REFERENCES "Copy");
CREATE VIEW cheap AS SELECT id, title FROM book WHERE price < 10;
COMMENT ON TABLE book IS 'One row for each title';
COMMENT ON COLUMN book.price IS 'With tax';

INSERT INTO author VALUES (1, 'Zoë O''Neil', '1950-02-28', NULL), (2, 'Ib', NULL, 1), (3, NULL, '2000-02-29', 1);
INSERT INTO book
SELECT n, n % 3 + 1, 'Volume ' || n, n * 0.75, (enum_range(NULL::binding))[n % 4], ARRAY['a b', NULL, n::text], 'x' || n,
       jsonb_build_object('n', n), n / 8.0, n % 2 = 0
FROM generate_series(1, 25) n;
INSERT INTO "Copy" VALUES (1, 1, '00112233-4455-6677-8899-aabbccddeeff', '2020-01-02 03:04:05.678', '\x00ff'), (1, 2, NULL, NULL, NULL);
INSERT INTO loan VALUES (1, 2, 1, '2024-03-31 00:59:59+00', '14 days', '17:30');
GRANT USAGE ON SCHEMA library TO reader;
GRANT SELECT ON ALL TABLES IN SCHEMA library TO reader;

-- Reached only through the gateway, and only under a mask.
CREATE SCHEMA members;
CREATE TABLE members.secret_member AS
SELECT n AS id, 'SECRET ' || n AS name, (ARRAY['north', 'south'])[n % 2 + 1] AS branch, 1 AS favourite_id FROM generate_series(1, 5) n;
