-- What a team without a gateway would write in place of a masking card and a JSON card.
CREATE EXTENSION pgcrypto;
CREATE VIEW masked_orders AS
SELECT encode(hmac(o_orderkey::text, 'key', 'sha256'), 'hex') AS o_orderkey,
       encode(hmac(o_custkey::text, 'key', 'sha256'), 'hex') AS o_custkey, o_orderstatus, o_totalprice, o_orderdate,
       o_orderpriority, encode(hmac(o_clerk, 'key', 'sha256'), 'hex') AS o_clerk, o_shippriority,
       encode(hmac(o_comment, 'key', 'sha256'), 'hex') AS o_comment
FROM orders;
CREATE VIEW masked_customer AS
SELECT encode(hmac(c_custkey::text, 'key', 'sha256'), 'hex') AS c_custkey, c_mktsegment FROM customer;

CREATE TABLE event AS
SELECT o_orderkey AS id,
       jsonb_build_object('status', o_orderstatus, 'customer', o_custkey, 'note', o_comment,
                          'handling', jsonb_build_object('clerk', o_clerk, 'day', o_orderdate)) AS body
FROM orders LIMIT (SELECT count(*) * 2 / 3 FROM orders);
CREATE TABLE event_text AS SELECT id, body::text FROM event;
CREATE VIEW flat AS
SELECT id, body ->> 'status' AS status, (body ->> 'customer')::bigint AS customer, body #>> '{handling,clerk}' AS clerk
FROM event;
CREATE VIEW flat_text AS
SELECT id, body ->> 'status' AS status, (body ->> 'customer')::bigint AS customer, body #>> '{handling,clerk}' AS clerk
FROM (SELECT id, body::jsonb FROM event_text OFFSET 0) parsed;
