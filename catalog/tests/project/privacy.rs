//! Hidden cards stay hidden, and masks fail closed.

use scrim_catalog::CardKind;
use serde_json::json;

use crate::fixture::{Fixture, assert_mentions, failure, masking, query, table, tag};

const HIDDEN: &str = "<hidden>Y</hidden>";
const MASKED_EMAIL: &str = "name=email patternName=token";

#[test]
fn only_a_clear_no_shows_a_card() {
    let shown = |card: String| Fixture::new().model(&[card]).client_names().in_any_case("T").is_some();
    assert!(shown(table("t", "")) && shown(table("t", "<hidden>N</hidden>")));
    for flag in
        [HIDDEN, "<HIDDEN> true </HIDDEN>", "<hidden>1</hidden>", "<hidden/>", "<hidden>N</hidden><hidden>Y</hidden>"]
    {
        assert!(!shown(table("t", flag)), "{flag}");
    }
}

#[test]
fn hidden_cards_leave_no_trace_in_a_clients_names() {
    let model = Fixture::new().model(&[
        table("people", ""),
        table("PEOPLE", HIDDEN),
        table("twin", ""),
        table("twin", HIDDEN),
        query(
            "name=q publishedCatalogName=people drivingTableName=PEOPLE",
            HIDDEN,
            &["tableName=PEOPLE columnName=id"],
        ),
        masking("name=safe publishedCatalogName=feed parentSourceName=PEOPLE", &[MASKED_EMAIL]),
    ]);
    let names = model.client_names();
    assert_eq!(names.listed().map(|card| &card.name).collect::<Vec<_>>(), ["people", "safe"]);
    assert_eq!(names.in_any_case("People").unwrap().name, "people");
    assert_eq!(names.exact("feed").unwrap().name, "safe");
    assert!(["PEOPLE", "twin", "q"].iter().all(|name| names.exact(name).is_none()));
    assert_eq!(model.model_names().exact("people").unwrap().name, "q");
}

#[test]
fn a_broken_mask_does_not_uncover_the_table_it_replaces() {
    let model =
        Fixture::new().model(&[table("t", ""), masking("name=t parentSourceName=t", &["name=id patternName=lost"])]);
    let card = model.client_names().exact("t").unwrap();
    assert!(card.kind == CardKind::Masking && card.definition.is_err());
}

#[test]
fn a_doubtful_mask_fails_its_card() {
    let fixture = Fixture::new().with("BLANK", "");
    fixture.metadata("masking-pattern/odd", json!({"valueSource": "LIST"}));
    let stored = json!({"storage": "DATABASE", "connection": "db", "tableName": "map", "hashSecret": "${BLANK}"});
    fixture.metadata("masking-pattern/stored", stored);
    for (fields, cause) in [
        (&["name=email patternName=odd"][..], "odd.json:2: valueSource"),
        (&["name=email patternName=stored"], "hashSecret"),
        (&["name=email patternName=../rdbms/db"], "not found"),
        (&["name=id hopType=Integer patternName=token"], "prefix"),
        (&["name=email patternName= patternName=token"], "twice"),
        (&["name=email paternName=token"], "<paternName>"),
        (&[&format!("name=email patternName={}", tag("name", "token"))], "markup"),
        (&[MASKED_EMAIL, "name=EMAIL"], "declared twice"),
    ] {
        let model = fixture.model(&[table("t", HIDDEN), masking("name=m parentSourceName=t", fields)]);
        assert_mentions(failure(&model, "m"), cause);
    }
}
