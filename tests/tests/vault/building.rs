//! `scrim vault build`.

use scrim_tests::hop::{self, Project};
use scrim_tests::vault::{business_table, mappings, scd2, settings};

use crate::{add_database, assert_has, clients, project, sorted};

const RELATIONS: &str = "SELECT oid::regclass, relkind FROM pg_class WHERE relname ~ '^(history|current|total)$'";

fn model(project: &Project, configuration: &str, columns: &[&str], total: &str) {
    let tables = [
        hop::with(&business_table("total", total), &settings("materialization=TABLE")),
        hop::with(
            &business_table("current", "SELECT * FROM {{ ref('history') }} WHERE valid_to > '9000-01-01'"),
            &settings("schemaName=Mart"),
        ),
        scd2("history", "sat_crm", &mappings(columns)),
    ];
    project.business_vault("v", configuration, &tables);
}

fn build(project: &Project) -> Result<String, String> {
    project.run(&["vault", "build", "--model", "v.hbv"])
}

const TOTAL: &str = "SELECT count(*) AS n FROM {{ ref('current') }}";

#[test]
fn a_dry_run_prints_statements_that_work_and_writes_nothing() {
    let (project, mut database) = project("dry");
    clients::fill(&mut database);
    clients::model(&project, "v", "db");
    model(&project, "", &["sat_crm tier tier"], TOTAL);
    let script = project.run(&["vault", "build", "--model", "v.hbv", "--dry-run"]).unwrap();
    assert_has(&script, r#"CREATE TABLE "history" ("client_hk" character varying(32), "tier" bigint,"#);
    assert!(database.lines(RELATIONS).is_empty());
    database.lines(&script.lines().filter(|line| !line.starts_with("COPY")).collect::<Vec<_>>().join("\n"));
    assert_eq!(sorted(&mut database, RELATIONS), ["history|r", "mart.current|v", "total|r"]);
}

#[test]
fn a_table_is_replaced_whole_or_not_at_all_and_keeps_what_others_put_on_it() {
    let (project, mut database) = project("rebuilt");
    clients::fill(&mut database);
    clients::model(&project, "v", "db");
    model(&project, "", &["sat_crm tier tier"], TOTAL);
    let order =
        |report: String| report.lines().map(|line| line.split_once(':').unwrap().0.to_owned()).collect::<Vec<_>>();
    assert_eq!(order(build(&project).unwrap()), ["history", "current", "total"]);
    database.lines(
        "CREATE VIEW theirs AS SELECT count(DISTINCT client_hk) FROM history; GRANT SELECT ON history TO PUBLIC",
    );
    database.lines("DELETE FROM sat_crm WHERE client_hk = 'k1'");
    build(&project).unwrap();
    let state = "SELECT theirs.*, total.*, has_table_privilege('public', 'history', 'SELECT') FROM theirs, total";
    assert_eq!(database.lines(state), ["29|29|t"]);

    model(&project, "", &["sat_crm tier tier"], "SELECT 1 / (count(*) - 29) AS n FROM {{ ref('current') }}");
    assert_has(&build(&project).unwrap_err(), "v.hbv:2: cannot build \"total\": division by zero");
    model(&project, "", &["sat_crm tier tier"], "SELECT 1; DROP TABLE sat_web");
    assert_has(&build(&project).unwrap_err(), "must be one SELECT statement");
    model(
        &project,
        "",
        &["sat_crm tier tier"],
        "WITH gone AS (DELETE FROM sat_web RETURNING 1) SELECT count(*) AS n FROM gone",
    );
    assert_has(&build(&project).unwrap_err(), "data-modifying");

    model(&project, "", &["sat_crm name name"], TOTAL);
    assert_has(&build(&project).unwrap_err(), "view theirs depends on table history");
    assert_eq!(database.lines(state), ["29|29|t"]);
    database.lines("SELECT tier FROM mart.current; DROP VIEW theirs");
    build(&project).unwrap();
    assert_eq!(database.lines("SELECT count(*), count(name) > 0 FROM mart.current"), ["29|t"]);
}

#[test]
fn the_target_may_be_another_database_but_must_be_postgresql() {
    let (project, mut database) = project("near");
    clients::fill(&mut database);
    database.lines(r"UPDATE sat_crm SET name = E'a\t\\N\r\n' WHERE client_hk = 'k1'");
    let mut far = add_database(&project, "far", "far");
    clients::model(&project, "v", "db");
    model(&project, "targetDatabase=far", &["sat_crm name name"], "SELECT count(*) AS n FROM {{ ref('sat_phone') }}");
    build(&project).unwrap();
    assert_eq!(far.lines("SELECT name, n FROM mart.current, total WHERE client_hk = 'k1'"), ["a\t\\N\r\n|144"]);
    assert!(database.lines(RELATIONS).is_empty());

    project.sqlite("lite", "");
    model(&project, "targetDatabase=lite", &["sat_crm name name"], TOTAL);
    assert_has(&build(&project).unwrap_err(), "only to PostgreSQL");
}
