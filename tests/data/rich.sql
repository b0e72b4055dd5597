-- A column for each type, named after it.
CREATE TYPE size AS ENUM ('small', 'medium', 'large');
CREATE TABLE rich (
    id int PRIMARY KEY, a_bool bool, a_int2 int2, a_int4 int4, a_int8 int8, a_float4 float4, a_float8 float8,
    a_numeric numeric, a_text text, a_varchar varchar(20), a_bpchar char(4), a_bytea bytea, a_date date, a_time time,
    a_timetz timetz, a_timestamp timestamp, a_timestamptz timestamptz, a_interval interval, a_uuid uuid, a_json json,
    a_jsonb jsonb, a__int4 int4[], a__text text[], a_size size, a_point point);
INSERT INTO rich VALUES
    (1, true, 2, 3, 5, 0.5, 0.75, 1.50, 'day', 'Ab', 'ab', 'ab', '2024-02-29', '10:30', '10:30+02', '2024-02-29 10:30:15.25',
     '2024-03-31 00:59:59+00', '1 mon 2 days 03:00', '00112233-4455-6677-8899-aabbccddeeff', '{"day": [1, "x"],  "b": null}',
     '{"day": [1, "x"], "B": 2.50}', '{3,1,NULL}', '{day,B}', 'large', '(1,2)'),
    (2, false, -7, -2, -9, -1.5, -12.25, -0.125, 'Éa b_%', 'aB ', 'AB ', '\x00ff', '0044-03-15 BC', '00:00', '23:59-05:30',
     '1969-12-31 23:59:59.5', '1999-12-31 23:00-08', '-1 year +30 days', 'ffffffff-0000-0000-0000-000000000001', '[1, [2], "é"]',
     '["a", "B", {"c": 1}]', '{}', '{"a b",NULL}', 'small', '(0,-1)'),
    (3, true, 32767, 2147483647, 9223372036854775807, 'Infinity', 'NaN', 1.5, '', '', '', '', 'infinity', '24:00', '00:00+00',
     '-infinity', '2024-10-27 01:30+00', '32 days 03:00', '00000000-0000-0000-0000-000000000000', '"x"', '0', '{{1,2},{3,4}}', '{}',
     'medium', NULL),
    (4, NULL, 0, 0, 0, 0, '-0', 0, 'a', 'a', 'a', 'a', '2000-01-01', NULL, NULL, '2000-01-01', NULL, '0', NULL, 'null', 'null', '[0:1]={7,7}',
     '{a}', NULL, NULL);
INSERT INTO rich (id) VALUES (5);
