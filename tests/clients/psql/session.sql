-- What a person at psql looks at. Owners and sizes are left out, since they are the server's own.
\set VERBOSITY sqlstate
\pset null '-'
\d author
\d book
\d "Copy"
\d loan
\d cheap
\d "Copy_pkey"
\d nothing
\dT
\df library.*
\dd
SELECT * FROM book ORDER BY id LIMIT 3;
SELECT * FROM "Copy" JOIN loan USING (book_id) ORDER BY "No" \gx
SELECT *, 1.5, now() FROM book \gdesc
\set FETCH_COUNT 10
SELECT id, title FROM book ORDER BY id;
\unset FETCH_COUNT
\copy (SELECT * FROM author ORDER BY id) TO STDOUT CSV HEADER
DELETE FROM book;

CREATE TEMP TABLE pick (id int NOT NULL, note varchar(12));
SELECT attname, attnotnull FROM pg_attribute WHERE attrelid = 'pick'::regclass AND attnum > 0 ORDER BY attnum;
COPY pick FROM STDIN;
1	tab\there
2	\N
3	\x41\101\\
\.
COPY pick (note, id) FROM STDIN CSV HEADER;
note,id
"a ""b""
c",4
,5
"",6
\.
COPY pick FROM STDIN;
7	one	too many
\.
COPY pick FROM STDIN;
8	far too long to fit
\.
SELECT pick.*, title FROM pick JOIN book USING (id) ORDER BY id;
DELETE FROM pick WHERE id > 4;
SELECT id INTO TEMP rest FROM pick;
CREATE TEMP TABLE IF NOT EXISTS rest (a int);
DROP TABLE IF EXISTS rest, nothing;
TRUNCATE pick;
