//! Identity maps, and histories by durable key.

use scrim_tests::hop::{self, tag};
use scrim_tests::vault::{hub, link, list, satellite, scd2, settings, table};

use crate::{assert_has, project, serve, sorted};

#[test]
fn a_key_keeps_its_durable_key_and_its_rows_join_that_history() {
    let (project, mut database) = project("identities");
    database.lines(
        "CREATE TABLE person (code text, town text);
         CREATE TABLE pair (code text, twin text, mdm text, best text, until date);
         INSERT INTO person VALUES ('A', 'Ghent'), ('C', 'Oslo'), ('X', 'Turin');
         INSERT INTO pair VALUES ('A', 'B', NULL, 'a', NULL), ('C', 'D', 'm1', NULL, NULL)",
    );
    project.service(
        "source",
        &[hop::table("person", "db", "code town"), hop::table("pair", "db", "code twin mdm best until:Date")],
    );
    let role = settings("hubName=twin")
        + &list("businessKeySources/businessKeySource", &["businessKeyField=code sourceFieldName=twin"]);
    let source = settings("source=pair") + &tag("hubSourceKeyFields", &tag("hubSourceKeyField", &role));
    let raw = [
        hub("person", "person", "code"),
        table("LINKED_TABLE", "twin", &settings("referencedTableName=hub_person hashKeyFieldName=twin_hk")),
        hop::with(&link("same", "pair", "hub_person twin"), &tag("linkHubSources", &tag("linkHubSource", &source))),
        satellite("sat_same", "link=same recordSource=pair", "mdm best until:Date"),
        satellite("sat_person", "hub=hub_person recordSource=person", "town"),
    ];
    project.data_vault("v", "targetDatabase=db", &raw);
    let map = "parentHubName=hub_person sameAsLinkName=same masterHashField=person_hk duplicateHashField=twin_hk \
        mdmIdField=mdm preferredBusinessKeyField=best effectivitySatelliteName=sat_same effectivityToField=until";
    let tables = [
        scd2("history", "sat_person", &settings("identityMapName=map includeHubBusinessKeys=Y")),
        scd2("known", "sat_person", &settings("identityMapName=map identityUnmappedPolicy=drop")),
        table("IDENTITY_MAP", "map", &settings(map)),
    ];
    project.business_vault("v", "", &tables);
    project.write("scrim.toml", "vaults.v.model = 'v.hbv'");
    let load_and_build = |day| {
        project.run(&["vault", "load", "--model", "v.hdv", "--load-date", day]).unwrap();
        assert_has(&project.run(&["vault", "build", "--model", "v.hbv", "--dry-run"]).unwrap(), "history");
        project.run(&["vault", "build", "--model", "v.hbv"]).unwrap()
    };
    assert_has(&load_and_build("2024-01-01"), "map: 4 keys added, 0 changed");
    assert_has(&load_and_build("2024-01-02"), "map: 0 keys added, 0 changed");

    // E becomes the master of A, and C parts from D.
    database.lines(
        "TRUNCATE person, pair; INSERT INTO person VALUES ('B', 'Lisbon'), ('D', 'Oslo');
         INSERT INTO pair VALUES ('E', 'A', 'm2', 'e', NULL), ('C', 'D', 'm1', NULL, '2024-02-01')",
    );
    assert_has(&load_and_build("2024-03-01"), "map: 1 keys added, 3 changed");
    let letter = |key: &str| {
        format!("chr(64 + array_position(ARRAY[md5('A'), md5('B'), md5('C'), md5('D'), md5('E')], {key}::text))")
    };
    let name = |key: &str| {
        format!("CASE {key} WHEN md5(upper(md5('A'))) THEN 'first' WHEN md5('M1') THEN 'second' ELSE 'own' END")
    };
    let map = format!(
        "SELECT {}, {}, {}, preferred_bk, valid_to::date, rule_version FROM map",
        letter("hk_raw"),
        name("hk_durable"),
        letter("hk_master")
    );
    let history = format!(
        "SELECT code, {}, town, valid_from::date, valid_to::date, preferred_bk FROM history",
        name("person_hk")
    );
    let gateway = serve(&project, "v");
    for client in [&mut database, &mut gateway.connect_as_admin("v")] {
        let keys = [
            "A|first|E|e|9999-12-31|2",
            "B|first|A|a|9999-12-31|1",
            "C|second|C|NULL|2024-02-01|2",
            "D|second|C|NULL|2024-02-01|2",
            "E|first|E|e|9999-12-31|1",
        ];
        assert_eq!(sorted(client, &map), keys);
        let versions = [
            "A|first|Ghent|1900-01-01|2024-03-01|e",
            "B|first|Lisbon|2024-03-01|9999-12-31|a",
            "C|second|Oslo|1900-01-01|9999-12-31|NULL",
            "D|own|Oslo|1900-01-01|9999-12-31|NULL",
            "X|own|Turin|1900-01-01|9999-12-31|NULL",
        ];
        assert_eq!(sorted(client, &history), versions);
        assert_eq!(sorted(client, "SELECT town FROM known"), ["Ghent", "Lisbon", "Oslo"]);
    }
}
