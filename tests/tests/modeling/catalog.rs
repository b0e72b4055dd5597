use std::fs;

use scrim_tests::Client;
use scrim_tests::hop::{self, Project};
use scrim_tests::pipeline::Pipeline;
use serde_json::{Value, json};

use crate::stand::{Home, POSTGRES, assert_has, database};

/// A card of every kind, published and tagged `v1`.
fn published(name: &str) -> (Project, Home, Client) {
    let source = database(
        name,
        "CREATE TABLE customer (id int PRIMARY KEY, city varchar(200), doc text); CREATE TABLE log (s varchar(9))",
    );
    let project = Project::default();
    project.server("db", "POSTGRESQL", POSTGRES.port, name, "");
    project.metadata("masking-pattern/none", &json!({"valueSource": "SET_NULL"}));
    let cards = [
        hop::table("customer", "db", "id:Integer* city doc"),
        hop::hidden(&hop::table("log", "db", "s")),
        hop::query("cities", "customer", &[], "customer.city", ""),
        hop::masking("masked", "QUERY:cities", "city=none"),
        hop::free_sql("towns", "SELECT city AS town FROM customer"),
        hop::json("flat", "TABLE:customer", "doc", "id n:Integer=$.n"),
        Pipeline::default().grid("rows", "id:Integer", "1").card(&project, "piped", "id:Integer*"),
    ];
    project.service("shop", &cards);
    let home = Home::of(&project, "shop");
    for words in [&["import", "--yes"][..], &["catalog", "publish"], &["catalog", "tag", "v1"]] {
        home.ok(words);
    }
    (project, home, source)
}

fn record_file(home: &Home, name: &str) -> String {
    format!("catalog-data/hop/{}/sources/{name}.json", home.path.file_name().unwrap().display())
}

/// The exit status, and each issue's feed, id and cards.
fn diff(home: &Home, words: &[&str]) -> (i32, Vec<String>) {
    let outcome = home.run(&[&["catalog", "diff", "--format", "json"], words].concat(), "");
    let report: Value = serde_json::from_str(&outcome.out).expect(&outcome.err);
    let line = |issue: &Value| {
        format!("{} {} {} {}", issue["severity"], issue["feed"], issue["id"], issue["cards"]).replace('"', "")
    };
    (outcome.status, report["issues"].as_array().unwrap().iter().map(line).collect())
}

#[test]
fn every_kind_of_card_is_published_and_what_others_added_is_kept() {
    let (_project, home, mut source) = published("kinds");
    assert_has(&home.ok(&["catalog", "list"]), &["DATABASE", "COMPOSITE", "JSON", "MASKING", "PIPELINE", " log "]);
    assert_has(
        &home.ok(&["catalog", "show", "towns"]),
        &["query card towns of ${PROJECT_HOME}/shop.hsm", "varchar      200"],
    );
    assert_eq!(diff(&home, &["v1", "--fail-on", "warning"]), (0, vec![]));

    let file = record_file(&home, "customer");
    home.edit(&file, "\"qualityRules\": []", "\"qualityRules\": [{\"ruleId\": \"mine\"}]");
    home.edit(&file, "\"name\": \"city\"", "\"name\": \"city\", \"fkPosition\": 7");
    source.lines("ALTER TABLE customer ALTER city TYPE varchar(300)");
    home.ok(&["import", "--yes"]);
    assert_has(
        &home.fails(&["check"]),
        &["feed \"customer\" is stale", "feed \"towns\" is stale", "scrim catalog publish"],
    );
    assert_has(&home.ok(&["catalog", "publish"]), &["~ customer", "0 new, 3 updated, 4 unchanged"]);
    home.ok(&["check"]);
    assert_has(&home.read(&file), &["\"mine\"", "\"fkPosition\": 7", "\"300\""]);
    assert_has(&home.ok(&["catalog", "show", "customer", "--tag", "v1", "--format", "json"]), &["\"200\""]);
    assert_eq!(diff(&home, &["v1", "--to", "working"]).1.len(), 3);
}

#[test]
fn a_narrowed_column_fails_and_names_its_cards_until_it_is_acknowledged() {
    let (_project, home, mut source) = published("narrowed");
    source.lines("ALTER TABLE customer ALTER city TYPE varchar(50), ADD extra int");
    let id = "FIELD_TYPE_CHANGED|city|expected length 200 → actual length 50";
    let (status, issues) = diff(&home, &["v1"]);
    assert_eq!(status, 1);
    assert!(
        issues.contains(&format!("blocking customer {id} [shop.cities,shop.customer,shop.masked,shop.towns]")),
        "{issues:#?}"
    );
    assert!(issues.contains(&"warning customer FIELD_ADDED|extra| []".to_owned()), "{issues:#?}");
    assert_has(
        &home.fails(&["catalog", "diff", "v1"]),
        &["CRITICAL_BLOCKED", "| `customer` | `city` | narrowed: `varchar(200)` to `varchar(50)` |"],
    );
    for (feed, id) in [("customer", id), ("cities", id), ("towns", &id.replace("city", "town"))] {
        home.ok(&["catalog", "acknowledge", feed, id, "--comment", "agreed"]);
    }
    assert_eq!(diff(&home, &["v1"]), (0, vec!["warning customer FIELD_ADDED|extra| []".to_owned()]));
    assert_eq!(diff(&home, &["v1", "--fail-on", "warning"]).0, 1);
    source.lines("ALTER TABLE customer ALTER city TYPE varchar(49)");
    assert_eq!(diff(&home, &["v1"]).0, 1);
}

#[test]
fn a_change_that_nobody_reads_breaks_only_if_it_narrows() {
    let (_project, home, mut source) = published("unread");
    for (change, status, expected) in [
        ("ALTER TABLE log ALTER s TYPE varchar(10)", 0, "warning log FIELD_TYPE_CHANGED|s|"),
        ("ALTER TABLE log ALTER s TYPE varchar(8)", 1, "blocking log FIELD_TYPE_CHANGED|s|"),
        ("ALTER TABLE log RENAME s TO t", 0, "warning log FIELD_REMOVED|s| [shop.log]"),
        ("ALTER TABLE log ADD PRIMARY KEY (t)", 1, "blocking log PRIMARY_KEY_CHANGED||(none) -> [t]"),
        ("DROP TABLE log", 1, "blocking log SOURCE_UNAVAILABLE||"),
        ("ALTER TABLE customer DROP doc", 1, "blocking customer MAPPING_BROKEN|doc| [shop.customer,shop.flat]"),
    ] {
        source.lines(change);
        let found = diff(&home, &["v1"]);
        assert!(found.0 == status && found.1.iter().any(|issue| issue.starts_with(expected)), "{change}: {found:#?}");
    }
}

#[test]
fn a_group_scopes_a_version_and_names_its_tables() {
    let (project, home, mut source) = published("grouped");
    let satellite = "<name>sat_log</name><tableType>SATELLITE</tableType><recordSource>log</recordSource><attributes><name>s</name></attributes>";
    project.write("v.hdv", format!("<data-vault-model><tables><table>{satellite}</table></tables></data-vault-model>"));
    project.metadata("resource-definition-group/logs", &json!({"data_vault_model": ["${PROJECT_HOME}/v.hdv"]}));
    assert_eq!(home.ok(&["catalog", "tag", "Logs 2", "--group", "logs"]), "tagged Logs 2 (feeds: 1)\n");
    assert_has(&home.ok(&["catalog", "versions"]), &["v1", "Logs 2", "logs"]);
    source.lines("ALTER TABLE log ALTER s TYPE varchar(10); DROP TABLE customer");
    assert_has(&home.fails(&["catalog", "diff", "Logs 2"]), &["Breaking (1)", "`shop.log`, `sat_log`"]);
    assert_has(
        &home.fails(&["catalog", "diff", "v1", "--to", "Logs 2"]),
        &["Breaking (6)", "WORKING_CONTRACT_MISSING"],
    );
}

#[test]
fn bad_tags_names_and_records_are_refused_by_name() {
    let (_project, home, _) = published("refused");
    let index = home.read("catalog-data/catalog-versions/versions.json");
    for (tag, reason) in
        [(" v1 ", "\"v1\" exists already"), ("../up", "\"../up\" cannot name a file"), (" ", "has no name")]
    {
        assert_has(&home.fails(&["catalog", "tag", tag]), &[reason]);
    }
    assert_eq!(home.read("catalog-data/catalog-versions/versions.json"), index);

    for (feed, reason) in [("../../up", "\"../../up\" cannot name a file"), ("customer", "describes something else")] {
        let named = format!("<query>{}", hop::text("publishedCatalogName", feed));
        home.edit("shop.hsm", "<query>", &named);
        assert_has(&home.fails(&["catalog", "publish"]), &[reason]);
        home.edit("shop.hsm", &named, "<query>");
    }
    home.edit(&record_file(&home, "log"), "/sources\"", "/elsewhere\"");
    for words in
        [&["catalog", "list"][..], &["catalog", "show", "log"], &["catalog", "tag", "v2"], &["catalog", "diff"]]
    {
        assert_has(&home.fails(words), &["elsewhere/log\" has a namespace or a name that disagrees with its path"]);
    }
    fs::remove_file(home.path.join(record_file(&home, "log"))).unwrap();
    assert_has(&home.fails(&["catalog", "tag", "v2"]), &["\"log\" is not published"]);
    home.edit("catalog-data/catalog-versions/versions.json", "\"snapshotId\": \"", "\"snapshotId\": \"../");
    assert_has(&home.fails(&["catalog", "diff", "v1"]), &["cannot name a file"]);
}

#[test]
fn a_modellers_edits_are_no_difference_and_an_import_covers_for_none() {
    let (home, mut source) =
        Home::on_postgres("edited", "CREATE TABLE t (id int PRIMARY KEY, s varchar(50)); CREATE TABLE keyless (n int)");
    home.edit("models/edited.hsm", "<primaryKeyPosition>0<", "<primaryKeyPosition>1<");
    home.edit("models/edited.hsm", "<length>50<", "<length>40<");
    home.ok(&["catalog", "publish"]);
    assert_eq!(diff(&home, &[]), (0, vec![]));
    source.lines("ALTER TABLE t DROP CONSTRAINT t_pkey, ALTER s TYPE varchar(30), ADD n int");
    let before = diff(&home, &[]);
    home.ok(&["import", "--yes"]);
    assert_eq!((before.0, before.1.len()), (1, 3));
    assert_eq!(diff(&home, &[]), before);
}

#[test]
fn sizes_that_hop_has_no_place_for_narrow_too() {
    let table = |columns: &str| format!("DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})");
    let (home, mut source) =
        Home::on_postgres("sizes", &table("a varchar(9)[], b time, c interval, d varbit(9), e numeric, f int"));
    home.ok(&["catalog", "publish"]);
    assert_eq!(diff(&home, &[]), (0, vec![]));
    source.lines(&table("a varchar(3)[], b time(0), c interval(0), d varbit(3), e numeric(5,-1), f numeric(9)"));
    assert_eq!(home.fails(&["catalog", "diff"]).matches("narrowed: ").count(), 6);
}
