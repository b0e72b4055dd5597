//! How few rows leave the sources, by `EXPLAIN ANALYZE`. Every answer here is also compared with PostgreSQL's.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, Stand};
use serde_json::{Value, json};

use crate::compare::{assert_none, difference};

const TABLES: &str = "
    CREATE TABLE shop (id bigint PRIMARY KEY, town varchar(20));
    CREATE TABLE visit (id bigint PRIMARY KEY, shop_id bigint, guest bigint, spent bigint);";

/// 200 shops in 40 towns, and 100 visits to each shop.
fn rows(numbers: &str) -> String {
    format!(
        "INSERT INTO shop SELECT n, n % 40 FROM {numbers} WHERE n <= 200;
         INSERT INTO visit SELECT n, n % 200 + 1, n % 50, n % 97 FROM {numbers};"
    )
}

/// `shop` is in PostgreSQL, and `visit` in another source: that of the service's name.
static SERVED: LazyLock<(Project, Gateway)> = LazyLock::new(|| {
    let stand = Stand::shared();
    for mut server in [stand.reference(), stand.postgres.connect("source")] {
        server.lines(&format!("{TABLES} {} ANALYZE shop, visit", rows("generate_series(1, 20000) n")));
    }
    stand.mariadb.run(&format!("{TABLES} {} ANALYZE TABLE visit", rows("(SELECT seq AS n FROM seq_1_to_20000) s")));
    let project = stand.new_project();
    let numbers = "(WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 20000) SELECT n FROM s)";
    project.sqlite("lite", &format!("{TABLES} {}", rows(numbers)));
    project.server("other", "POSTGRESQL", stand.postgres.port, "source", "");
    project.metadata("masking-pattern/token", &json!({"storage": "MEMORY"}));
    for source in ["other", "my", "lite"] {
        let cards = [
            hop::table("shop", "pg", "id* town"),
            hop::table("visit", source, "id* shop_id guest spent"),
            hop::masking("masked", "TABLE:visit", "id:Integer=token shop_id guest:Integer=token spent"),
        ];
        project.service(source, &cards);
    }
    let gateway = Gateway::start(&project);
    (project, gateway)
});

fn rows_in(step: &Value) -> u64 {
    step["Rows"].as_u64().unwrap_or(0) + step["Plans"].as_array().unwrap().iter().map(rows_in).sum::<u64>()
}

/// `on_raw` has the same answer in PostgreSQL.
#[track_caller]
fn assert_moves(service: &str, sql: &str, on_raw: &str, most: u64) {
    let mut client = SERVED.1.connect_as_admin(service);
    let expected = Stand::shared().reference().ask(on_raw);
    assert_none(&Vec::from_iter(difference(sql, &expected, &client.ask(sql))));
    let plan = client.lines(&format!("EXPLAIN (ANALYZE, FORMAT JSON) {sql}")).concat();
    let moved = rows_in(&serde_json::from_str::<Value>(&plan).unwrap()[0]["Plan"]);
    assert!((1..=most).contains(&moved), "{moved} rows on {service}: {plan}");
}

#[test]
fn the_keys_of_a_join_are_sent_to_every_kind_of_source() {
    for service in ["other", "my", "lite"] {
        for sql in [
            "SELECT v.id FROM shop s JOIN visit v ON v.shop_id = s.id WHERE s.town = '7'",
            "SELECT s.id, v.id FROM shop s LEFT JOIN visit v ON v.shop_id = s.id WHERE s.town = '7'",
            "SELECT id, (SELECT array_agg(id ORDER BY id) FROM visit WHERE shop_id = s.id) FROM shop s WHERE town = '7'",
        ] {
            assert_moves(service, sql, sql, 505);
        }
    }
}

#[test]
fn a_subquery_stays_at_its_source_only_if_an_index_serves_it() {
    let sources = |key: &str| {
        let sql = format!(
            "SELECT id FROM visit v WHERE id < 90 AND spent > (SELECT avg(spent) FROM visit WHERE {key} = v.guest)"
        );
        assert_moves("other", &sql, &sql, 200);
        SERVED.1.connect("other").lines(&format!("EXPLAIN {sql}")).iter().filter(|line| line.contains("Source")).count()
    };
    assert_eq!([sources("id"), sources("shop_id")], [1, 2]);
}

#[test]
fn a_source_aggregates_beneath_a_join() {
    let sql = "SELECT town, count(*), sum(spent), max(guest) FROM shop s JOIN visit ON shop_id = s.id GROUP BY 1";
    assert_moves("other", sql, sql, 400);
}

#[test]
fn a_source_aggregates_beneath_a_mask() {
    let sql = "SELECT count(*), sum(spent), avg(spent) FROM masked GROUP BY guest";
    for service in ["other", "my", "lite"] {
        assert_moves(service, sql, &sql.replace("masked", "visit"), 50);
    }
}

#[test]
fn an_integer_token_is_looked_up_by_its_key() {
    for service in ["other", "my", "lite"] {
        let token = SERVED.1.connect(service).lines("SELECT id FROM masked WHERE shop_id = 2 AND spent = 1 LIMIT 1");
        let sql = format!("SELECT shop_id, spent FROM masked WHERE id = {}", token[0]);
        assert_moves(service, &sql, "SELECT shop_id, spent FROM visit WHERE id = 1", 1);
    }
}

#[test]
fn an_outer_join_is_dropped_only_where_the_sources_key_allows() {
    let unused = "SELECT s.town FROM shop s LEFT JOIN visit v ON v.id = s.id";
    for service in ["other", "lite"] {
        assert_moves(service, unused, unused, 200);
    }
    let repeating = "SELECT s.town FROM shop s LEFT JOIN visit v ON v.shop_id = s.id";
    assert_moves("other", repeating, repeating, 20_200);
}

#[test]
fn analyze_says_why_work_is_local_and_counts_nothing_beside_a_secret_card() {
    let explain = |sql: &str| SERVED.1.connect("other").lines(&format!("EXPLAIN ANALYZE {sql}")).join("\n");
    let open = explain("SELECT v.id FROM shop s JOIN visit v ON v.shop_id = s.id WHERE s.town = '7'");
    assert!(open.contains("Local Because: its inputs are in different sources"), "{open}");
    assert!(open.contains("Rows: 500  Bytes: ") && open.contains("Sent Join Keys: true"), "{open}");
    let beside = explain("SELECT v.id FROM shop s JOIN masked v ON v.shop_id = s.id WHERE s.town = '7'");
    assert!(!beside.contains("Bytes") && !beside.contains("visit"), "{beside}");
}
