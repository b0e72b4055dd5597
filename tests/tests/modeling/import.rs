use scrim_tests::hop::{self, Project};
use serde_json::json;

use crate::stand::{Home, POSTGRES, assert_has, database};

const SHOP: &str = "
    CREATE TABLE customer (id int PRIMARY KEY, city varchar(50), code varchar(9), ssn text, fax text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer); CREATE TABLE payroll (n int)";

/// Takes out the element that holds `inner`.
fn cut(home: &Home, file: &str, element: &str, inner: &str) {
    let text = home.read(file);
    let (at, end) = (text.find(inner).unwrap(), format!("</{element}>"));
    home.edit(
        file,
        &text[text[..at].rfind(&format!("<{element}>")).unwrap()..at + text[at..].find(&end).unwrap() + end.len()],
        "",
    );
}

#[test]
fn drift_is_shown_and_taken_over_and_the_modellers_edits_stay() {
    const MODEL: &str = "models/drifting.hsm";
    let (home, mut source) = Home::on_postgres("drifting", SHOP);
    cut(&home, MODEL, "column", "<name>ssn<");
    cut(&home, MODEL, "table", "<name>payroll<");
    cut(&home, MODEL, "relationship", "<name>orders_customer_id_fkey<");
    home.edit(MODEL, "<length>9</length>\n          <precision/>", "<length>5</length><!-- enough --><unknown a='1'/>");
    let edited = home.read(MODEL);
    home.ok(&["import", "--yes"]);
    assert_eq!(home.read(MODEL), edited);

    source.lines(
        "ALTER TABLE customer ALTER city TYPE varchar(30), ALTER code TYPE varchar(12), DROP fax, ADD born date;
         CREATE TABLE visit (who int NOT NULL REFERENCES customer); ALTER TABLE orders DROP CONSTRAINT orders_pkey",
    );
    let changes = [
        "~ customer.city: varchar(50) -> varchar(30)",
        "+ customer.born: date",
        "- customer.fax",
        "~ orders: primary key (id) -> ()",
        "+ table visit",
        "+ relationship visit_who_fkey",
        "the card keeps its varchar(5)",
        "public.payroll is not imported",
    ];
    assert_has(&home.ok(&["import"]), &changes);
    assert_eq!(home.read(MODEL), edited);
    assert_has(&home.ok(&["import", "--yes", "--no-mask"]), &changes);
    assert_eq!(home.rows("TABLE customer"), "id,city,code,born");
    assert_has(&home.read(MODEL), &["<length>5</length><!-- enough --><unknown a='1'/>"]);
    assert_has(&home.ok(&["import"]), &["the model agrees with its source"]);
    assert_has(
        &home.ok(&["import", "--all"]),
        &["+ customer.ssn", "+ table payroll", "+ relationship orders_customer_id_fkey"],
    );
}

#[test]
fn a_masked_table_is_not_imported_again_and_its_mask_follows_it() {
    let (home, mut source) = Home::on_postgres("remasked", SHOP);
    home.ok(&["mask", "--yes"]);
    assert_eq!(home.ok(&["import", "--all"]), "the model agrees with its source\n");
    source.lines("ALTER TABLE customer DROP fax, ADD email text; CREATE TABLE visit (who int REFERENCES customer)");
    assert_has(&home.ok(&["import", "--yes"]), &["email is not put on masking card", "from visit to customer\n"]);
    assert_eq!(home.rows("TABLE customer"), "id,city,code,ssn");
}

#[test]
fn a_model_that_was_drawn_in_hop_gains_only_what_is_asked_for() {
    let project = Project::default();
    project.sqlite("db", "CREATE TABLE t (n INT, secret TEXT); CREATE TABLE u (s TEXT); CREATE TABLE v (s TEXT)");
    project.service("shop", &[hop::table("t", "db", "n:Integer*")]);
    project.metadata(
        "data-type-mapping/upper",
        &json!({"rule": [{"enabled": true, "matchFieldNamePattern": "s", "targetFieldName": "S"}]}),
    );
    let home = Home::of(&project, "shop");
    let configuration = hop::tag("configuration", &hop::text("defaultDataTypeMappingNames", "upper"));
    home.edit("shop.hsm", "<tables>", &(configuration + "<tables>"));
    assert_has(&home.fails(&["import", "--table", "absent"]), &["no table \"absent\""]);
    home.ok(&["import", "--table", "t", "--table", "main.u*", "--prefix", "my_", "--yes"]);
    assert_eq!(home.rows("SELECT * FROM t, my_u"), "n,S");
    assert_has(&home.fails(&["query", "--service", "shop", "TABLE my_v"]), &["42P01"]);

    home.ok(&["import", "--service", "second", "--table", "v"]);
    assert_eq!(Home::of(&project, "second").rows("TABLE v"), "s");
    assert_has(&home.fails(&["import"]), &["--service"]);
    assert_has(&home.fails(&["import", "--service", "../up"]), &["\"../up\" cannot name a file"]);
}

#[test]
fn a_second_database_is_added_by_its_url() {
    let (home, _) = Home::on_postgres("first", "CREATE TABLE t AS SELECT 1 AS n");
    database("second", "CREATE TABLE t AS SELECT 2 AS n");
    let (url, before) = (POSTGRES.url("second"), home.read("environment.json"));
    assert_has(&home.ok(&["import", "--source", &url]), &["+ connection second", "+ table t_2"]);
    assert!(home.read("environment.json") == before && !home.path.join("metadata/rdbms/second.json").exists());
    assert_has(&home.fails(&["import", "--source", &url, "--connection", "first"]), &["is another connection"]);

    home.ok(&["import", "--source", &url, "--yes"]);
    assert_eq!(home.rows("SELECT * FROM t, t_2"), "n,n 1,2");
    assert_has(&home.read("metadata/rdbms/second.json"), &["${SECOND_PASSWORD}"]);
    assert_eq!(home.read(".gitignore"), "/environment.json\n");
    assert_eq!(home.ok(&["import", "--source", &url]), "the model agrees with its source\n");
}
