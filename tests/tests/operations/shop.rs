//! The project that most of these tests serve.

use scrim_tests::hop::{self, Project};
use scrim_tests::{Client, Failure, Gateway, PASSWORD};
use serde_json::json;

pub const ENDLESS_ROWS: &str = "SELECT * FROM generate_series(1, 1000000000000000)";
pub const ENDLESS_WORK: &str = "SELECT count(*) FROM generate_series(1, 1000000000000000)";

/// The services `shop` and `depot`, over SQLite.
pub fn shop() -> Project {
    let project = Project::default();
    project
        .sqlite("db", "CREATE TABLE t (n INTEGER, s TEXT); INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, 'three')");
    project.metadata("masking-pattern/token", &json!({"prefix": "t-", "storage": "MEMORY"}));
    let raw = hop::with(&hop::hidden(&hop::table("raw", "db", "n:Integer* s")), &hop::text("tableName", "t"));
    let masked = hop::masking("masked", "TABLE:raw", "n:Integer* s=token");
    project.service("shop", &[raw, masked, hop::table("t", "db", "n s")]);
    project.service("depot", &[hop::table("t", "db", "n")]);
    project
}

pub fn log_in(gateway: &Gateway, user: &str) -> Result<Client, Failure> {
    Client::try_connect(gateway.port, "scrim", user, PASSWORD)
}

pub fn bear(gateway: &Gateway, token: &str) -> Result<Client, Failure> {
    Client::try_connect(gateway.port, "scrim", "bearer", token)
}

/// The SQLSTATE of a login that must fail.
#[track_caller]
pub fn refusal(login: Result<Client, Failure>) -> String {
    login.err().expect("a refused login").code
}

/// Returns once a statement of another connection is running.
pub fn await_running(gateway: &Gateway, sql: &str) {
    let (mut admin, query) =
        (gateway.connect_as_admin("scrim"), "SELECT query FROM pg_stat_activity WHERE state = 'active'");
    scrim_tests::eventually(|| admin.lines(query).iter().any(|running| running == sql));
}
