//! `scrim vault load`.

use scrim_tests::hop::{self, Project, tag, text};
use scrim_tests::vault::{columns, feeds, hub, link, satellite, settings, table};
use scrim_tests::{Client, eventually, manage, scrim};
use serde_json::json;

use crate::{POSTGRES, assert_has, project, sorted};

fn load(project: &Project, day: &str) -> Result<String, String> {
    project.run(&["vault", "load", "--model", "v.hdv", "--load-date", day])
}

/// Buyers and what they bought, with the `words` as the settings of the buyers' satellite.
fn shop(database: &str, configuration: &str, words: &str) -> (Project, Client) {
    let (project, mut client) = project(database);
    client.lines(
        r"CREATE TABLE buyer (id int, name text, note text);
          CREATE TABLE sale (id numeric(5, 2), sku text, line int, price numeric);
          INSERT INTO buyer VALUES (1, E'a\t''\\N\n', 'x'), (2, NULL, 'x'), (2, NULL, 'again'), (3, 'oak', 'x');
          INSERT INTO sale VALUES (1, ' ab ', 1, 9.5), (1, 'AB', 2, 9.5), (2, NULL, 1, NULL)",
    );
    let cards = [
        hop::table("buyer", "db", "id:Integer name note"),
        hop::table("sale", "db", "id:Integer sku line:Integer price:BigNumber"),
    ];
    project.service("source", &cards.map(|card| hop::hidden(&card)));
    model(&project, configuration, words);
    (project, client)
}

fn model(project: &Project, configuration: &str, words: &str) {
    let line = tag("dependentChildKeys", &columns("dependentChildKey", "line:Integer"));
    let tables = [
        satellite("sat_sale", "link=lnk_sale recordSource=sale", "price:BigNumber"),
        hop::with(&link("lnk_sale", "sale", "hub_buyer hub_item"), &line),
        satellite("sat_buyer", &format!("hub=hub_buyer recordSource=buyer {words}"), "name note?"),
        hub("buyer", "buyer", "id:Integer"),
        hub("item", "sale", "sku"),
    ];
    project.data_vault("v", &format!("targetDatabase=db trimBusinessKeys=Y {configuration}"), &tables);
}

const COUNTS: &str =
    "SELECT (SELECT count(*) FROM hub_buyer), (SELECT count(*) FROM hub_item), (SELECT count(*) FROM lnk_sale),
    (SELECT count(*) FROM sat_buyer), (SELECT count(*) FROM sat_sale)";

#[test]
fn only_what_is_new_or_changed_is_added() {
    let special =
        "generateUnknownRecord=Y unknownHashKeyValue=00 unknownLinkHashKeyValue=01 unknownBusinessKeyValue=n/a";
    let (project, mut database) = shop("changes", &format!("{special} useLoadEndDate=Y"), "statusTrackingEnabled=Y");
    assert_has(&load(&project, "2024-01-01").unwrap(), "hub_item: 4 rows added\n");
    let items =
        "SELECT sku, record_source, item_hk IN (md5(coalesce(upper(trim(sku)), '^^')), repeat('0', 32)) FROM hub_item";
    assert_eq!(sorted(&mut database, items), [" ab |sale|t", "AB|sale|t", "NULL|sale|t", "n/a|UNKNOWN|t"]);
    let sales = "SELECT id, line, price, lnk_sale_hk = md5(upper(buyer_hk || '||' || item_hk || '||' || line)) \
                 FROM sat_sale JOIN lnk_sale USING (lnk_sale_hk) JOIN hub_buyer USING (buyer_hk)";
    assert_eq!(sorted(&mut database, sales), ["1|1|9.5|t", "1|2|9.5|t", "2|1|NULL|t"]);
    for day in ["2024-01-01", "2024-01-02"] {
        load(&project, day).unwrap();
        assert_eq!(database.lines(COUNTS), ["4|4|4|3|3"]);
    }

    database.lines("UPDATE buyer SET note = 'y', name = CASE id WHEN 2 THEN '' WHEN 3 THEN 'Oak' ELSE name END");
    assert_has(&load(&project, "2024-01-01").unwrap_err(), "give a later load date");
    load(&project, "2024-02-01T01:00:00+01").unwrap();
    database.lines("UPDATE buyer SET name = 'oak' WHERE id = 3; DELETE FROM buyer WHERE id = 2");
    load(&project, "2024-03-01").unwrap();
    load(&project, "2024-03-01").unwrap();
    let history = "SELECT id, name, s.load_date, load_end_date::date FROM sat_buyer s JOIN hub_buyer USING (buyer_hk)";
    let expected = [
        "1|a\t'\\N\n|2024-01-01 00:00:00|NULL",
        "2|NULL|2024-01-01 00:00:00|NULL",
        "3|Oak|2024-02-01 00:00:00|2024-03-01",
        "3|oak|2024-01-01 00:00:00|2024-02-01",
        "3|oak|2024-03-01 00:00:00|NULL",
    ];
    assert_eq!(sorted(&mut database, history), expected);
    let status =
        "SELECT string_agg(record_status, ' ' ORDER BY load_date) FROM sts_hub_buyer WHERE buyer_hk = md5('2')";
    assert_eq!(database.lines(status), ["ACTIVE ACTIVE ACTIVE DELETED"]);
}

#[test]
fn a_load_that_fails_or_is_killed_leaves_nothing_and_can_be_run_again() {
    let (project, mut database) = shop("failures", "generateForeignKeys=Y", "");
    load(&project, "2024-01-01").unwrap();
    assert_eq!(database.lines(COUNTS), ["3|2|3|3|3"]);
    database.lines(
        "INSERT INTO buyer VALUES (4, 'secret one', ''), (4, 'secret two', '');
        INSERT INTO sale VALUES (4, 'cd', 1, 1)",
    );
    let refusal = load(&project, "2024-02-01").unwrap_err();
    assert_has(&refusal, "different rows for \"sat_buyer\"");
    database.lines("DELETE FROM buyer WHERE name = 'secret two'; ALTER TABLE sat_buyer ALTER name TYPE varchar(7)");
    let too_long = load(&project, "2024-02-01").unwrap_err();
    assert_has(&too_long, "\"sat_buyer\": column \"name\": string data right truncation");
    assert!(!(refusal + &too_long).contains("secret"));

    // The hubs and the link have been written when the load comes to wait for this lock.
    database.lines("ALTER TABLE sat_buyer ALTER name TYPE text");
    database.lines("BEGIN; LOCK sat_sale IN SHARE MODE");
    let mut running =
        scrim().args(["vault", "load", "--model", "v.hdv", "--project"]).arg(project.home()).spawn().unwrap();
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = 'failures' AND wait_event = 'relation'";
    eventually(|| POSTGRES.connect("postgres").lines(waiting) == ["1"]);
    running.kill().unwrap();
    running.wait().unwrap();
    database.lines("COMMIT");
    assert_eq!(database.lines(COUNTS), ["3|2|3|3|3"]);
    assert_has(&load(&project, "2024-02-01").unwrap(), "hub_buyer: 1 row added");
    assert_eq!(database.lines(COUNTS), ["4|3|4|4|4"]);
}

#[test]
fn what_is_not_ours_is_not_written_and_an_option_that_we_lack_is_refused_by_name() {
    let (project, mut database) = shop("options", "readOnlyExistingVault=Y", "");
    let made = "SELECT count(*) FROM pg_tables WHERE tablename ~ '^(hub|lnk|sat)_'";
    assert_has(&load(&project, "2024-01-01").unwrap(), "hub_item: left alone, as the vault is read-only");
    for (configuration, words, name) in [
        ("orphanPolicy=QUARANTINE", "", "orphanPolicy QUARANTINE is not supported"),
        ("", "orphanPolicy=INFER", "v.hdv:4: table \"sat_buyer\": it cannot be loaded: orphanPolicy INFER"),
        ("storeLoadCycleId=Y", "", "storeLoadCycleId is not supported"),
        ("hashAlgorithm=CRC32", "", "hashAlgorithm: \"CRC32\" is not one of"),
        ("", "drivingKey=kind", "field \"kind\" is not in feed \"buyer\""),
    ] {
        model(&project, configuration, words);
        assert_has(&load(&project, "2024-01-01").unwrap_err(), name);
    }
    assert_has(&load(&project, "01/02/2024").unwrap_err(), "expected a day");
    database.lines("INSERT INTO sale VALUES (9, 'x', 1, 1)");
    model(&project, "orphanPolicy=FAIL", "");
    assert_has(&load(&project, "2024-01-01").unwrap_err(), "\"hub_buyer\" lacks the key of 1 of its rows");
    assert_eq!(database.lines(made), ["0"]);
    model(&project, "", "integrationMode=EXTERNAL_READ");
    assert_has(&load(&project, "2024-01-01").unwrap(), "sat_buyer: left alone, as it is external");
    assert_eq!(database.lines(made), ["4"]);
}

#[test]
fn keys_of_every_type_and_format_are_hashed_as_hop_writes_them() {
    let (project, mut database) = project("formats");
    database.lines(
        r"CREATE TABLE t AS SELECT 5::float8 AS n, true AS b, date '2024-01-31' AS d,
        '\x61e9'::bytea AS x, ' ß' AS s, NULL AS e",
    );
    project.service("source", &[hop::table("t", "db", "n:Number b:Boolean d:Date x:Binary s e")]);
    let parts = tag("sourceFieldNames", &["s", "e", "n"].map(|name| text("sourceFieldName", name)).concat());
    let composite = tag("businessKeys", &(settings("name=whole composite=Y") + &parts));
    let tables = [
        hub("typed", "t", "n:Number b:Boolean d:Date x:Binary"),
        hop::with(&hub("parts", "t", ""), &composite),
        link("both", "t", "hub_parts hub_typed"),
        satellite("everything", "hub=hub_typed recordSource=t", ""),
    ];
    project.data_vault(
        "v",
        "targetDatabase=db hashAlgorithm=SHA256 hashKeyDataType=BINARY trimBusinessKeys=Y",
        &tables,
    );
    load(&project, "2024-01-01").unwrap();
    let digest = |text| format!("sha256(convert_to('{text}', 'UTF8'))");
    let (typed, parts) = (digest("5.0||Y||2024/01/31 00:00:00.000||AÉ"), digest("SS||^^||5.0"));
    let sql = format!(
        "SELECT whole, s, e FROM hub_parts JOIN \"both\" USING (parts_hk) JOIN hub_typed USING (typed_hk) \
         JOIN everything USING (typed_hk) WHERE typed_hk = {typed} AND parts_hk = {parts}"
    );
    assert_eq!(database.lines(&sql), ["ß||^^||5.0| ß|NULL"]);
}

#[test]
fn a_feed_is_a_record_of_the_catalog_or_a_card_and_a_masked_one_needs_the_state() {
    let (project, mut database) = project("feeds");
    project.sqlite("lite", "CREATE TABLE person (id INTEGER, name TEXT); INSERT INTO person VALUES (1, 'Ash')");
    project.metadata("masking-pattern/token", &json!({"prefix": "t-", "storage": "MEMORY"}));
    project.service(
        "source",
        &[
            hop::table("person", "lite", "id:Integer name"),
            hop::masking("masked", "TABLE:person", "id:Integer name=token"),
        ],
    );
    project.metadata("data-catalog/files", &json!({"enabled": true, "catalog": {"FILE": {}}}));
    let fields = ["code", "label", "origin"].map(|name| json!({"name": name, "hopType": 2}));
    let source = json!({"sourceType": "CSV", "sourceIndicatorField": "origin", "fields": fields});
    let record =
        json!({"physicalFile": {"folder": "${PROJECT_HOME}", "includeFileMask": "codes.csv"}, "dvSource": source});
    project.write("catalog-data/hop/p/sources/codes.json", record.to_string());
    let source = json!({
        "sourceType": "MASKING", "sourceIndicator": "HR",
        "maskingSourceModelFilename": "source.hsm", "maskingSourceName": "masked",
    });
    project.write("catalog-data/hop/p/sources/people.json", json!({"dvSource": source}).to_string());
    let reference = |name, mode| {
        table(
            "REFERENCE",
            name,
            &[columns("naturalKeys", "code"), columns("attributes", "label"), feeds("codes"), settings(mode)].concat(),
        )
    };
    let write = |attributes| {
        let people = satellite("sat_person", "hub=hub_person recordSource=people", attributes);
        let tables = [
            reference("whole", ""),
            reference("kept", "loadMode=DELETE_INSERT"),
            hub("person", "people", "id:Integer"),
            people,
        ];
        project.data_vault("v", "targetDatabase=db dataCatalogConnection=files", &tables);
    };
    let with_state = || project.run(&["vault", "load", "--model", "v.hdv", "--state", "state"]);
    write("name");
    assert_has(&with_state().unwrap_err(), "a feed is masked");
    manage(project.home().join("state"), "user add ana --no-password").unwrap();
    project.write("codes.csv", "\u{feff}code,label,origin\r\na,One,erp\r\nb,Two,erp\r\n");
    with_state().unwrap();
    project.write("codes.csv", "code,label,origin\nb,Second,erp\n");
    write("name id:Integer?");
    assert_has(&with_state().unwrap(), "sat_person: 0 rows added");
    assert_eq!(database.lines("SELECT left(name, 2), id, record_source FROM sat_person"), ["t-|NULL|HR"]);
    assert_eq!(database.lines("SELECT code, label, record_source FROM whole"), ["b|Second|erp"]);
    assert_eq!(sorted(&mut database, "SELECT code, label FROM kept"), ["a|One", "b|Second"]);
}

#[test]
fn each_table_takes_its_feeds_in_its_own_order_and_an_integer_has_one_spelling() {
    let (project, mut database) = project("turns");
    database.lines(
        "CREATE TABLE a AS SELECT unnest(ARRAY['7', '007', ' 7', '7.0']) AS id;
         CREATE TABLE b AS SELECT unnest(ARRAY[7, 1e15])::float8 AS id",
    );
    project.service("source", &["a", "b"].map(|name| hop::table(name, "db", "id:Integer")));
    project.data_vault("v", "targetDatabase=db", &[hub("ab", "a b", "id:Integer"), hub("ba", "b a", "id:Integer")]);
    load(&project, "2024-01-01").unwrap();
    for (name, first) in [("ab", "7|a|t"), ("ba", "7|b|t")] {
        let sql = format!("SELECT id, record_source, {name}_hk = md5(id::text) FROM hub_{name} ORDER BY id");
        assert_eq!(database.lines(&sql), [first, "1000000000000000|b|t"]);
    }
    database.lines("INSERT INTO a VALUES ('7.5')");
    assert_has(&load(&project, "2024-01-02").unwrap_err(), "field \"id\" holds a value that does not fit its type");

    project.service("source", &[hop::table("a", "db", "id"), hop::free_sql("q", "SELECT id, 1 AS n FROM a")]);
    project.data_vault(
        "v",
        "targetDatabase=db",
        &[hub("q", "q", "id"), satellite("s", "hub=hub_q recordSource=q", "")],
    );
    assert_has(&load(&project, "2024-01-02").unwrap_err(), "declares no fields to store");
}
