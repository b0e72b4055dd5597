//! A vault is a service like any other: its catalogs, grants, hidden tables and policies.

use scrim_tests::hop::{self, text};
use scrim_tests::vault::{business_table, derived, list, scd2, settings, table};
use scrim_tests::{eventually, hop::Project};

use crate::{assert_has, clients, project, serve, sorted, user};

fn shop(database: &str, settings_file: &str) -> Project {
    let (project, mut client) = project(database);
    clients::fill(&mut client);
    clients::model(&project, "v", "db");
    let native =
        settings("sourceKind=SQL hashKeyField=client_hk") + &text("sqlQuery", "SELECT client_hk, name FROM sat_crm");
    let outside = business_table("outside", "SELECT DISTINCT name FROM {{ source('x', 'SAT_CRM') }}");
    let tables = [
        scd2("history", "sat_crm", &settings("includeHubBusinessKeys=Y")),
        business_table("visits", "SELECT client_hk, 10 / (visits - 7) AS odd FROM {{ ref('sat_web') }}"),
        table("SOURCE_QUERY", "native", &native),
        hop::with(&outside, &list("sql_sources/sql_source", &["sourceName=x tableName=SAT_CRM"])),
        derived("PIT", "days", "hub_client sat_web", &settings("rangeEnd=FIXED_DATE rangeEndFixed=2024-01-09")),
        business_table("snooping", "SELECT * FROM pg_catalog.pg_class"),
    ];
    project.business_vault("v", "", &tables);
    project.write("scrim.toml", settings_file);
    project
}

#[test]
fn tables_are_listed_with_their_keys_and_what_is_hidden_is_absent() {
    let project = shop("listed", "[vaults.v]\nmodel = 'v.hbv'\nhidden = ['sat_web']\ndefault_row_limit = 50");
    let gateway = serve(&project, "v");
    let mut client = user(&gateway, "ana", "--grant v", "v");
    let listed = "SELECT string_agg(table_name || ':' || left(table_type, 1), ' ' ORDER BY table_name) \
                  FROM information_schema.tables WHERE table_schema = 'v'";
    let expected = "days:V history:V hub_client:B hub_item:B hub_shop:B lnk_sale:B lnk_stock:B native:V outside:V \
                    sat_crm:B sat_phone:B snooping:V visits:V";
    assert_eq!(client.lines(listed), [expected]);
    let keys = "SELECT conrelid::regclass, pg_get_constraintdef(oid) FROM pg_constraint \
                WHERE conrelid IN ('sat_phone'::regclass, 'lnk_sale'::regclass, 'history'::regclass)";
    let expected = [
        "history|FOREIGN KEY (client_hk) REFERENCES hub_client(client_hk)",
        "history|PRIMARY KEY (client_hk, valid_from)",
        "lnk_sale|FOREIGN KEY (client_hk) REFERENCES hub_client(client_hk)",
        "lnk_sale|FOREIGN KEY (item_hk) REFERENCES hub_item(item_hk)",
        "lnk_sale|PRIMARY KEY (lnk_sale_hk)",
        "sat_phone|FOREIGN KEY (client_hk) REFERENCES hub_client(client_hk)",
        "sat_phone|PRIMARY KEY (client_hk, kind, load_date)",
    ];
    assert_eq!(sorted(&mut client, keys), expected);
    assert_eq!(client.lines("SELECT obj_description('sat_crm'::regclass)"), ["From the CRM"]);
    assert_eq!(client.failure("TABLE sat_crm").code, "54000");
    for name in ["sat_web", "\"native rows\"", "sat_crm_2"] {
        assert_eq!(client.failure(&format!("TABLE {name}")).code, "42P01");
    }
    assert_eq!(client.failure("TABLE snooping").code, "55000");
    let told =
        [client.lines("EXPLAIN VERBOSE TABLE visits").concat(), client.failure("SELECT sum(odd) FROM visits").whole];
    assert!(told.iter().all(|text| !text.contains("sat_web")), "{told:?}");
    let plan =
        client.lines("EXPLAIN (ANALYZE, VERBOSE) SELECT snapshot_date FROM days WHERE client_hk = 'k3'").concat();
    assert!(!plan.replace("sat_web_ldts", "").contains("sat_web"), "{plan}");
    assert!(!client.lines("EXPLAIN TABLE native").concat().contains("sat_crm"));
    assert_eq!(user(&gateway, "bo", "--role none", "scrim").failure("TABLE v.history").code, "42P01");

    let drawn = |flags: &[&str]| project.run(&[&["diagram"], flags].concat()).unwrap();
    assert!(["sat_web", "history", "valid_from"].iter().all(|name| drawn(&[]).contains(name)));
    assert!(
        !(drawn(&["--no-hidden"]) + &drawn(&["--no-hidden", "--model", "v.hdv"]))
            .replace("sat_web_ldts", "")
            .contains("sat_web")
    );

    project.business_vault("v", "", &[business_table("fresh", "SELECT 7")]);
    eventually(|| client.ask("TABLE fresh").is_ok());
}

#[test]
fn a_policy_holds_in_all_that_is_built_on_its_table_and_in_every_vault() {
    let policies = r#"
        vaults = { v.model = "v.hbv", w.model = "w.hbv" }
        roles = { few.cards.v = ["history"], chief = {} }
        filters = [{ service = "v", card = "history", everyone = "code IN ('c3', 'c4')", except = ["chief"] }]
        masks = [{ service = "v", card = "sat_crm", columns = ["name"], kind = "null", except = ["chief"] }]"#;
    let project = shop("policies", policies);
    clients::model(&project, "w", "db");
    project.business_vault("w", "", &[business_table("borrowed", "SELECT * FROM {{ ref('v', 'history') }}")]);
    let gateway = serve(&project, "v w");
    let seen = "SELECT count(DISTINCT code), count(name) > 0 FROM";
    assert_eq!(user(&gateway, "ana", "--role few", "v").lines(&format!("{seen} history")), ["2|f"]);
    let mut chief = user(&gateway, "bo", "--role chief --grant v --grant w", "v");
    assert_eq!(chief.lines(&format!("{seen} w.borrowed")), ["29|t"]);
    assert_eq!(chief.lines("SELECT count(name) > 0 FROM native"), ["t"]);

    let mut client = gateway.connect_as_admin("v");
    assert_eq!(client.lines("TABLE outside"), ["NULL"]);
    assert_eq!(client.lines("SELECT count(name) FROM w.sat_crm"), ["0"]);
    assert_eq!(client.failure("TABLE native").code, "55000");
    assert_eq!(client.lines(&format!("{seen} w.borrowed")), ["2|f"]);
    let report = project.run(&["exposure"]).unwrap_or_else(|report| report);
    assert_has(&report, "db:sat_crm.tier -> v.history.tier");
}
