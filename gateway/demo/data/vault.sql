-- A raw vault of the 40 products, as a year of loads would leave it. The demo supplies hash_key(), and
-- attaches the database `sales`.

CREATE TABLE hub_product (product_hk VARCHAR(32), product_id INTEGER, record_source VARCHAR(100), load_date TIMESTAMP);
CREATE TABLE hub_supplier (supplier_hk VARCHAR(32), supplier TEXT, record_source VARCHAR(100), load_date TIMESTAMP);
CREATE TABLE lnk_supply (
    supply_hk VARCHAR(32), product_hk VARCHAR(32), supplier_hk VARCHAR(32),
    record_source VARCHAR(100), load_date TIMESTAMP
);
CREATE TABLE sat_price (
    product_hk VARCHAR(32), name TEXT, price NUMERIC(8, 2), record_source VARCHAR(100), load_date TIMESTAMP
);
CREATE TABLE sat_stock (product_hk VARCHAR(32), availability TEXT, record_source VARCHAR(100), load_date TIMESTAMP);

CREATE TEMP TABLE product AS
SELECT hash_key(CAST(product_id AS TEXT)) AS hk, 'Supplier ' || (1 + product_id % 6) AS supplier, * FROM sales.product;

INSERT INTO hub_product SELECT hk, product_id, 'shop', '2024-01-01 00:00:00' FROM temp.product;
INSERT INTO hub_supplier
SELECT DISTINCT hash_key(supplier), supplier, 'warehouse', '2024-01-01 00:00:00' FROM temp.product;
INSERT INTO lnk_supply
SELECT hash_key(hk, hash_key(supplier)), hk, hash_key(supplier), 'warehouse', '2024-01-01 00:00:00' FROM temp.product;

-- Each price rises twice, to what it is today.
INSERT INTO sat_price
SELECT hk, name, price - (2 - step.key) * 0.75, 'shop',
    datetime('2024-01-01', (step.key * (90 + product_id)) || ' days')
FROM temp.product, json_each('[0, 1, 2]') step;

INSERT INTO sat_stock
SELECT hk, state.value, 'warehouse', datetime('2024-01-01', (state.key * (150 - product_id)) || ' days')
FROM temp.product, json_each('["in stock", "sold out", "in stock"]') state
WHERE state.key = 0 OR product_id % 3 = 1;
