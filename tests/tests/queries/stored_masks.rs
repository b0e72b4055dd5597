//! Tokens that are kept in Hop's mapping table.

use std::collections::HashSet;
use std::thread;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, Stand};
use serde_json::{Value, json};

const VALUES: usize = 2500;

fn project(connection: &str, table: &str, settings: &Value) -> (Project, rusqlite::Connection) {
    let project = Stand::shared().new_project();
    project.sqlite(
        "lite",
        &format!(
            "CREATE TABLE raw AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {VALUES})
             SELECT i + 0 AS id, CAST(iif(i % 2, 'O''Hara\\', 'o''hara\\') || (i / 2) AS TEXT) AS name FROM n"
        ),
    );
    let store = project.sqlite("store", "");
    let mut pattern = json!({"storage": "DATABASE", "connection": connection, "tableName": table, "prefix": "n-"});
    pattern.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    project.metadata("masking-pattern/stored", &pattern);
    let raw = hop::hidden(&hop::table("raw", "lite", "id:Integer* name"));
    project.service("s", &[raw, hop::masking("masked", "TABLE:raw", "id name=stored")]);
    (project, store)
}

#[test]
fn gateways_that_race_agree_on_every_token() {
    for connection in ["pg", "my", "store"] {
        let (project, _) = project(connection, "raced", &json!({}));
        let gateways = [(); 3].map(|()| Gateway::start(&project));
        let read = |gateway: &Gateway| gateway.connect("s").lines("SELECT name FROM masked ORDER BY id");
        let answers = thread::scope(|scope| {
            gateways.each_ref().map(|gateway| scope.spawn(move || read(gateway))).map(|reader| reader.join().unwrap())
        });
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{connection}");
        let expected: HashSet<_> = (1..=VALUES).map(|number| format!("n-{number}")).collect();
        assert!(answers[0].iter().cloned().collect::<HashSet<_>>() == expected, "{connection}");
        assert!(read(&Gateway::start(&project)) == answers[0], "{connection}");
    }
}

#[test]
fn hops_tokens_are_kept_and_a_secret_replaces_their_keys() {
    let (project, store) = project("store", "tokens", &json!({"hashSecret": "key"}));
    store
        .execute_batch(
            r"CREATE TABLE tokens (pattern_name TEXT, source_key TEXT, masked_value TEXT, PRIMARY KEY (pattern_name, source_key));
              INSERT INTO tokens VALUES ('stored', 'O''Hara\0', 'from-hop')",
        )
        .unwrap();
    let tokens = Gateway::start(&project).connect("s").lines("SELECT name FROM masked WHERE id < 3 ORDER BY id");
    assert_eq!(tokens, ["from-hop", "n-1"]);
    let keys: String = store
        .query_row("SELECT group_concat(substr(source_key, 1, 12), '') FROM tokens", [], |row| row.get(0))
        .unwrap();
    assert_eq!(keys, "hmac-sha256:".repeat(2));
}

#[test]
fn a_mapping_table_that_cannot_be_used_fails_the_query() {
    let (project, store) = project("store", "tokens", &json!({}));
    store.execute_batch("CREATE TABLE tokens (other TEXT)").unwrap();
    let gateway = Gateway::start(&project);
    let failure = gateway.connect("s").failure("SELECT name FROM masked");
    assert!(!failure.whole.contains("Hara") && !gateway.log().contains("Hara"), "{}", failure.whole);
    assert_eq!(gateway.connect("s").lines("SELECT count(id) FROM masked"), [VALUES.to_string()]);
}
