use crate::stand::{Home, assert_has};

const ORDERS: &str = r#"
    CREATE TABLE orders (id int PRIMARY KEY, doc text);
    INSERT INTO orders VALUES
      (1, '{"id": 9, "paid": true, "at": "2024-02-03T10:00:00.120+02:00", "ship": {"it''s on": "2024-01-02"}, "by": {"ann@corp.org": 1},
            "lines": [{"sku": "a", "qty": 2, "parts": [{"w": 0.1}, {"w": 12345678901234567890.5}]}, {"sku": "b", "qty": null}]}'),
      (2, '{"id": null, "lines": []}'), (3, NULL)"#;

#[test]
fn a_column_is_flattened_into_chained_cards_that_answer() {
    let (home, mut source) = Home::on_postgres("documents", ORDERS);
    let proposed = home.ok(&["propose-json", "orders", "doc", "--yes"]);
    assert!(!proposed.contains("ann@"), "{proposed}");
    assert_eq!(
        home.rows("SELECT id, id_2 + 1 AS n, paid, at, ship_it_s_on AS day FROM orders_doc WHERE id < 3 ORDER BY 1"),
        "id,n,paid,at,day 1,10,t,2024-02-03 08:00:00.12,2024-01-02 00:00:00 2,,,,"
    );
    assert_eq!(home.rows("SELECT id, sku, qty FROM orders_doc_lines ORDER BY 1, 2"), "id,sku,qty 1,a,2 1,b, 2,, 3,,");
    assert_eq!(
        home.rows("SELECT id, sku, sum(w) FROM orders_doc_lines_parts WHERE w > 0 GROUP BY 1, 2"),
        "id,sku,sum 1,a,12345678901234567890.6"
    );
    source.lines(r#"INSERT INTO orders VALUES (4, '{"lines": [{"qty": 2.5}]}')"#);
    assert_eq!(home.rows("SELECT sum(qty) FROM orders_doc_lines"), "sum 4.5");
    assert_has(&home.fails(&["propose-json", "orders", "doc", "--yes"]), &["reads that column already"]);
}

#[test]
fn cards_on_a_masked_parent_are_hidden() {
    let (home, _) = Home::on_postgres("withheld", ORDERS);
    home.ok(&["mask", "--yes"]);
    assert_has(&home.ok(&["propose-json", "orders", "doc", "--yes"]), &["+ hidden JSON card orders_doc,"]);
    assert_has(&home.fails(&["query", "--service", "withheld", "TABLE orders_doc"]), &["42P01"]);
}

#[test]
fn pasted_documents_stand_in_for_a_sample() {
    let (home, _) = Home::on_postgres("pasted", ORDERS);
    let paste = |text: &str| home.run(&["propose-json", "--document", "-"], text);
    let proposed = paste("\u{feff}[{\"n\": 1, \"price\": 2}]\r\n[{\"n\": 3, \"on\": \"2024-13-45\"}]").out;
    assert_has(&proposed, &["n      BigNumber  $[*].n", "price  BigNumber", "on     String"]);
    assert_has(&paste("{\n\"a\": }").err, &["not valid JSON", "line 2"]);
    assert_has(&paste(&"[".repeat(100_000)).err, &["recursion limit"]);
    assert_has(&paste("7").err, &["nothing to flatten"]);
}
