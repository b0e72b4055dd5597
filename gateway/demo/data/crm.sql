-- 500 invented customers. Arithmetic on the row's number stands in for chance, so every run has the same rows.

CREATE TABLE customer (
    customer_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    email TEXT NOT NULL,
    phone TEXT,
    city TEXT NOT NULL,
    joined DATE NOT NULL
);

WITH RECURSIVE draw (id, seed) AS (
    SELECT 1, 20250101 UNION ALL SELECT id + 1, seed * 48271 % 2147483647 FROM draw WHERE id < 500
), person AS (
    SELECT id, seed,
        '["Ada", "Bram", "Chiara", "Dev", "Elif", "Femi", "Greta", "Hugo", "Ines", "Jun"]' ->> (seed % 10) AS given,
        '["Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Rowan"]' ->> (seed / 10 % 8) AS family
    FROM draw
)
INSERT INTO customer
SELECT id, given || ' ' || family, lower(given || '.' || family) || id || '@example.com',
    printf('555-01%02d', seed / 80 % 100),
    '["Antwerp", "Antwerp", "Ghent", "Lisbon", "Lisbon", "Lisbon", "Oslo", "Turin", "Zürich"]' ->> (seed / 8000 % 9),
    date('2022-01-01', (seed / 72000 % 1000) || ' days')
FROM person;
