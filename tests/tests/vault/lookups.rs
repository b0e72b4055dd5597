//! One key's history is read through the indexes.

use scrim_tests::vault::{derived, hub, list, mappings, satellite, scd2, settings, table};
use scrim_tests::{eventually, hop};

use crate::{POSTGRES, project, serve, user};

#[test]
fn a_filter_on_either_key_reaches_the_index_of_each_satellite() {
    let (project, mut database) = project("lookups");
    database.lines("CREATE TABLE person AS SELECT 'p' || n AS code, n AS a, n AS b FROM generate_series(1, 20000) n");
    project.service("source", &[hop::table("person", "db", "code* a:Integer b:Integer")]);
    let own = "hub=hub_person recordSource=person";
    let raw =
        [hub("person", "person", "code"), satellite("sat_a", own, "a:Integer"), satellite("sat_b", own, "b:Integer")];
    project.data_vault("v", "targetDatabase=db", &raw);
    let keys = settings("includeHubBusinessKeys=Y");
    database.lines("CREATE TABLE outside AS SELECT md5(upper(code)) AS hk, a, now()::date AS seen FROM person");
    database.lines("CREATE INDEX ON outside (hk); ANALYZE outside");
    database.lines(
        "CREATE TABLE map AS SELECT hk AS hk_raw, md5(hk) AS hk_durable, '' AS preferred_bk, hk AS hk_master,
             NULL::timestamp AS valid_from, NULL::timestamp AS valid_to, '' AS record_source, 1 AS rule_version
         FROM (SELECT hk COLLATE \"C\" FROM outside WHERE a % 2 = 0) s;
         CREATE INDEX ON map (hk_raw); CREATE INDEX ON map (hk_durable); ANALYZE map",
    );
    let query = settings("sourceKind=SQL hashKeyField=hk hubHashKeyField=person_hk functionalTimestampField=seen");
    let queried = list("source_query_refs/source_query_ref", &["sourceQueryName=query"]) + &mappings(&["query a a"]);
    let tables = [
        table("SOURCE_QUERY", "query", &(query + &hop::text("sqlQuery", "TABLE outside"))),
        scd2("queried", "", &(queried + &keys + &settings("parentHubName=hub_person"))),
        table("IDENTITY_MAP", "map", &settings("parentHubName=hub_person mapMode=external")),
        scd2("mapped", "sat_a", &(settings("identityMapName=map") + &keys)),
        scd2("one", "sat_a", &keys),
        scd2("two", "sat_a sat_b", &(mappings(&["sat_a a a", "sat_b b b"]) + &keys)),
        scd2("ranked", "sat_a sat_b", &(mappings(&["sat_a a a rank=1", "sat_b b a rank=2"]) + &keys)),
        derived("PIT", "pit", "hub_person sat_a sat_b", &settings("rangeEnd=FIXED_DATE rangeEndFixed=2024-01-01")),
    ];
    project.business_vault("v", "", &tables);
    let roles = "roles.few.cards.v = ['one', 'two', 'ranked', 'pit', 'queried', 'mapped', 'hub_person']";
    project.write("scrim.toml", format!("vaults.v.model = 'v.hbv'\n{roles}"));
    project.run(&["vault", "load", "--model", "v.hdv", "--load-date", "2024-01-01"]).unwrap();
    drop(database);

    // A backend reports its counts at the latest when it ends.
    let rows_read = || {
        let mut observer = POSTGRES.connect("lookups");
        eventually(|| observer.lines("SELECT count(*) FROM pg_stat_activity WHERE datname = 'lookups'") == ["1"]);
        let sql = "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)
            + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)";
        observer.lines(sql)[0].parse::<u64>().unwrap()
    };
    let (before, gateway) = (rows_read(), serve(&project, "v"));
    for mut client in [gateway.connect_as_admin("v"), user(&gateway, "few", "--role few", "v")] {
        assert_eq!(client.lines("SELECT a FROM mapped WHERE code IN ('p7', 'p8') ORDER BY a"), ["7", "8"]);
        for table in ["one", "two", "ranked", "pit", "queried"] {
            let mut lookups = vec![
                (format!("{table} WHERE person_hk = md5('P7')"), 1),
                (format!("{table} WHERE person_hk IN (md5('P7'), md5('P8'))"), 2),
                (format!("hub_person h JOIN {table} USING (person_hk) WHERE h.code = 'p7'"), 1),
                (format!("hub_person h LEFT JOIN {table} USING (person_hk) WHERE h.code IN ('p7', 'p9')"), 2),
            ];
            lookups.extend((table != "pit").then(|| (format!("{table} WHERE code = 'p7'"), 1)));
            for (from, rows) in lookups {
                assert_eq!(client.lines(&format!("SELECT * FROM {from}")).len(), rows, "{from}");
            }
        }
    }
    drop(gateway);
    let read = rows_read() - before;
    assert!((40..2000).contains(&read), "{read} rows were read");
}
