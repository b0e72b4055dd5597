use scrim_tests::hop::{self, Project};

use scrim_tests::pipeline::Pipeline;

use crate::stand::{Home, assert_has};

#[test]
fn personal_columns_are_found_by_name_and_by_sample_and_no_value_is_printed() {
    let (home, _) = Home::on_postgres(
        "personal",
        "CREATE TABLE customer (id int PRIMARY KEY, name text, handle text UNIQUE, notes jsonb, born date, city text, zip int);
         CREATE TABLE visit (who text REFERENCES customer (handle), \"WHO\" text);
         CREATE TABLE product (name text);
         INSERT INTO customer VALUES (1, 'Zelda', 'zelda@corp.org', '{\"to\": \"zelda@home.org\"}', '1980-01-02', 'Oslo', 1234)",
    );
    let before = home.read("models/personal.hsm");
    let proposed = home.run(&["mask"], "y\n");
    let found = [
        "customer.name",
        "customer.handle: an email address, by 1 of 1",
        "customer.notes",
        "customer.born",
        "visit.who",
    ];
    assert_has(&proposed.out, &found);
    let printed = (proposed.out + &proposed.err).to_lowercase();
    assert!(!printed.contains("zelda") && !printed.contains("product"), "{printed}");
    assert_eq!(home.read("models/personal.hsm"), before);
    assert_has(&home.fails(&["mask", "--skip", "customer.absent"]), &["\"customer.absent\""]);

    home.ok(&["mask", "--yes", "--skip", "customer.zip"]);
    assert_eq!(
        home.rows("SELECT id, left(name, 5) n, left(handle, 5) h, notes, born, city, zip FROM customer"),
        "id,n,h,notes,born,city,zip 1,name-,user-,,,Oslo,1234"
    );
    home.ok(&["mask", "--yes", "--column", "customer.city"]);
    assert_eq!(home.rows("SELECT left(city, 5), zip = 1234 AS raw FROM customer"), "left,raw text-,f");
    assert_eq!(home.rows("TABLE visit"), "who");
    assert_eq!(home.ok(&["mask"]), "there is nothing more to mask\n");
}

#[test]
fn copies_in_the_sources_views_and_values_beyond_the_first_rows_are_found() {
    let (home, mut source) = Home::on_postgres(
        "copied",
        "CREATE TABLE customer AS SELECT n AS id, 'Ann' || n AS first_name, 'O''Lee' || n AS last_name, 'Oslo' AS city,
             CASE WHEN n > 500 THEN n || '@corp.org' END AS spare, 4111111111111111 AS paid_with
         FROM generate_series(1, 900) n;
         CREATE VIEW report AS SELECT id, first_name || ' ' || last_name AS who, city FROM customer WHERE id > 600",
    );
    let proposed = home.ok(&["mask", "--yes"]);
    assert_has(&proposed, &["report.who: a person's name, as the source makes it from customer.first_name"]);
    assert!(!proposed.contains("Ann") && !proposed.contains("Lee"), "{proposed}");
    assert_eq!(
        home.rows(
            "SELECT left(who, 5) w, report.city, left(spare, 5) s, paid_with = 4111111111111111 AS raw
             FROM report JOIN customer USING (id) WHERE id = 700"
        ),
        "w,city,s,raw name-,Oslo,user-,f"
    );

    source.lines(
        "CREATE VIEW later AS SELECT last_name AS label FROM customer WHERE id > 800;
         CREATE TABLE archive AS SELECT last_name AS old FROM customer",
    );
    assert_has(
        &home.ok(&["import", "--yes"]),
        &["archive.old: a person's name, as it has values of customer.last_name"],
    );
    assert_eq!(home.rows("SELECT count(*) FROM archive JOIN customer ON old = last_name"), "count 900");
    assert_eq!(home.rows("SELECT count(*) FROM later JOIN customer ON label = last_name"), "count 100");
}

fn shop(cards: &[String]) -> (Project, Home) {
    let project = Project::default();
    project.sqlite(
        "db",
        r#"CREATE TABLE customer (id INT, email TEXT, doc TEXT); CREATE TABLE visit (who TEXT);
           INSERT INTO customer VALUES (1, 'ann', '{"n": 7}'); INSERT INTO visit VALUES ('ann')"#,
    );
    let link = hop::relationship("visit.who", "customer.email");
    let tables = [hop::table("customer", "db", "id:Integer* email doc"), hop::table("visit", "db", "who"), link];
    project.service("shop", &[&tables, cards].concat());
    let home = Home::of(&project, "shop");
    (project, home)
}

#[test]
fn cards_built_on_a_masked_one_keep_working_and_show_nothing_raw() {
    for filter in ["", "customer.id = 1"] {
        let joined = hop::query("joined", "visit", &["INNER customer who email"], "customer.id visit.who", filter);
        let (_project, home) = shop(&[
            joined.replace("<columns>", "<columns><!-- kept -->"),
            hop::free_sql("free", "SELECT email AS x FROM customer"),
            hop::json("flat", "TABLE:customer", "doc", "email n:Integer=$.n"),
        ]);
        home.ok(&["mask", "--yes"]);
        let all = "SELECT joined.id, n, left(x, 5) FROM customer c JOIN visit v ON v.who = c.email JOIN joined USING (who) \
                   JOIN free ON x = who JOIN flat ON flat.email = x";
        assert_eq!(home.rows(all), "id,n,left 1,7,user-");
        assert!(!home.ok(&["check"]).contains("read raw") && home.read("shop.hsm").contains("<!-- kept -->"));
    }
}

#[test]
fn the_masking_card_keeps_its_parents_type_mappings() {
    let (_project, home) = shop(&[]);
    let mapping = hop::text("sourceFieldName", "id")
        + &hop::text("targetFieldName", "number")
        + &hop::text("targetHopType", "String");
    home.edit(
        "shop.hsm",
        "<table>",
        &format!("<table>{}", hop::tag("fieldTypeMappings", &hop::tag("fieldTypeMapping", &mapping))),
    );
    home.ok(&["mask", "--yes", "--sample", "0"]);
    assert_eq!(home.rows("SELECT pg_typeof(number), left(email, 5) FROM customer"), "pg_typeof,left text,user-");
}

#[test]
fn a_card_that_a_policy_names_is_left_to_that_policy() {
    let (project, home) = shop(&[]);
    project.write("scrim.toml", "[[filters]]\nservice = 'shop'\ncard = 'customer'\neveryone = 'id = 2'");
    assert_has(
        &home.fails(&["mask", "--yes"]),
        &["customer.email: an email address, by its name, but scrim.toml has a policy"],
    );
    assert!(!home.read("shop.hsm").contains("customer_private"));
}

#[test]
fn free_sql_gets_nothing_raw_from_a_published_pipeline_or_through_an_alias() {
    let project = Project::default();
    project.sqlite("db", "CREATE TABLE t (email TEXT); INSERT INTO t VALUES ('raw')");
    let cards = [
        hop::hidden(&hop::table("t", "db", "email")),
        hop::with(&hop::query("q", "t", &[], "t.email", ""), &hop::text("publishedCatalogName", "feed")),
        Pipeline::default().grid("rows", "phone", "raw").card(&project, "piped", "phone"),
        hop::free_sql("free", "SELECT email AS a, phone AS b FROM feed, piped"),
    ];
    project.service("shop", &cards);
    let home = Home::of(&project, "shop");
    for words in [&["catalog", "publish"][..], &["mask", "--yes"], &["catalog", "publish"]] {
        home.ok(words);
    }
    assert_eq!(home.rows("SELECT left(a, 5) AS a, left(b, 5) AS b FROM free"), "a,b user-,phone");
}
