use crate::stand::{Home, assert_has};

#[test]
fn a_diagram_marks_kinds_masks_and_multiplicities_and_replaces_no_file_unasked() {
    let (home, _) = Home::on_postgres(
        "drawn",
        r#"CREATE TABLE customer (id int PRIMARY KEY, email text); CREATE TABLE "<far & away>" (n int);
           CREATE TABLE orders (id int PRIMARY KEY, who int NOT NULL CONSTRAINT placed REFERENCES customer)"#,
    );
    home.ok(&["mask", "--yes"]);
    let whole = home.ok(&["diagram"]);
    let (bars, foot) = ("M9 -6V6M14 -6V6", "M0 -6L12 0L0 6");
    assert_has(
        &whole,
        &[">MASKING<", ">TABLE · HIDDEN<", ">masked<", "&lt;far &amp; away&gt;", "<title>placed<", bars, foot],
    );
    assert!(!whole.contains("Integer"), "{whole}");
    assert_eq!(home.ok(&["diagram", "--model", "models/drawn.hsm"]), whole);
    let near = home.ok(&["diagram", "--around", "orders"]);
    assert!(near.contains(">customer<") && !near.contains("_private") && !near.contains("away"), "{near}");
    assert!(!home.ok(&["diagram", "--no-hidden"]).contains("_private"));
    assert_has(&home.fails(&["diagram", "--around", "absent"]), &["no card \"absent\""]);

    let file = home.path.join(".gitignore");
    assert_has(&home.fails(&["diagram", "--output", file.to_str().unwrap()]), &["exists already"]);
    home.ok(&["diagram", "--output", file.to_str().unwrap(), "--force"]);
    assert_eq!(home.read(file), whole);

    home.ok(&["vault", "generate", "--model", "models/drawn.hsm", "--target", "drawn"]);
    assert_has(&home.ok(&["diagram", "--model", "models/drawn.hdv"]), &[">HUB<", ">LINK<"]);
}
