//! Aggregates over masked cards and their joins, which a source computes on the raw values where that gives the same rows.

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, Postgres};
use serde_json::json;

const TABLES: &str = "
    CREATE TABLE covert_member AS SELECT nullif(n, 7) AS id, 'name ' || n % 9 AS name, n % 4 AS tier
        FROM generate_series(1, 200) n;
    CREATE TABLE covert_visit AS SELECT nullif(n % 230, 5)::bigint AS member, n % 11 AS minutes
        FROM generate_series(1, 3000) n;
    CREATE TABLE tier AS SELECT n AS tier, 'label ' || n % 2 AS label FROM generate_series(0, 2) n;
    ANALYZE";

fn project(server: &Postgres) -> Project {
    let project = Project::default();
    server.connect("postgres").lines(TABLES);
    project.server("db", "POSTGRESQL", server.port, "postgres", "");
    for pattern in ["key", "other", "name"] {
        project.metadata(&format!("masking-pattern/{pattern}"), &json!({"storage": "MEMORY"}));
    }
    project.metadata("masking-pattern/blind", &json!({"storage": "MEMORY", "trimKey": true}));
    project.service(
        "s",
        &[
            hop::hidden(&hop::table("covert_member", "db", "id name tier")),
            hop::hidden(&hop::table("covert_visit", "db", "member minutes")),
            hop::table("tier", "db", "tier label"),
            hop::masking("member", "TABLE:covert_member", "id:Integer=key name=name tier"),
            hop::masking("visit", "TABLE:covert_visit", "member:Integer=key minutes"),
            hop::masking("unlinked", "TABLE:covert_visit", "member:Integer=other minutes"),
            hop::hidden(&hop::masking("covert_once", "TABLE:covert_visit", "member:Integer=key minutes")),
            hop::masking("twice", "MASKING:covert_once", "member:Integer=key minutes"),
            hop::masking("blind", "TABLE:covert_member", "name=blind tier"),
            hop::masking("passed", "MASKING:covert_once", "member minutes"),
        ],
    );
    project
}

#[test]
fn only_tokens_of_one_pattern_are_joined_at_the_source() {
    let server = Postgres::start();
    let project = project(&server);
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    for (key, joined, has_rows, is_sent) in [
        ("tier", "visit v ON member = id", true, true),
        ("name", "visit v ON member = id AND minutes > tier", true, true),
        ("name, label", "passed v ON member = id JOIN tier USING (tier)", true, true),
        ("tier", "unlinked v ON member = id", false, false),
        ("tier", "twice v ON member = id", false, false),
        ("tier", "visit v ON member < id", true, false),
        ("tier", "visit v ON member = tier", false, false),
    ] {
        let sql =
            format!("SELECT {key}, count(*), avg(minutes) FROM member m JOIN {joined} GROUP BY {key} ORDER BY {key}");
        let local = client.lines(&format!("SET scrim.pushdown = off; {sql}"));
        let before = server.log().len();
        assert_eq!(client.lines(&format!("SET scrim.pushdown = on; {sql}")), local, "{sql}");
        let log = server.log().split_off(before);
        let was_sent = log.lines().any(|line| line.contains("covert_member") && line.contains("covert_visit"));
        assert_eq!((!local.is_empty(), was_sent), (has_rows, is_sent), "{sql}\n{log}");
        let plan = client.lines(&format!("EXPLAIN {sql}")).concat();
        assert!(plan.contains("s.member") && !plan.contains("covert"), "{plan}");
    }
    let own = "SELECT z, count(*) FROM (SELECT id, name::bool AS z FROM member) m JOIN visit ON member = id GROUP BY z";
    assert!(client.failure(own).message.starts_with("invalid input syntax"));
}

#[test]
fn a_plan_does_not_show_how_many_raw_values_share_a_token() {
    let server = Postgres::start();
    let project = project(&server);
    // Small tables have no statistics.
    let more = "INSERT INTO covert_member SELECT n, 'name ' || n % 9, 1 FROM generate_series(1, 1000) n";
    server.connect("postgres").lines(more);
    let seen = ["name", "name || repeat(' ', coalesce(id, 0))"].map(|name| {
        server.connect("postgres").lines(&format!("UPDATE covert_member SET name = {name}; ANALYZE"));
        let gateway = Gateway::start(&project);
        let (mut client, before) = (gateway.connect("s"), server.log().len());
        let sql = "SELECT count(*), sum(tier) FROM blind GROUP BY name ORDER BY 1, 2";
        let seen = [client.lines(sql), client.lines(&format!("EXPLAIN {sql}"))];
        (seen, server.log()[before..].contains(r#"GROUP BY t1."name""#))
    });
    assert_eq!((&seen[0].0, seen[0].1, seen[1].1), (&seen[1].0, true, false));
}
