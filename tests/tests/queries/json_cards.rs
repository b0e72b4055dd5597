//! JSON cards and data type mappings.

use std::sync::LazyLock;

use scrim_tests::hop::{self, Project, tag, text};
use scrim_tests::{Client, Gateway, Stand};
use serde_json::json;

const SECRET: &str = "s3cret";
const SHAPES: &str = "id a:String=$.a b:String=$.a.b zero:BigNumber=$.a['0'] n:Integer=$.n all:String=$";

fn overriding(card: &str, field: &str, settings: &str) -> String {
    hop::with(card, &tag("fieldTypeMappings", &tag("fieldTypeMapping", &(text("sourceFieldName", field) + settings))))
}

static SERVED: LazyLock<(Project, Gateway)> = LazyLock::new(|| {
    let stand = Stand::shared();
    stand.postgres.connect("source").lines(&format!(
        r#"CREATE TABLE event (id int PRIMARY KEY, body text);
           INSERT INTO event VALUES
               (1, '{{"who": {{"name": "Åsa"}}, "sum": 12.50, "lines": [{{"sku": "a", "n": 2, "tags": ["x", "y"]}}, {{"sku": "b", "tags": []}}]}}'),
               (2, '{{"who": {{}}, "sum": 123456789012345678901.5, "lines": [{{"sku": "c", "n": "7", "tags": ["z"]}}]}}'),
               (3, '{{"who": {{"name": "{SECRET}"}}, "sum": "{SECRET}", "lines": []}}'),
               (4, '{{"who": {SECRET}');
           CREATE TABLE shaped AS SELECT row_number() OVER () AS id, body::jsonb, body::jsonb::text AS written FROM unnest(ARRAY[
               '{{"a": {{"b": "x ", "0": 1.50}}, "n": 7}}', '{{"a": [1, {{"b": 2}}], "n": "8"}}', '{{"a": null, "n": " "}}',
               '{{"a": {{"b": {{"c": [1, "d e"]}}}}, "n": 1e2}}', '"a"', '[]', 'null', NULL]) body"#
    ));
    let project = stand.new_project();
    project.sqlite(
        "lite",
        "CREATE TABLE typed (id INTEGER, born_on TEXT, paid TEXT, at TEXT);
         INSERT INTO typed VALUES (1, '03 März 2021', '1.234,50', '2021-07-01 12:00'), (2, NULL, '-0,5', NULL);
         CREATE TABLE mistyped AS SELECT 1 AS id, 'soon' AS born_on",
    );
    let dates = json!({"enabled": true, "matchFieldNamePattern": "*_on", "targetHopType": 3, "conversion": {"conversionMask": "dd MMMM yyyy", "dateFormatLocale": "de_DE"}});
    let zoned = json!({"enabled": true, "matchFieldNamePattern": "at", "targetHopType": 9, "conversion": {"conversionMask": "yyyy-MM-dd HH:mm", "dateFormatTimeZone": "Europe/Berlin"}});
    project.metadata("data-type-mapping/german", &json!({"rule": [{"targetHopType": 4}, dates, zoned]}));
    let german = |card: String| hop::with(&card, &tag("dataTypeMappingNames", &text("dataTypeMappingName", "german")));
    let money = [text("conversionMask", "#,##0.0#"), text("decimalSymbol", ","), text("groupingSymbol", ".")].concat();
    let money =
        [text("targetFieldName", "amount"), text("targetHopType", "BigNumber"), tag("conversion", &money)].concat();
    project.service(
        "s",
        &[
            hop::hidden(&hop::table("event", "pg", "id:Integer* body")),
            hop::json("head", "TABLE:event", "body", "id name:String=$.who.name total:BigNumber=$.sum"),
            hop::json(
                "line",
                "TABLE:event",
                "body",
                "id sku:String=$.lines[*].sku n:Integer=$.lines[*].n tags:String=$.lines[*].tags",
            ),
            hop::table("shaped", "pg", "id body written"),
            hop::json("picked", "TABLE:shaped", "body", SHAPES),
            hop::json("parsed", "TABLE:shaped", "written", SHAPES),
            hop::json("tag", "JSON:line", "tags", "id sku tag:String=$[*]"),
            overriding(&german(hop::table("typed", "lite", "id:Integer born_on paid at")), "PAID", &money),
            german(hop::table("mistyped", "lite", "id:Integer born_on")),
            hop::free_sql("unmapped", "SELECT paid FROM typed"),
        ],
    );
    let gateway = Gateway::start(&project);
    (project, gateway)
});

fn client() -> Client {
    SERVED.1.connect("s")
}

#[test]
fn members_of_jsonb_are_picked_at_the_source_as_they_would_be_parsed() {
    let mut client = client();
    assert_eq!(client.lines("TABLE picked ORDER BY id"), client.lines("TABLE parsed ORDER BY id"));
    let plan = client.lines("EXPLAIN SELECT n FROM picked").pop().unwrap();
    assert!(plan.contains("-> 'n'") && !plan.contains("'a'"), "{plan}");
}

#[test]
fn fields_are_extracted_expanded_and_chained() {
    let mut client = client();
    assert_eq!(
        client.lines("SELECT * FROM head WHERE id < 3 ORDER BY id"),
        ["1|Åsa|12.50", "2|NULL|123456789012345678901.5"]
    );
    assert_eq!(client.lines("SELECT id, sku, n FROM line WHERE id < 3 ORDER BY sku"), ["1|a|2", "1|b|NULL", "2|c|7"]);
    assert_eq!(
        client.lines("SELECT sku, tag FROM tag WHERE id < 3 AND tag IS NOT NULL ORDER BY tag"),
        ["a|x", "a|y", "c|z"]
    );
}

#[test]
fn a_filter_on_a_passed_column_runs_at_the_source() {
    let plan = SERVED.1.connect_as_admin("s").lines("EXPLAIN SELECT name FROM head WHERE id = 2").join("\n");
    assert!(plan.lines().any(|line| line.contains("\"event\"") && line.contains("WHERE")), "{plan}");
}

#[test]
fn a_bad_document_or_value_names_the_field_and_quotes_nothing() {
    let mut client = client();
    assert_eq!(client.lines("SELECT id FROM head WHERE id = 3 AND name <> ''"), ["3"]);
    for (sql, named) in
        [("SELECT total FROM head WHERE id = 3", "total"), ("SELECT name FROM head WHERE id = 4", "head")]
    {
        let failure = client.failure(sql);
        assert!(failure.code.starts_with("22") && failure.message.contains(named), "{failure}");
        assert!(!failure.whole.contains(SECRET) && !failure.whole.contains("event"), "{}", failure.whole);
    }
    assert!(!SERVED.1.log().contains(SECRET));
}

#[test]
fn mappings_apply_last_and_only_for_clients() {
    let mut client = client();
    let answer = client.ask("SELECT * FROM typed ORDER BY id").unwrap();
    let columns: Vec<_> = answer.columns.iter().map(|(name, oid)| (name.as_str(), *oid)).collect();
    assert_eq!(columns, [("id", 20), ("born_on", 1114), ("amount", 1700), ("at", 1114)]);
    assert_eq!(answer.lines(), ["1|2021-03-03 00:00:00|1234.50|2021-07-01 10:00:00", "2|NULL|-0.5|NULL"]);
    assert_eq!(client.lines("SELECT id FROM typed WHERE amount > 1000"), ["1"]);
    assert_eq!(client.lines("SELECT * FROM unmapped ORDER BY 1"), ["-0,5", "1.234,50"]);

    assert_eq!(client.lines("SELECT id FROM mistyped"), ["1"]);
    let failure = client.failure("TABLE mistyped");
    assert!(failure.message.contains("mistyped") && failure.message.contains("born_on"), "{failure}");
}
