//! Connections: fields, manual URLs, driver options and what is refused.

use std::sync::Arc;

use scrim_catalog::{Connection, Problem, Target, TlsMode, ZeroDates};
use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_mentions};

fn read(plugin: &str, fields: Value) -> Result<Arc<Connection>, Problem> {
    let fixture = Fixture::new().with("SECRET", "quince");
    fixture.metadata("rdbms/it", json!({"rdbms": {plugin: fields}}));
    fixture.open().connection("it").unwrap().cloned().map_err(Problem::clone)
}

#[test]
fn a_manual_url_replaces_the_fields() {
    let connection = read(
        "POSTGRESQL",
        json!({
            "manualUrl": "jdbc:postgresql://one:6000,[::1]/my%20db?ssl&currentSchema=a,b&tcpKeepAlive=true",
            "port": "${UNUSED}", "username": "ann", "password": "${SECRET}",
            "attributes": {"EXTRA_OPTION_POSTGRESQL.sslrootcert": "/ca.pem", "EXTRA_OPTION_ORACLE.leftover": "x"},
        }),
    )
    .unwrap();
    let Target::Postgres(postgres) = &connection.target else { panic!("{connection:?}") };
    let server = &postgres.server;
    let addresses: Vec<_> = server.addresses.iter().map(|address| (&*address.host, address.port)).collect();
    assert_eq!(addresses, [("one", 6000), ("::1", 5432)]);
    assert_eq!((&*server.database, &*server.user, server.password.expose()), ("my db", "ann", "quince"));
    assert_eq!((server.tls.mode, server.tls.root_certificate.clone()), (TlsMode::VerifyFull, Some("/ca.pem".into())));
    assert_eq!(postgres.current_schema.as_deref(), Some("a,b"));
    assert!(!format!("{connection:?}").contains("quince"));
}

#[test]
fn mysql_options_mean_what_they_do_to_each_driver() {
    for (plugin, options, mode) in [
        ("MYSQL", "", TlsMode::Prefer),
        ("MYSQL", "useSSL=true&requireSSL=true", TlsMode::Require),
        ("MYSQL", "useSSL=false&sslMode=VERIFY_CA", TlsMode::VerifyCa),
        ("MARIADB", "", TlsMode::Disable),
        ("MARIADB", "useSsl=true", TlsMode::VerifyFull),
    ] {
        let attributes = json!({
            "EXTRA_OPTION_MYSQL.useCursorFetch": "true",
            "EXTRA_OPTION_MYSQL.tinyInt1isBit": "false",
            "EXTRA_OPTION_MYSQL.zeroDateTimeBehaviorValue": "CONVERT_TO_NULL",
        });
        let fields = json!({"hostname": "h", "databaseName": format!("shop?{options}"), "attributes": attributes});
        let Target::MySql(mysql) = read(plugin, fields).unwrap().target.clone() else { panic!("not MySQL") };
        assert_eq!((mysql.server.tls.mode, &*mysql.server.database), (mode, "shop"), "{plugin} {options}");
        assert_eq!((mysql.tiny_int1_is_bit, mysql.zero_dates), (false, ZeroDates::Null));
    }
}

#[test]
fn what_cannot_be_honoured_is_named_and_no_value_is() {
    let url = |rest: &str| json!({"manualUrl": format!("jdbc:postgresql://{rest}")});
    for (plugin, fields, cause) in [
        ("ORACLE", json!({}), "ORACLE"),
        ("POSTGRESQL", json!({"sshTunnelEnabled": true, "sshTunnelHost": "quince"}), "SSH"),
        ("POSTGRESQL", json!({"port": "${SECRET}"}), "port"),
        ("POSTGRESQL", json!({"port": "${UNSET}"}), "UNSET"),
        ("POSTGRESQL", json!({"password": ["quince"]}), "password"),
        ("POSTGRESQL", url("h/d?password=x&sslfactory=quince"), "sslfactory"),
        ("POSTGRESQL", url("h/d?sslmode=quince"), "sslmode"),
        ("POSTGRESQL", url("h/d?gssEncMode=require"), "gssEncMode"),
        ("POSTGRESQL", url("h/d?password=a&quince"), "follows the password"),
        ("POSTGRESQL", url("ann:quince/x@h/d"), "manualUrl"),
        ("MYSQL", url("h/quince"), "jdbc:mysql:"),
        ("SQLITE", json!({"databaseName": ":memory:"}), "databaseName"),
    ] {
        let problem = read(plugin, fields).unwrap_err();
        assert_mentions(&problem, cause);
        assert!(!format!("{problem:?}").contains("quince"), "{problem}");
    }
}

#[test]
fn spellings_follow_the_attributes() {
    let spellings = |flag: &str| read("POSTGRESQL", json!({"attributes": {flag: "Y"}})).unwrap().spellings("Order");
    assert_eq!(spellings("STREAM_RESULTS"), ["Order", "order"]);
    assert_eq!(spellings("FORCE_IDENTIFIERS_TO_LOWERCASE"), ["order", "Order"]);
    assert_eq!(spellings("QUOTE_ALL_FIELDS"), ["Order"]);
}
