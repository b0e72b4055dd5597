//! Which columns share tokens, and the tokens that users keep.

use std::path::Path;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, manage};
use serde_json::json;

const ROWS: &str = "
    CREATE TABLE person (id INTEGER PRIMARY KEY, code TEXT, name TEXT, born DATE, hired DATE, zip INT);
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
    INSERT INTO person SELECT i, 'AB-' || (1000000 + i), 'Jose Ren' || char(96 + i % 26 + 1 + 130 * (i / 26 % 2)) || (i / 52),
        '2000-06-15', '2000-06-15', 10000 + i FROM n;
    CREATE TABLE visit (person INT, code TEXT, seen DATE); INSERT INTO visit SELECT id, code, born FROM person;
    CREATE TABLE invoice (id INT, code TEXT, sent DATE); INSERT INTO invoice SELECT id, code, born FROM person";

fn project(masks: &[&str]) -> Project {
    let project = Project::default();
    project.sqlite("db", ROWS);
    let cards = [
        hop::table("person", "db", "id:Integer* code name born:Date hired:Date zip:Integer"),
        hop::table("visit", "db", "person:Integer code seen:Date"),
        hop::table("invoice", "db", "id:Integer code sent:Date"),
        hop::relationship("visit.person", "person.id"),
        hop::relationship("visit.code", "person.code"),
    ];
    project.service("s", &cards);
    let entry = |mask: &&str| {
        let (card, rest) = mask.split_once('.').unwrap();
        let (column, settings) = rest.split_once(' ').unwrap();
        format!(
            "[[masks]]\nservice = 's'\ncard = '{card}'\ncolumns = ['{column}']\nkind = {}\n",
            settings.replace("; ", "\n")
        )
    };
    project.write("scrim.toml", masks.iter().map(entry).collect::<String>());
    project
}

#[track_caller]
fn count(gateway: &Gateway, from: &str) -> u32 {
    gateway.connect("s").lines(&format!("SELECT count(*) FROM {from}"))[0].parse().unwrap()
}

#[test]
fn keep_format_is_shared_along_relationships_and_in_a_domain_alone() {
    let plain = project(&["person.code 'keep_format'", "visit.code 'keep_format'", "invoice.code 'keep_format'"]);
    let gateway = Gateway::start(&plain);
    assert_eq!(count(&gateway, r"person WHERE code ~ '^[A-Z]{2}-\d{7}$' AND code <> 'AB-' || 1000000 + id"), 200);
    assert_eq!(count(&gateway, "person p JOIN visit v ON (v.code, v.person) = (p.code, p.id)"), 200);
    assert_eq!(count(&gateway, "person JOIN invoice USING (id, code)"), 0);

    let named = "'keep_format'; domain = 'codes'";
    let project =
        project(&[&format!("person.code {named}"), "visit.code 'keep_format'", &format!("invoice.code {named}")]);
    assert_eq!(count(&Gateway::start(&project), "person JOIN invoice USING (id, code) JOIN visit USING (code)"), 200);
    assert!(project.run(&["exposure"]).unwrap().contains("keep_format in domain \"codes\""));
}

#[test]
fn keep_format_gives_no_false_match_and_withholds_short_values() {
    let project = project(&["person.name 'keep_format'", "person.zip 'keep_format'"]);
    let gateway = Gateway::start(&project);
    assert_eq!(gateway.connect("s").lines("SELECT count(DISTINCT name), count(zip) FROM person"), ["200|0"]);
    assert!(project.run(&["check"]).unwrap().contains("column \"zip\": keep_format gives NULL"));
}

#[test]
fn dates_move_alike_only_in_related_cards_or_in_a_domain() {
    let shift = |column: &str, by: &str| format!("{column} 'shift_date'; days = 300; by = '{by}'");
    let [born, hired, seen, sent] = [
        shift("person.born", "id"),
        shift("person.hired", "id"),
        shift("visit.seen", "person"),
        shift("invoice.sent", "id"),
    ];
    let one_each = project(&[&born, &seen, &sent]);
    let gateway = Gateway::start(&one_each);
    assert_eq!(count(&gateway, "person JOIN visit ON person = id WHERE born = seen AND born <> '2000-06-15'"), 200);
    assert!(count(&gateway, "person JOIN invoice USING (id) WHERE born = sent") < 10);

    let two = project(&[&born, &hired, &seen]);
    assert!(count(&Gateway::start(&two), "person JOIN visit ON person = id WHERE born IN (hired, seen)") < 10);
    assert!(two.run(&["check"]).unwrap().contains("column \"seen\": it does not move as \"born\""));
    let [hired, seen] = [hired, seen].map(|mask| mask + "; domain = 'work'");
    let named = project(&[&born, &hired, &seen]);
    let gateway = Gateway::start(&named);
    assert_eq!(count(&gateway, "person JOIN visit ON person = id WHERE hired = seen"), 200);
    assert!(count(&gateway, "person WHERE born = hired") < 10);
}

#[test]
fn a_domain_is_refused_where_it_would_change_nothing() {
    for (mask, reason) in
        [("'email'; domain = 'x'", "takes no `domain`"), ("'keep_format'; domain = ''", "`domain` is empty")]
    {
        assert!(project(&[&format!("person.code {mask}")]).run(&["check"]).unwrap_err().contains(reason));
    }
}

/// Under the key of a state that is among the tests' data.
fn kept_tokens(masks: &[&str], columns: &str) -> String {
    let project = project(masks);
    project.metadata("masking-pattern/value", &json!({"storage": "MEMORY"}));
    project.metadata("masking-pattern/row", &json!({"storage": "NONE", "token": "UUID"}));
    let (state, backup) = (
        project.home().join("state"),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("data/workspace-format-1/state.json"),
    );
    manage(&state, &format!("state restore {}", backup.display())).unwrap();
    let sql = format!("SELECT {columns} FROM person JOIN invoice i USING (id) WHERE id = 7");
    let words = ["query", "--service", "s", "--format", "csv", "--state", state.to_str().unwrap(), &sql];
    project.run(&words).unwrap().lines().last().unwrap().to_owned()
}

#[test]
fn the_tokens_of_patterns_and_emails_never_change() {
    let masks = [
        "person.code 'pattern'; pattern = 'value'",
        "person.zip 'pattern'; pattern = 'value'",
        "person.name 'pattern'; pattern = 'row'",
        "invoice.code 'email'",
    ];
    assert_eq!(
        kept_tokens(&masks, "person.code, zip, name, i.code"),
        "2415131074693330377,1420003514173902,3da2e86e-309b-4a23-8d1b-d3983df20fcc,b5c2655f27516d27"
    );
}

#[test]
fn the_tokens_of_formats_and_shifts_never_change() {
    let masks = [
        "person.code 'keep_format'",
        "person.name 'keep_format'; domain = 'names'",
        "person.born 'shift_date'; days = 300; by = 'id'",
    ];
    assert_eq!(kept_tokens(&masks, "person.code, name, born"), "KB-0611787,Btja Dhym8,1999-12-10");
}
