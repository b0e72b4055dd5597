//! `scrim vault build`.

use scrim_tests::hop::{self, Project};
use scrim_tests::vault::{business_table, hub, list, mappings, scd2, settings, table};

use crate::{POSTGRES, add_database, assert_has, clients, project, sorted};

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

#[test]
fn a_reader_with_an_older_snapshot_keeps_the_old_rows_and_new_columns_keep_grants_and_indexes() {
    let (project, mut database) = project("snapshots");
    clients::fill(&mut database);
    clients::model(&project, "v", "db");
    model(&project, "", &["sat_crm tier tier", "sat_crm name name"], TOTAL);
    build(&project).unwrap();
    let (mut reader, keys) = (POSTGRES.connect("snapshots"), "SELECT count(DISTINCT client_hk) FROM history");
    reader.lines("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    database.lines("DELETE FROM sat_crm WHERE client_hk = 'k1'");
    build(&project).unwrap();
    assert_eq!([reader.lines(keys), database.lines(keys)], [["30"], ["29"]]);
    reader.lines("COMMIT");

    database.lines(
        "GRANT SELECT (tier, name) ON history TO pg_monitor; GRANT SELECT ON history, mart.current TO PUBLIC;
         CREATE INDEX by_tier ON history (abs(tier)); CREATE INDEX by_name ON history (tier, name);
         ALTER TABLE history ADD CONSTRAINT once UNIQUE (client_hk, valid_to), ENABLE ROW LEVEL SECURITY",
    );
    model(&project, "", &["sat_crm tier tier", "sat_crm effective effective"], TOTAL);
    assert_has(&build(&project).unwrap_err(), "it has row security");
    database.lines("ALTER TABLE history DISABLE ROW LEVEL SECURITY");
    let script = project.run(&["vault", "build", "--model", "v.hbv", "--dry-run"]).unwrap();
    assert!(script.contains("DROP TABLE history;") && script.contains("by_tier") && !script.contains("by_name"));
    build(&project).unwrap();
    let grants = "SELECT has_table_privilege('public', 'history', 'SELECT'), \
        has_table_privilege('public', 'mart.current', 'SELECT'), \
        (SELECT string_agg(attname, ' ') FROM pg_attribute \
         WHERE attrelid = 'history'::regclass AND attacl IS NOT NULL)";
    assert_eq!(database.lines(grants), ["t|t|tier"]);
    let indexes = sorted(&mut database, "SELECT indexname FROM pg_indexes WHERE tablename = 'history'");
    assert_eq!(indexes, ["by_tier", "history_client_hk_valid_from_idx", "once"]);
}

#[test]
fn a_build_never_replaces_a_raw_table_a_feed_or_a_source() {
    let (project, mut database) = project("originals");
    database.lines("CREATE TABLE person AS SELECT generate_series(1, 2) AS id; CREATE TABLE rate AS TABLE person");
    project.service("source", &[hop::table("person", "db", "id:Integer")]);
    project.data_vault("v", "targetDatabase=db", &[hub("person", "person", "id:Integer")]);
    project.run(&["vault", "load", "--model", "v.hdv"]).unwrap();
    let stored = |name, sql, words| {
        let source = list("sql_sources/sql_source", &["sourceName=erp tableName=rate"]);
        hop::with(&business_table(name, sql), &(settings(words) + &settings("materialization=TABLE") + &source))
    };
    let rates = "SELECT * FROM {{ source('erp', 'rate') }} WHERE id = 1";
    for (tables, name) in [
        (vec![stored("hub_person", "SELECT 1 AS id", "schemaName=public")], "hub_person"),
        (vec![stored("person", "SELECT 1 AS id", "")], "person"),
        (vec![stored("rate", rates, "")], "erp.rate"),
        (vec![stored("rate", "SELECT 1 AS other", ""), stored("rates", rates, "")], "erp.rate"),
    ] {
        project.business_vault("v", "", &tables);
        assert_has(&build(&project).unwrap_err(), &format!("it would replace the table of {name:?}"));
    }
    project.business_vault("v", "", &[stored("rate", rates, "schemaName=mart")]);
    (0..2).for_each(|_| assert_has(&build(&project).unwrap(), "1 row"));
    assert_eq!(database.lines("SELECT count(*) FROM person, rate, hub_person"), ["8"]);
}

#[test]
fn a_table_is_built_after_the_stored_one_that_its_source_query_reads() {
    let (project, mut database) = project("chained");
    clients::fill(&mut database);
    clients::model(&project, "v", "db");
    let tables = [
        scd2(
            "second",
            "",
            &(list("source_query_refs/source_query_ref", &["sourceQueryName=q"]) + &mappings(&["q tier"])),
        ),
        table(
            "SOURCE_QUERY",
            "q",
            &settings("tableName=first hashKeyField=client_hk functionalTimestampField=load_date"),
        ),
        scd2("early", "sat_web", ""),
        scd2("first", "sat_crm", &mappings(&["sat_crm tier"])),
    ];
    project.business_vault("v", "", &tables);
    for keys in ["30", "29"] {
        build(&project).unwrap();
        assert_eq!(database.lines("SELECT count(DISTINCT client_hk) FROM second"), [keys]);
        database.lines("DELETE FROM sat_crm WHERE client_hk = 'k1'");
    }
}
