//! The sources and the project. Every value follows from its row's number, so answers can be checked by arithmetic.

use std::sync::Arc;

use scrim_tests::hop::{self, Project};
use scrim_tests::{Gateway, MariaDb, Postgres, free_port};
use serde_json::json;

pub const ACCOUNTS: u64 = 20_000;
pub const PAYMENTS_EACH: u64 = 5;
pub const BULK_ROWS: u64 = 660_000;
pub const BULK_BYTES: u64 = 1024;
pub const POSTGRES_SETTINGS: &[&str] = &["log_statement=none"];

/// The sum of an account's payments.
pub fn cents(account: u64) -> u64 {
    (0..PAYMENTS_EACH).map(|round| (round * ACCOUNTS + account) * 7 % 997).sum()
}

pub struct Stand {
    /// Has the accounts, and is the source that is killed.
    pub postgres: Postgres,
    pub project: Project,
    /// The masked name of each account, as the first gateway gave it.
    pub tokens: Arc<[String]>,
    _mariadb: MariaDb,
}

impl Stand {
    pub fn start() -> Self {
        let (postgres, mariadb) = (Postgres::start_on(free_port(), POSTGRES_SETTINGS), MariaDb::start());
        postgres.connect("postgres").lines(&format!(
            "CREATE TABLE account AS SELECT n AS id, 'name-' || n AS name FROM generate_series(1, {ACCOUNTS}) n;
             ALTER TABLE account ADD PRIMARY KEY (id); ANALYZE account;
             CREATE VIEW bulk AS SELECT rpad(n::text, {BULK_BYTES}, repeat('x', {BULK_BYTES})) AS filler
             FROM (SELECT generate_series(1, {BULK_ROWS}) n) numbers"
        ));
        mariadb.run(&format!(
            "CREATE TABLE payment (id int PRIMARY KEY, account_id int NOT NULL, cents int NOT NULL, KEY (account_id));
             INSERT INTO payment SELECT seq, (seq - 1) % {ACCOUNTS} + 1, seq * 7 % 997 FROM seq_1_to_{};
             ANALYZE TABLE payment",
            ACCOUNTS * PAYMENTS_EACH
        ));
        let project = Project::default();
        project.server("pg", "POSTGRESQL", postgres.port, "postgres", "");
        project.server("my", "MARIADB", mariadb.port, "source", "");
        project.metadata("masking-pattern/token", &json!({"prefix": "t-", "storage": "MEMORY"}));
        publish(&project, 0);
        let mut stand = Self { postgres, project, tokens: Arc::default(), _mariadb: mariadb };
        stand.tokens = stand.gateway(&[]).connect("bank").lines("SELECT name FROM masked ORDER BY id").into();
        assert!(stand.tokens.iter().all(|token| token.starts_with("t-")));
        stand
    }

    /// All of them share one state.
    pub fn gateway(&self, options: &[&str]) -> Gateway {
        Gateway::start_with(&self.project, Some(&self.project.home().join("state")), options)
    }
}

/// Writes the model, whose card `edition` gives this number.
pub fn publish(project: &Project, edition: u64) {
    let cards = [
        hop::table("account", "pg", "id:Integer* name"),
        hop::table("bulk", "pg", "filler"),
        hop::table("payment", "my", "id:Integer* account_id cents"),
        hop::masking("masked", "TABLE:account", "id:Integer* name=token"),
        hop::free_sql("edition", &format!("SELECT {edition} AS n FROM payment WHERE id = 1")),
    ];
    project.service("bank", &cards);
}
