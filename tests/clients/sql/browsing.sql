-- The catalog features on which DBeaver, Metabase, Grafana and Npgsql rely. PostgreSQL must give the same rows.

-- Types are told apart by their receive function, and arrays point at their elements.
SELECT t.oid, t.typname, t.typtype, t.typcategory, t.typlen, t.typbyval, t.typalign, t.typstorage, t.typcollation, t.typarray,
       t.typinput::text, t.typsend::text, p.proname, e.typname
FROM pg_type t JOIN pg_proc p ON p.oid = t.typreceive LEFT JOIN pg_type e ON e.oid = t.typelem
WHERE t.typname ~ '^_?(bool|bytea|int[248]|float[48]|numeric|text|varchar|bpchar|date|time.*|interval|uuid|jsonb?|oid|record)$'
  AND t.typnamespace = 11;

SELECT t.typname, t.typtype, t.typcategory, c.relkind, format_type(t.oid, NULL), (SELECT count(*) FROM pg_range WHERE rngtypid = t.oid)
FROM pg_type t LEFT JOIN pg_class c ON c.oid = t.typrelid WHERE t.typnamespace = 'library'::regnamespace;

SELECT enumtypid::regtype, enumlabel, enumsortorder FROM pg_enum WHERE enumtypid IN (SELECT oid FROM pg_type WHERE typname = 'binding');

-- A tree of relations and columns, with comments.
SELECT c.relname, c.relkind, c.relnatts, c.relhasindex, c.relhastriggers, d.description, pg_get_expr(c.relpartbound, c.oid),
       pg_get_partkeydef(c.oid), pg_relation_size(c.oid) >= 0, am.amname, c.tableoid::regclass
FROM pg_class c LEFT JOIN pg_am am ON am.oid = c.relam
LEFT JOIN pg_description d ON (d.objoid, d.objsubid, d.classoid) = (c.oid, 0, 'pg_class'::regclass)
WHERE c.relnamespace = 'library'::regnamespace::int8;

SELECT c.relname, a.attname, a.attnum, format_type(a.atttypid, a.atttypmod), a.attnotnull, a.attlen, a.attidentity, a.attcollation,
       col_description(c.oid, a.attnum), pg_get_expr(d.adbin, d.adrelid, true), dep.deptype,
       information_schema._pg_char_max_length(a.atttypid, a.atttypmod),
       EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisprimary AND a.attnum = ANY (i.indkey))
FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
LEFT JOIN pg_depend dep ON dep.refobjid = c.oid AND dep.refobjsubid = a.attnum AND dep.deptype = 'n' AND c.relname <> 'book'
WHERE n.nspname = 'library' AND a.attnum > 0 AND NOT a.attisdropped;

-- DDL, and the lines of an ER diagram.
SELECT conname, contype, conrelid::regclass, confrelid::regclass, conindid::regclass, conkey, confkey, confupdtype, confmatchtype,
       pg_get_constraintdef(oid)
FROM pg_constraint WHERE connamespace = 'library'::regnamespace;

SELECT indexrelid::regclass, indkey, indkey[0], indoption, indcollation, pg_get_indexdef(indexrelid), pg_get_indexdef(indexrelid, 2, true),
       (SELECT opcname FROM pg_opclass WHERE oid = indclass[0]), (information_schema._pg_expandarray(indkey)).n
FROM pg_index WHERE indrelid IN ('book'::regclass, '"Copy"'::regclass);

SELECT * FROM pg_indexes WHERE schemaname = 'library';

SELECT k.conname, own.attname, theirs.attname
FROM pg_attribute own, pg_attribute theirs, pg_constraint k, generate_series(1, 4) place
WHERE own.attrelid = k.conrelid AND own.attnum = k.conkey[place] AND theirs.attrelid = k.confrelid AND theirs.attnum = k.confkey[place]
  AND k.conname = 'lends';

SELECT k.conname, d.deptype, d.refobjsubid FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid WHERE d.refobjid = '"Copy"'::regclass;

-- Lookups by a pattern, a list and a null, and joins that find nothing.
SELECT relname FROM pg_class WHERE relname LIKE 'l_an\_%' AND relname ~ '^(loan.*)$';

SELECT relname FROM pg_class WHERE relname ~ '^(author|loan)$' AND relname LIKE 'l%' AND relkind IN ('r', NULL);

SELECT wanted, c.relkind, a.attname
FROM (VALUES ('loan'), ('loan'), ('nothing'), (NULL)) v (wanted)
LEFT JOIN pg_class c ON c.relname = wanted LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = length(wanted) AND a.attnotnull;

SELECT count(*) FROM pg_class c JOIN pg_inherits i ON i.inhrelid = c.oid WHERE c.relname = 'book';

-- The standard's views.
SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = current_schema;

SELECT table_catalog, table_name, column_name, ordinal_position, column_default, is_nullable, data_type, character_maximum_length,
       character_octet_length, numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision, interval_type,
       udt_schema, udt_name, is_identity, is_generated,
       col_description(format('%I.%I', table_schema, table_name)::regclass::oid, ordinal_position)
FROM information_schema.columns WHERE quote_ident(table_schema) = ANY (string_to_array(current_setting('search_path'), ', '));

SELECT t.constraint_type, k.*, r.unique_constraint_name, r.match_option, r.delete_rule
FROM information_schema.table_constraints t JOIN information_schema.key_column_usage k USING (constraint_schema, constraint_name)
LEFT JOIN information_schema.referential_constraints r USING (constraint_schema, constraint_name) WHERE t.table_schema = 'library';

SELECT * FROM information_schema.constraint_column_usage WHERE table_schema = 'library';

SELECT pg_typeof(binding), pg_typeof(ARRAY[binding]), binding < 'cloth'::library.binding FROM book WHERE id = 1;

SELECT column_name, parse_ident('library."Copy"') FROM information_schema.columns
WHERE table_name = (parse_ident('library."Copy"'))[2] AND table_schema IN (
    SELECT trim(path[place]) FROM string_to_array(current_setting('search_path'), ',') path, generate_subscripts(path, 1) place);

SELECT character_set_name FROM information_schema.character_sets;

-- What the reader may do.
SELECT name, has_table_privilege('reader', name, 'select'), has_table_privilege('reader', name, 'insert, DELETE'),
       has_any_column_privilege('reader', name, 'update'), has_column_privilege('reader', name, 1::int2, 'select'),
       has_schema_privilege('reader', 'library', 'usage'), has_schema_privilege('reader', 'library', 'create')
FROM (SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname = 'library'
      UNION SELECT viewname FROM pg_views WHERE schemaname = 'library' UNION SELECT matviewname FROM pg_matviews) named (name);

SELECT privilege_type, is_grantable FROM pg_class, aclexplode(relacl) WHERE relname = 'loan' AND grantee = 'reader'::regrole;

-- What is asked on connecting.
SELECT datname, pg_encoding_to_char(encoding), datcollate, datallowconn FROM pg_database WHERE datname = current_database();

SELECT name, setting, vartype, enumvals FROM pg_settings WHERE name IN ('standard_conforming_strings', 'bytea_output');

SELECT word, catcode, barelabel FROM pg_get_keywords() WHERE word IN ('limit', 'ilike', 'abort', 'year', 'int');

SELECT extversion FROM pg_extension WHERE extname = 'timescaledb';

SELECT pg_advisory_unlock_all(), pg_is_in_recovery(), current_schemas(true), pg_client_encoding();
