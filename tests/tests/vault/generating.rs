//! `scrim vault generate`.

use scrim_tests::hop::{self, tag, text};

use crate::{assert_has, project, sorted};

/// Each end is a table, a dot and its column.
fn relationship(child: &str, parent: &str) -> String {
    let end = |side: &str, end: &str| {
        let (table, column) = end.split_once('.').unwrap();
        text(&format!("{side}TableName"), table)
            + &tag(&format!("{side}_columns"), &text(&format!("{side}_column"), column))
    };
    tag("relationship", &(end("child", child) + &end("parent", parent)))
}

#[test]
fn a_generated_model_follows_the_keys_and_loads() {
    let (project, mut database) = project("generated");
    let tables = [
        ("Staff", "id:Integer* boss:Integer country name", "(1, NULL, 'BE', 'Ash'), (2, 1, 'NO', 'Elm')"),
        ("staff_pay", "id:Integer* pay:Integer bonus:Integer grade note load_date", "(1, 9, 1, 'a', '', '')"),
        ("country", "code* label", "('BE', 'Belgium')"),
        ("order_header", "order_id:Integer* seller:Integer packer:Integer state", "(7, 1, 2, 'open')"),
        ("item", "sku*", "('a<&')"),
        ("order_line", "order_id:Integer* sku* line:Integer* amount:Integer", "(7, 'a<&', 1, 3), (7, 'a<&', 2, 4)"),
        ("log", "id:Integer message", "(1, '')"),
        ("alone", "id:Integer*", "(1)"),
        ("private", "id:Integer* illness", "(1, '')"),
    ];
    let mut cards = Vec::new();
    for (name, words, rows) in tables {
        let column = |word: &str| if word.contains(':') { word.replace(':', " ") } else { format!("{word} text") };
        let columns: Vec<_> = words.replace('*', "").split(' ').map(column).collect();
        database.lines(&format!("CREATE TABLE {name} ({}); INSERT INTO {name} VALUES {rows}", columns.join(", ")));
        cards.push(if name == "private" {
            hop::hidden(&hop::table(name, "db", words))
        } else {
            hop::table(name, "db", words)
        });
    }
    let pairs = [
        ("Staff.id", "staff_pay.id"),
        ("Staff.boss", "Staff.id"),
        ("Staff.country", "country.code"),
        ("order_header.seller", "Staff.id"),
        ("order_header.packer", "staff_pay.id"),
        ("order_header.order_id", "order_line.order_id"),
        ("order_line.sku", "item.sku"),
        ("log.id", "Staff.id"),
        ("private.id", "Staff.id"),
    ];
    cards.extend(pairs.map(|(child, parent)| relationship(child, parent)));
    project.service_with("source", &cards, &serde_json::json!({"enabled": false}));

    let generate = ["vault", "generate", "--model", "source.hsm", "--target", "db"];
    let expected = "\
Staff: hub_staff, sat_staff, hub_staff_parent, lnk_staff_hierarchy
staff_pay: sat_staff_pay
country: ref_country
order_header: hub_order, sat_order, lnk_order_staff, lnk_order_staff_2
item: hub_item
order_line: lnk_order_line, sat_lnk_order_line
log: skipped, as it has no primary key
alone: skipped, as it has no relationship
private: skipped, as it is hidden
wrote source.hdv
";
    assert_eq!(project.run(&generate).unwrap(), expected);
    assert_has(&project.run(&generate).unwrap_err(), "exists");
    let with_hidden = project.run(&[&generate[..], &["--include-hidden", "--output", "all.hdv"]].concat()).unwrap();
    assert_has(&with_hidden, "private: hub_private, sat_private");

    project.run(&["vault", "load", "--model", "source.hdv"]).unwrap();
    let lines = "SELECT order_id, state, sku, line, amount FROM sat_lnk_order_line JOIN lnk_order_line
        USING (lnk_order_line_hk)
        JOIN hub_item USING (item_hk) JOIN hub_order USING (order_hk) JOIN sat_order USING (order_hk)";
    assert_eq!(sorted(&mut database, lines), ["7|open|a<&|1|3", "7|open|a<&|2|4"]);
    let bosses = "SELECT own.name, own.country, pay FROM lnk_staff_hierarchy l JOIN sat_staff own USING (staff_hk)
        JOIN sat_staff_pay boss ON boss.staff_hk = l.staff_parent_hk";
    assert_eq!(database.lines(bosses), ["Elm|NO|9"]);
    project.write("scrim.toml", "vaults.v.model = 'source.hdv'");
    assert_has(&project.run(&["check"]).unwrap(), "card \"sat_staff\": column \"name\" is served raw");
    let accepted = "accepted = [{ service = 'v', card = 'sat_staff', columns = ['name'] }]";
    project.write("scrim.toml", format!("vaults.v.model = 'source.hdv'\n{accepted}"));
    assert_eq!(project.run(&["check"]).unwrap(), "no problems found\n");
}
