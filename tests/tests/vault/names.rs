//! Names that need quotes, that PostgreSQL folds, or that it cuts short.

use scrim_tests::hop::{self, text};
use scrim_tests::vault::{hub, satellite, scd2};

use crate::{project, serve};

#[test]
fn tables_and_columns_get_the_names_that_postgresql_would_give_them() {
    let (project, mut database) = project("names");
    database.lines(r#"CREATE TABLE t AS SELECT 'k' AS "it's""odd", 'x' AS Änderung"#);
    project.service("source", &[hop::table("t", "db", "it's\"odd Änderung")]);
    let (long_satellite, long_history) = ("s".repeat(70), "é".repeat(40));
    let raw = [hub("Über", "t", "it's\"odd"), satellite(&long_satellite, "hub=hub_Über recordSource=t", "Änderung")];
    project.data_vault("v", "targetDatabase=db", &raw);
    project.business_vault("v", "", &[scd2(&long_history, &long_satellite, &text("includeHubBusinessKeys", "Y"))]);
    project.write("scrim.toml", "vaults.v.model = 'v.hbv'");
    for command in [["load", "v.hdv"], ["load", "v.hdv"], ["build", "v.hbv"], ["build", "v.hbv"]] {
        project.run(&["vault", command[0], "--model", command[1]]).unwrap();
    }
    let sql = format!(
        r#"SELECT h."it's""odd", h.Änderung FROM {long_history} h JOIN {long_satellite} USING (Über_hk)
           JOIN HUB_Über USING (Über_hk)"#
    );
    let gateway = serve(&project, "v");
    for client in [&mut database, &mut gateway.connect_as_admin("v")] {
        assert_eq!(client.lines(&sql), ["k|x"]);
    }
}
