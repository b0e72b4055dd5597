//! A project that changes while it is served.

use scrim_tests::hop::{self, Project};
use scrim_tests::{Answer, Client, Failure, Gateway, eventually, message};
use serde_json::json;

fn run_prepared(client: &mut Client) -> Result<Vec<String>, Failure> {
    client.send(&[message(b'B', b"\0kept\0\0\0\0\0\0\0"), message(b'E', &[0; 5]), message(b'S', &[])].concat())?;
    Ok(Answer::of(&client.until_ready()?)?.lines())
}

#[test]
fn edits_reach_prepared_statements_and_a_broken_one_does_not() {
    let project = Project::default();
    project.sqlite("db", "CREATE TABLE raw (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO raw VALUES (1, 'Ann')");
    project.metadata("masking-pattern/blank", &json!({"valueSource": "SET_NULL"}));
    let raw = hop::hidden(&hop::table("raw", "db", "id* name"));
    project.service("s", &[raw.clone(), hop::masking("people", "TABLE:raw", "id name")]);
    let gateway = Gateway::start(&project);
    let client = &mut gateway.connect("s");
    client.send(&[message(b'P', b"kept\0SELECT name FROM people\0\0\0"), message(b'S', &[])].concat()).unwrap();
    client.until_ready().unwrap();
    assert_eq!(run_prepared(client).unwrap(), ["Ann"]);

    let masked = hop::masking("people", "TABLE:raw", "id name=blank");
    project.service("s", &[raw.clone(), masked.clone()]);
    // A run that the reload overtakes is ended.
    eventually(|| run_prepared(client).is_ok_and(|rows| rows == ["NULL"]));

    project.write("s.hsm", "<source-model>\n<tables>");
    eventually(|| gateway.log().contains("s.hsm:2"));
    assert_eq!(run_prepared(client).unwrap(), ["NULL"]);

    project.service("s", &[raw, hop::hidden(&masked)]);
    eventually(|| run_prepared(client).is_err_and(|failure| failure.code == "42P01"));
}
