INSERT INTO person
SELECT n, (ARRAY['Ada', 'ada', 'Émile', 'Zoë', 'bo', 'D''Arcy', 'Yusuf'])[n % 7 + 1] || ' ' || chr(65 + n * 5 % 26),
       (ARRAY['Ghent', 'ghent', 'Ghent ', 'Århus', 'Zagreb', 'aachen', NULL])[n * 3 % 7 + 1],
       CASE WHEN n % 9 > 0 THEN DATE '1960-01-31' + n * 457 END,
       CASE WHEN n % 11 > 0 THEN TIMESTAMP '2021-03-28 01:30' + n * INTERVAL '23 days 7 hours 0.25 seconds' END,
       CASE WHEN n % 6 > 0 THEN n * 7919 % 1000 * 1.25 END, CASE WHEN n % 5 > 0 THEN n % 3 > 0 END, nullif(n / 4, 0)
FROM generate_series(1, 30) n;

INSERT INTO item
SELECT n, 'I-' || lpad(n::text, 3, '0'), (ARRAY['tool', 'Tool', 'seed', NULL])[n % 4 + 1], n * 37 % 100 + 0.95, nullif(n % 5, 0) * 0.25
FROM generate_series(1, 12) n;

INSERT INTO sale
SELECT n, nullif(n * n % 29, 0), n * 7 % 11 + 1, DATE '2023-12-20' + n * 13 % 150, n * 5 % 9, n * 4111 % 20000 / 100.0,
       (ARRAY['gift', '', 'Gift', 'rush, gift', NULL])[n % 5 + 1]
FROM generate_series(1, 120) n;

INSERT INTO odd VALUES
    (1, 'k', 'k', 0, 0, 0, 0, '2024-02-29', '2024-02-29 00:00', true),
    (2, 'K', 'k ', 1, 9223372036854775807, 0.1, 0.1, '1970-01-01', '1969-12-31 23:59:59.999999', false),
    (3, 'k ', 'K', -1, -9223372036854775807, -0.5, -2.5, '9999-12-31', '9999-12-31 23:59:59.999999', true),
    (4, '', '', 2, 9007199254740993, 2.5, 2.5, '1000-01-01', '2024-03-31 02:30', NULL),
    (5, 'é', 'e', 2, 2147483648, 1.005, 1e300, '2023-12-31', '2024-02-29 12:00:00.5', false),
    (6, 'e', 'É', 7, 7, 99999999999.9999, 1e-7, '2024-01-31', '2000-01-01', true),
    (7, 'a\b', '50%', -7, -1, 7, 7, '2024-02-29', NULL, NULL),
    (8, 'it''s', '_', NULL, 1, -7.25, NULL, NULL, '2024-12-31 23:00', true),
    (9, 'ß', 'ss', 30, NULL, NULL, 0.3, '2020-12-28', '2020-12-28 08:00', false),
    (10, '🙂', '🙃', 12, 12, 0.3, -1e-300, '2021-01-03', '2021-01-03 08:00', true),
    (11, '12', ' 12 ', 1, 100, 12, 12, '1999-12-31', '1999-12-31 12:00', false),
    (12, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
