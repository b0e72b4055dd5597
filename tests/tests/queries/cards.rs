//! Query cards, names, row limits, and cards that cannot be served.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, Stand};
use serde_json::json;

use crate::compare::{assert_none, difference};

static SERVED: LazyLock<(Project, Gateway)> = LazyLock::new(|| {
    let project = Stand::shared().new_project();
    let tables = [
        hop::table("person", "pg", "id* name town"),
        hop::table("sale", "pg", "id* person_id item_id amount"),
        hop::table("item", "my", "id* code kind"),
    ];
    let queries = [
        hop::query(
            "Sales By Person",
            "sale",
            &["LEFT person person_id id"],
            "sale.id sale.amount person.id person.town",
            "",
        ),
        hop::query(
            "large",
            "sale",
            &["INNER person person_id id"],
            "sale.id person.name",
            "WHERE units > 6 AND person.active -- undeclared",
        ),
        hop::query("tools", "item", &[], "item.code", "kind = \"TOOL\""),
        hop::query(
            "across",
            "sale",
            &["RIGHT item item_id id"],
            "sale.id item.code",
            "units = 8 AND item.kind = 'tool'",
        ),
        hop::free_sql(
            "top",
            "SELECT s.ID AS SaleId, NVL(s.\"TOWN\", '-'), amount FROM source.\"sales by person\" s ORDER BY amount DESC, 1 LIMIT 3",
        ),
        hop::free_sql("chicken", "SELECT * FROM egg"),
        hop::free_sql("egg", "SELECT * FROM chicken"),
        hop::table("absent", "pg", "id"),
    ];
    project.service("cards", &[&tables[..], &queries].concat());
    project.service_with("capped", &tables, &json!({"defaultRowLimit": 20, "maxRowLimit": 100}));
    project.service_with("unlisted", &tables, &json!({"allowSchemaMetadata": false}));
    let gateway = Gateway::start(&project);
    (project, gateway)
});

#[test]
fn query_cards_hold_the_rows_of_their_definitions() {
    let (mut reference, mut client) = (Stand::shared().reference(), SERVED.1.connect("cards"));
    let cases = [
        (
            r#"TABLE "Sales By Person""#,
            "SELECT s.id, amount, p.id AS id_2, town FROM sale s LEFT JOIN person p ON p.id = person_id",
        ),
        ("TABLE large", "SELECT s.id, name FROM sale s JOIN person p ON p.id = person_id WHERE units > 6 AND active"),
        // The filter is MariaDB's, which ignores case and takes double quotes for a string.
        ("TABLE tools", "SELECT code FROM item WHERE lower(kind) = 'tool'"),
        (
            "TABLE across",
            "SELECT s.id, code FROM sale s JOIN item i ON i.id = item_id WHERE units = 8 AND kind = 'tool'",
        ),
        (
            "SELECT * FROM top WHERE saleid > 0",
            r#"SELECT * FROM (SELECT s.id AS "SaleId", coalesce(town, '-') AS "EXPR$1", amount FROM sale s LEFT JOIN person p ON p.id = person_id ORDER BY 3 DESC, 1 LIMIT 3) q"#,
        ),
    ];
    for pushdown in ["on", "off"] {
        client.lines(&format!("SET scrim.pushdown = {pushdown}"));
        assert_none(
            &cases
                .iter()
                .filter_map(|(sql, meaning)| difference(sql, &reference.ask(meaning), &client.ask(sql)))
                .collect::<Vec<_>>(),
        );
    }
}

#[test]
fn a_card_that_cannot_be_served_tells_an_admin_why() {
    let (mut reader, mut admin) = (SERVED.1.connect("cards"), SERVED.1.connect_as_admin("cards"));
    for (card, cause) in [("absent", "table \"absent\" was not found"), ("egg", "in terms of itself")] {
        let (told, withheld) = (admin.failure(&format!("TABLE {card}")), reader.failure(&format!("TABLE {card}")));
        assert!(told.message.contains(cause) && told.message.contains("cards.hsm:"), "{told}");
        assert_eq!(withheld.message, format!("card cards.{card} cannot be served"));
    }
    assert_eq!(reader.lines("SELECT count(*) FROM person"), ["30"]);
}

#[test]
fn a_quoted_name_must_match_exactly() {
    let mut client = SERVED.1.connect("cards");
    assert_eq!(client.failure(r#"TABLE "sales by person""#).code, "42P01");
    assert_eq!(client.failure(r#"SELECT "saleid" FROM top"#).code, "42703");
}

#[test]
fn the_row_past_a_limit_is_an_error() {
    let mut client = SERVED.1.connect("capped");
    for (sql, rows) in [
        ("SELECT id FROM sale WHERE id <= 20", Some(20)),
        ("SELECT id FROM sale WHERE id <= 21", None),
        ("SELECT id FROM sale LIMIT 100", Some(100)),
        ("SELECT id FROM sale LIMIT 101", None),
        ("SELECT count(*) FROM sale JOIN item ON item.id = item_id", Some(1)),
        ("SELECT * FROM cards.sale UNION ALL SELECT * FROM sale WHERE false", None),
        ("SET scrim.row_limit = 30; TABLE person", Some(30)),
        ("SET scrim.row_limit = 0; TABLE sale", None),
    ] {
        assert_eq!(
            client.ask(sql).map(|answer| answer.rows.len()).map_err(|failure| failure.code),
            rows.ok_or("54000".into()),
            "{sql}"
        );
    }
}

#[test]
fn an_unlisted_service_answers_but_lists_no_card() {
    let mut client = SERVED.1.connect("unlisted");
    assert_eq!(client.lines("SELECT count(*) FROM item"), ["12"]);
    assert_eq!(
        client
            .lines("SELECT DISTINCT table_schema FROM information_schema.tables WHERE table_name = 'item' ORDER BY 1"),
        ["capped", "cards"]
    );
}
