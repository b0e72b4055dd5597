-- Searching
SELECT id FROM customer WHERE lower(name) = 'émile 1679091c'
SELECT id FROM customer WHERE email = 'USER4711@EXAMPLE.COM'
SELECT id FROM customer WHERE email IN ('user1@example.com', 'user2@example.com') ORDER BY id
SELECT id FROM customer WHERE name ILIKE 'émile 1a%' ORDER BY id
SELECT id FROM customer WHERE name ILIKE '%a1b2%' ORDER BY id
SELECT id FROM customer WHERE name ~ '^Zoë 00' ORDER BY id
SELECT id FROM customer WHERE name % 'c4ca4238' ORDER BY id
SELECT id FROM customer WHERE to_tsvector('simple', name) @@ plainto_tsquery('simple', 'c4ca4238')
SELECT id FROM customer WHERE tags @> '{t77}' ORDER BY id
SELECT id FROM customer WHERE profile ->> 'ref' = 'r4711'
SELECT id FROM customer WHERE ip = '10.0.18.103'
SELECT id, ip FROM customer WHERE ip << '10.0.18.0/28' ORDER BY ip
SELECT id FROM customer WHERE id = ANY ('{5,50,500}') ORDER BY id
-- Grids
SELECT * FROM customer ORDER BY name DESC LIMIT 20
SELECT name FROM customer ORDER BY lower(name) LIMIT 20
SELECT email FROM customer ORDER BY email LIMIT 20
SELECT id, name FROM customer WHERE (name, id) > ('Bram 8', 0) ORDER BY name, id LIMIT 20
SELECT status FROM purchase ORDER BY status DESC LIMIT 20
SELECT min(name), max(name) FROM customer
SELECT DISTINCT ON (customer_id) customer_id, total FROM purchase WHERE customer_id < 50 ORDER BY customer_id, placed DESC
SELECT c.id, p.total FROM customer c, LATERAL (SELECT total FROM purchase WHERE customer_id = c.id ORDER BY placed DESC LIMIT 1) p WHERE c.id < 20 ORDER BY 1
-- BI tools
SELECT date_trunc('month', placed), sum(total) FROM purchase WHERE placed >= '2023-11-01' GROUP BY 1 ORDER BY 1
SELECT count(*) FILTER (WHERE status > 'paid'), count(*) FROM purchase WHERE placed >= '2024-02-01'
SELECT id, sum(total) OVER (PARTITION BY customer_id ORDER BY id) FROM purchase WHERE customer_id < 30 ORDER BY id
SELECT upper(city), count(*) FROM customer WHERE joined = '2021-03-04' GROUP BY 1 ORDER BY 1
