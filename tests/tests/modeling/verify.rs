use crate::stand::{Home, assert_has};

#[test]
fn own_and_generated_queries_agree() {
    let (home, _) = Home::on_postgres(
        "verified",
        "CREATE TABLE p (id int PRIMARY KEY, s text COLLATE \"und-x-icu\", n numeric, at timestamptz, doc json);
         INSERT INTO p SELECT g, (ARRAY['oak', 'OAK', 'it''s ', NULL])[1 + g % 4], g / 7.0, now() FROM generate_series(1, 40) g;
         CREATE TABLE c (p int REFERENCES p, f float8); INSERT INTO c SELECT g % 9 + 1, g / 3.0 FROM generate_series(1, 40) g",
    );
    let own = "\u{feff}SELECT s, avg(n), now() FROM p GROUP BY 1 ORDER BY 1;\r\n-- next\r\nSELECT random() FROM c;";
    let outcome = home.run(&["verify", "--queries", "-", "--count", "60", "--seed", "1"], own);
    assert_has(&outcome.out, &["61 same, 0 different, 0 failed, 1 inconclusive", "changes from one run to the next"]);
    assert_eq!(outcome.status, 0);
    assert_has(&home.fails(&["verify", "--count", "0", "TABLE absent"]), &["failed: argument 1:1", "42P01"]);
    assert_has(&home.fails(&["verify", "TABLE p;\nDELETE FROM p"]), &["argument 1:2: only queries"]);
    assert_has(&home.fails(&["verify", "\n\nSELEC 1"]), &["argument 1:3: syntax error"]);
}

/// The view answers by the text of the statement that reads it, as no sound source would.
#[test]
fn a_difference_is_reported_without_its_values() {
    let (home, _) = Home::on_postgres(
        "unfaithful",
        "CREATE VIEW v AS SELECT 'secret' || (current_query() ~ 'WHERE|GROUP')::text AS s FROM generate_series(1, 3)",
    );
    let report = home.fails(&["verify", "--seed", "1", "SELECT s FROM v WHERE s > 'a'"]);
    assert_has(
        &report,
        &["different: argument 1:1: the 3 rows differ in column \"s\"", "different: generated query", "$1"],
    );
    assert!(!report.contains("secret"), "{report}");
}
