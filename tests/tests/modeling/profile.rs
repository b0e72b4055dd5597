use serde_json::{Value, json};

use crate::stand::{Home, assert_has};

#[test]
fn multiplicities_are_measured_exactly_or_from_a_sample() {
    let (home, _) = Home::on_postgres(
        "profiled",
        "CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p SELECT generate_series(1, 1000);
         CREATE TABLE twin (id int CONSTRAINT twin REFERENCES p); INSERT INTO twin TABLE p;
         CREATE TABLE pairs (id int CONSTRAINT pairs REFERENCES p); INSERT INTO pairs TABLE p UNION ALL TABLE p;
         CREATE TABLE stray (id int); INSERT INTO stray VALUES (1), (NULL), (5000), (5000);
         ALTER TABLE stray ADD CONSTRAINT stray FOREIGN KEY (id) REFERENCES p NOT VALID",
    );
    let measured = |flags: &[&str]| {
        let rows: Vec<Value> =
            serde_json::from_str(&home.ok(&[&["profile", "--format", "json"], flags].concat())).unwrap();
        Value::from_iter(
            rows.iter().map(|row| json!([row["relationship"], row["measured"], row["method"], row["orphans"]])),
        )
    };
    let expected =
        |method| json!([["pairs", "N:1", method, 0], ["stray", "0..1:0..1", method, 1], ["twin", "1:1", method, 0]]);
    let before = home.read("models/profiled.hsm");
    assert_eq!(measured(&["--exact-up-to", "100", "--sample", "20", "--yes"]), expected("sampled"));
    // A sample cannot prove less than the model allows.
    assert_eq!(home.read("models/profiled.hsm"), before);
    assert_eq!(measured(&["--yes"]), expected("exact"));
    assert_has(&home.read("models/profiled.hsm"), &["<childMultiplicity>ONE_OR_MANY<", "<cardinality>1:1<"]);
}
