//! The plans that only large tables get. These are small, with statistics that claim otherwise.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, Postgres};

use crate::compare::{assert_none, difference};

const TABLES: &str = "
    CREATE TABLE page (id int PRIMARY KEY, topic int) WITH (autovacuum_enabled = false);
    CREATE TABLE hit (id int PRIMARY KEY, page_id int, ms numeric(9,1)) WITH (autovacuum_enabled = false);
    INSERT INTO page SELECT n, n % 7 FROM generate_series(1, 6000) n;
    INSERT INTO hit SELECT n, n % 5000, n % 89 / 2.0 FROM generate_series(1, 30000) n;
    ANALYZE;
    UPDATE pg_class SET reltuples = CASE relname WHEN 'hit' THEN 1e6 ELSE 1e5 END WHERE relname IN ('hit', 'page');
    INSERT INTO hit SELECT n, 1, nullif(n % 2, 0) FROM generate_series(30001, 40000) n";

/// In `split`, the two tables are in two sources.
static SERVED: LazyLock<(Postgres, Project, Gateway)> = LazyLock::new(|| {
    let (server, project) = (Postgres::start(), Project::default());
    server.connect("postgres").lines(TABLES);
    for home in ["whole", "split"] {
        project.server(home, "POSTGRESQL", server.port, "postgres", "");
        project.service(home, &[hop::table("page", home, "id topic"), hop::table("hit", "whole", "id page_id ms")]);
    }
    let gateway = Gateway::start(&project);
    (server, project, gateway)
});

/// Gives what the source logged meanwhile, which may include other tests' statements.
#[track_caller]
fn sent_for(service: &str, sql: &str) -> String {
    let (server, _, gateway) = &*SERVED;
    let expected = server.connect("postgres").ask(sql);
    let before = server.log().len();
    assert_none(&Vec::from_iter(difference(sql, &expected, &gateway.connect(service).ask(sql))));
    server.log().split_off(before)
}

/// A gateway with one core reads with one connection.
fn is_divided(log: &str) -> bool {
    log.contains("SET TRANSACTION SNAPSHOT") || std::thread::available_parallelism().unwrap().get() == 1
}

#[test]
fn many_groups_are_built_from_parts_that_cover_a_table_which_has_grown() {
    for sql in [
        "SELECT id, sum(ms) FROM hit GROUP BY 1 HAVING sum(ms) IN (1, 44)",
        "SELECT page_id, count(*), avg(ms), min(ms) FROM hit GROUP BY 1",
        "SELECT topic FROM page WHERE id IN (SELECT page_id FROM hit GROUP BY 1 HAVING sum(ms) > 200)",
    ] {
        assert!(is_divided(&sent_for("whole", sql)), "{sql}");
    }
}

#[test]
fn many_groups_over_a_join_of_one_source_are_counted_beneath_it() {
    let sql = "SELECT p.id, count(h.id), max(ms) FROM page p LEFT JOIN hit h ON page_id = p.id GROUP BY p.id";
    sent_for("whole", sql);
    let plan = SERVED.2.connect("whole").lines(&format!("EXPLAIN {sql}"));
    assert!(plan.iter().any(|line| line.ends_with(r#"GROUP BY t1."page_id""#)), "{plan:#?}");
}

#[test]
fn a_factor_of_few_values_is_multiplied_once_for_each() {
    let sums =
        "sum(id * 1.5 * (1 - ms)), sum(ms * ms) FILTER (WHERE id > 9), avg(page_id * (ms + 1)), count(*), max(id)";
    for rows in ["hit", "hit WHERE id > 50000 IS TRUE OR id <> id", "hit GROUP BY ms"] {
        sent_for("whole", &format!("SELECT {sums} FROM {rows}"));
    }
    sent_for("whole", "SELECT sum((id - 9) * ms * 'Infinity') FROM hit");
    let plan = SERVED.2.connect("whole").lines(&format!("EXPLAIN SELECT {sums} FROM hit")).concat();
    assert!(plan.contains(r#"GROUP BY t1."ms""#), "{plan}");
}

#[test]
fn the_first_groups_are_left_to_an_index() {
    let plan = SERVED.2.connect("whole").lines("EXPLAIN SELECT id, sum(ms) FROM hit GROUP BY 1 ORDER BY 1 LIMIT 3");
    assert_eq!(plan.len(), 1, "{plan:#?}");
}

#[test]
fn keys_probe_a_clustered_index_in_parts() {
    let log = sent_for("split", "SELECT topic, h.ms FROM page p JOIN hit h ON h.id = p.id WHERE topic > 0");
    assert!(log.contains("= ANY ((SELECT $1)::_int4)") && is_divided(&log), "{log:.2000}");
}

#[test]
fn a_part_that_fails_fails_the_statement_and_leaves_no_transaction_open() {
    let sql = "SELECT id, count(*) FROM hit WHERE 1 / (id - 29999) <> 7 GROUP BY 1";
    (0..3).for_each(|_| drop(sent_for("whole", sql)));
    let aborted = "SELECT FROM pg_stat_activity WHERE state = 'idle in transaction (aborted)'";
    scrim_tests::eventually(|| SERVED.0.connect("postgres").lines(aborted).is_empty());
    sent_for("whole", "SELECT count(*) FROM hit");
}

#[test]
fn a_costly_with_query_that_is_used_twice_runs_once() {
    let sql = "WITH t AS (SELECT ms, max(page_id + 77) AS n FROM hit GROUP BY 1) SELECT ms FROM t WHERE n = (SELECT max(n) FROM t)";
    assert_eq!(sent_for("whole", sql).matches("+ 77").count(), 1);
}

#[test]
fn parts_beneath_a_join_allow_for_rows_without_a_match_and_for_none_at_all() {
    for sql in [
        "SELECT topic, count(*), count(ms), sum(ms), avg(ms) FROM page p LEFT JOIN hit ON page_id = p.id GROUP BY 1",
        "SELECT topic, count(coalesce(ms, 1)), max(ms) FROM page p LEFT JOIN hit ON page_id = p.id GROUP BY 1",
        "SELECT count(h.id) FILTER (WHERE ms IS NULL), min(ms) FROM page p LEFT JOIN hit h ON page_id = p.id",
        "SELECT count(one), sum(one) FROM page p LEFT JOIN (SELECT page_id, 1 AS one FROM hit) h ON page_id = p.id",
        "SELECT count(*), sum(ms), avg(ms * 2) FROM page p JOIN hit ON page_id = p.id WHERE topic > 7",
        "SELECT sum(7 / (page_id - 7)) FROM page p JOIN hit ON page_id = p.id WHERE topic > 0",
        "SELECT ms, count(topic) FROM hit LEFT JOIN page p ON page_id = p.id AND topic = 3 GROUP BY 1",
        "SELECT count(*) FROM hit LEFT JOIN page p ON page_id = topic",
    ] {
        ["whole", "split"].into_iter().for_each(|service| drop(sent_for(service, sql)));
    }
}

#[test]
fn two_equalities_on_one_column_do_not_pass_for_a_key() {
    let sql = "EXPLAIN SELECT h.ms FROM page a, page b, page c, hit h
        WHERE b.id = c.id AND a.topic = b.topic AND a.topic = c.topic AND h.id = a.id AND h.page_id = b.id";
    let plan = SERVED.2.connect("split").lines(sql);
    assert!(plan.iter().all(|line| line.matches(r#"."page" "#).count() < 3), "{plan:#?}");
}

#[test]
fn a_partitioned_table_is_as_large_as_its_partitions() {
    let (server, project) = (&SERVED.0, Project::default());
    server.connect("postgres").lines(
        "CREATE TABLE event (id int, tag_id int) PARTITION BY RANGE (id);
         CREATE TABLE early PARTITION OF event FOR VALUES FROM (0) TO (50000);
         CREATE TABLE late PARTITION OF event DEFAULT PARTITION BY HASH (id);
         CREATE TABLE latest PARTITION OF late FOR VALUES WITH (MODULUS 1, REMAINDER 0);
         INSERT INTO event SELECT n, n FROM generate_series(1, 100000) n;
         CREATE TABLE tag AS SELECT n AS id FROM generate_series(1, 3000) n;
         ANALYZE early, latest, tag",
    );
    ["a", "b"].into_iter().for_each(|name| project.server(name, "POSTGRESQL", server.port, "postgres", ""));
    project.service("s", &[hop::table("event", "a", "id tag_id"), hop::table("tag", "b", "id")]);
    let gateway = Gateway::start(&project);
    // Which side sends its keys to the other shows which is taken to be the smaller.
    for (condition, narrowed) in [("true", "\"event\""), ("e.id > 99900", "\"tag\"")] {
        let sql = format!("EXPLAIN ANALYZE SELECT * FROM event e JOIN tag t ON t.id = e.tag_id WHERE {condition}");
        let plan = gateway.connect("s").lines(&sql);
        assert!(
            plan.windows(2).any(|lines| lines[0].contains(narrowed) && lines[1].contains("Keys: true")),
            "{plan:#?}"
        );
    }
}
