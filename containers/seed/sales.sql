-- Generated orders, for MariaDB.

CREATE TABLE orders (
    order_id int PRIMARY KEY,
    customer_id int NOT NULL,
    ordered date NOT NULL,
    status varchar(10) NOT NULL,
    amount decimal(10, 2) NOT NULL,
    KEY (customer_id)
);

INSERT INTO orders
SELECT seq, seq * 7 % 500 + 1, DATE '2024-01-01' + INTERVAL seq * 13 % 730 DAY,
       CASE WHEN seq % 23 = 0 THEN 'returned' WHEN seq % 9 = 0 THEN 'open' ELSE 'shipped' END,
       5 + seq * 7919 % 30000 / 100
FROM seq_1_to_10000;
