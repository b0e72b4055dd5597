-- 40 products and 5,000 orders of one to four lines, the same on every run.

CREATE TABLE product (
    product_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    category TEXT NOT NULL,
    price NUMERIC(8, 2) NOT NULL
);

CREATE TABLE orders (
    order_id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL,
    ordered DATE NOT NULL,
    status TEXT NOT NULL
);

CREATE TABLE order_line (
    order_id INTEGER NOT NULL REFERENCES orders,
    line INTEGER NOT NULL,
    product_id INTEGER NOT NULL REFERENCES product,
    quantity INTEGER NOT NULL,
    PRIMARY KEY (order_id, line)
);

INSERT INTO product
SELECT item.key * 4 + colour.key + 1, colour.value || ' ' || item.value,
    '["Kitchen", "Garden", "Office", "Travel", "Lighting"]' ->> (item.key / 2),
    4.75 + item.key * 37 % 11 * 6 + colour.key * 1.25
FROM json_each('["kettle", "pan", "spade", "planter", "stapler", "notebook", "backpack", "flask", "lamp", "lantern"]') item,
    json_each('["Red", "Green", "Blue", "Grey"]') colour;

WITH RECURSIVE draw (id, seed) AS (
    SELECT 1, 19700101 UNION ALL SELECT id + 1, seed * 48271 % 2147483647 FROM draw WHERE id < 5000
)
INSERT INTO orders
SELECT id, seed % 500 + 1, date('2025-01-01', (id * 364 / 5000) || ' days'),
    CASE WHEN id > 4800 THEN 'open' WHEN seed / 500 % 25 = 0 THEN 'returned' ELSE 'shipped' END
FROM draw;

WITH draw AS (
    SELECT order_id, line.value AS line, (order_id * 4 + line.value) * (order_id + customer_id) * 48271 % 2147483647 AS seed
    FROM orders, json_each('[1, 2, 3, 4]') line
    WHERE line.value <= (order_id + customer_id) % 4 + 1
)
INSERT INTO order_line SELECT order_id, line, seed / 7 % 40 + 1, seed / 280 % 5 + 1 FROM draw;

CREATE INDEX orders_by_customer ON orders (customer_id);

-- What the carriers report, as they send it.
CREATE TABLE shipment (
    order_id INTEGER PRIMARY KEY REFERENCES orders,
    report TEXT NOT NULL
);

INSERT INTO shipment
SELECT order_id, json_object(
    'carrier', '["Albatross", "Swift", "Tortoise"]' ->> (order_id % 3),
    'events', json_array(
        json_object('step', 'collected', 'on', date(ordered, '1 day')),
        json_object('step', 'delivered', 'on', date(ordered, (2 + order_id % 3 + customer_id % 3) || ' days'))))
FROM orders WHERE status <> 'open';
