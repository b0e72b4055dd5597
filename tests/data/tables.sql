-- Read by PostgreSQL, MariaDB and SQLite. Every integer has 64 bits, since SQLite has no other.
CREATE TABLE person (
    id bigint PRIMARY KEY, name varchar(30), town varchar(20), born date, joined timestamp, credit numeric(10,2),
    active boolean, mentor_id bigint);
CREATE TABLE item (id bigint PRIMARY KEY, code varchar(10), kind varchar(20), price numeric(8,2), weight double precision);
CREATE TABLE sale (
    id bigint PRIMARY KEY, person_id bigint, item_id bigint, sold date, units bigint, amount numeric(10,2), note text);
CREATE TABLE odd (
    id bigint PRIMARY KEY, word varchar(20), body text, small bigint, big bigint, exact numeric(15,4),
    approx double precision, dated date, moment timestamp, flag boolean);
