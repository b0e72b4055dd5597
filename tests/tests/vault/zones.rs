//! Load dates that are instants, which a client's time zone must not move.

use scrim_tests::vault::{derived, hub, satellite, scd2, settings};

use crate::{project, serve, sorted};

#[test]
fn histories_and_snapshots_are_in_utc_for_every_client() {
    let (project, mut database) = project("zones");
    // The clocks of Brussels go back between the first two.
    database.lines(
        "CREATE TABLE hub_c AS SELECT 'k' AS c_hk, 'c' AS code, '' AS record_source,
             timestamptz '2024-01-01Z' AS load_date;
         CREATE TABLE sat_c AS SELECT 'k' AS c_hk, v, '' AS record_source, t::timestamptz AS load_date
         FROM (VALUES ('a', '2024-10-27 00:30Z'), ('b', '2024-10-27 01:15Z'), ('c', '2024-10-27 23:30Z')) r (v, t)",
    );
    let raw = [hub("c", "", "code"), satellite("sat_c", "hub=hub_c", "v")];
    project.data_vault("v", "targetDatabase=db readOnlyExistingVault=Y", &raw);
    let pit = derived("PIT", "pit", "hub_c sat_c", &settings("rangeEnd=FIXED_DATE rangeEndFixed=2024-10-27"));
    project.business_vault("v", "", &[scd2("history", "sat_c", ""), pit]);
    project.write("scrim.toml", "vaults.v.model = 'v.hbv'");
    let gateway = serve(&project, "v");
    let mut client = gateway.connect_as_admin("v");
    client.lines("SET TIME ZONE 'Europe/Brussels'");
    let ends = ["a|2024-10-27 01:15:00", "b|2024-10-27 23:30:00", "c|9999-12-31 23:59:59"];
    assert_eq!(sorted(&mut client, "SELECT v, valid_to FROM history"), ends);
    assert_eq!(client.lines("TABLE pit"), ["k|2024-10-27 23:59:59|2024-10-27 23:30:00"]);
}
