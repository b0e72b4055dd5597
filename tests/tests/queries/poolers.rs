//! Sources and states behind PgBouncer, and MySQL behind a balancer.

use std::net::{TcpListener, TcpStream};
use std::sync::LazyLock;
use std::thread;

use scrim_tests::hop::{self, Project};
use scrim_tests::vault::{hub, satellite, scd2};
use scrim_tests::{Client, Gateway, LOGIN, MariaDb, PASSWORD, PgBouncer, Postgres, Stand, eventually, manage};
use serde_json::json;

static POSTGRES: LazyLock<Postgres> = LazyLock::new(|| {
    let postgres = Postgres::start();
    postgres.connect("postgres").lines("CREATE ROLE limited");
    postgres
});

const ROWS: &str = "
    CREATE TABLE cust AS SELECT i AS id, 'n' || i AS name, 'c' || i AS city FROM generate_series(1, 10) i;
    ALTER TABLE cust ENABLE ROW LEVEL SECURITY; GRANT SELECT ON cust TO limited;
    CREATE POLICY few ON cust USING (id <= coalesce(nullif(current_setting('app.most', true), '')::int, 2));
    CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(600)";

/// What another program finds on a backend that nobody has touched.
const LEFT_BEHIND: &str = "
    SELECT name FROM pg_settings WHERE source = 'session'
        AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone', 'standard_conforming_strings')
    UNION ALL SELECT name FROM pg_prepared_statements
    UNION ALL SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT current_user WHERE current_user <> session_user
    UNION ALL SELECT 'app.most' WHERE current_setting('app.most', true) <> ''";

struct Pooled {
    project: Project,
    pooler: PgBouncer,
    database: &'static str,
}

impl Pooled {
    /// The connection `db` leads through a pooler with two backends.
    fn start(database: &'static str, mode: &str, options: &str, connect_sql: &str) -> Self {
        POSTGRES.connect("postgres").lines(&format!("CREATE DATABASE {database}"));
        POSTGRES.connect(database).lines(ROWS);
        let (project, pooler) = (Project::default(), PgBouncer::start(&POSTGRES, mode, 2));
        let url = format!("jdbc:postgresql://127.0.0.1:{}/{database}{options}", pooler.port);
        let fields = json!({"manualUrl": url, "username": LOGIN, "password": PASSWORD, "attributes": {"SQL_CONNECT": connect_sql}});
        project.metadata("rdbms/db", &json!({"rdbms": {"POSTGRESQL": fields}}));
        project.service("s", &[hop::table("cust", "db", "id name city"), hop::table("slow", "db", "id")]);
        Self { project, pooler, database }
    }

    /// Another program, which keeps one backend until it is dropped or commits.
    fn hold(&self) -> Client {
        let mut other = Client::connect(self.pooler.port, self.database, LOGIN);
        other.lines("BEGIN");
        other
    }

    #[track_caller]
    fn assert_untouched(&self) {
        for mut other in [self.hold(), self.hold()] {
            assert_eq!(other.lines(LEFT_BEHIND), [""; 0]);
            other.lines("UPDATE cust SET id = id WHERE false; COMMIT");
        }
    }
}

#[test]
fn two_gateways_get_their_own_answers_under_their_own_role_on_any_backend() {
    let pooled = Pooled::start("answers", "transaction", "?options=-c%20role%3Dlimited", "");
    let gateways = [Gateway::start(&pooled.project), Gateway::start(&pooled.project)];
    let mut held = pooled.hold();
    for _ in 0..3 {
        for (gateway, (column, expected)) in gateways.iter().zip([("name", "n2"), ("city", "c2")]) {
            let mut client = gateway.connect("s");
            for _ in 0..3 {
                assert_eq!(client.lines(&format!("SELECT {column} FROM cust WHERE id = 2")), [expected]);
            }
            assert_eq!(client.lines("SELECT count(*) FROM cust"), ["2"]);
            assert_eq!(client.failure("SELECT 1 / (id - 1) FROM cust").code, "22012");
            // The gateways get the other backend, on which a careless program has left its settings.
            let next = pooled.hold();
            held.lines("SET IntervalStyle = iso_8601; COMMIT");
            held = next;
            assert_eq!(client.lines("SELECT id * interval '1 day' FROM cust WHERE id = 2"), ["2 days"]);
            pooled.hold().lines("RESET IntervalStyle; COMMIT");
        }
    }
    held.lines("COMMIT");
    pooled.assert_untouched();
}

#[test]
fn connect_time_settings_hold_in_each_transaction_and_other_sql_is_refused() {
    let sql = "SET ROLE limited; SELECT set_config('app.most', (1 + 2)::text, false) -- three";
    let pooled = Pooled::start("connect_sql", "transaction", "", sql);
    let gateway = Gateway::start(&pooled.project);
    assert_eq!(gateway.connect("s").lines("SELECT count(*) FROM cust"), ["3"]);
    pooled.assert_untouched();

    let pooled = Pooled::start("other_sql", "transaction", "", "CREATE TEMP TABLE cust (id int)");
    let failure = Gateway::start(&pooled.project).connect("s").failure("TABLE cust");
    assert!(failure.code == "08001" && failure.message.contains("behind a pooler"), "{failure}");
}

#[test]
fn a_cancel_stops_our_statement_and_no_other() {
    let pooled = Pooled::start("cancel", "transaction", "", "");
    let (gateway, mut other) = (Gateway::start(&pooled.project), pooled.hold());
    other.begin("SELECT pg_sleep(2)").unwrap();
    let mut client = gateway.connect("s");
    client.lines("SET statement_timeout = 1000");
    assert_eq!(client.failure("TABLE slow").code, "57014");
    assert!(other.until_ready().unwrap().iter().all(|(kind, _)| *kind != b'E'));
    let running = "SELECT count(*) FROM pg_stat_activity WHERE datname = 'cancel' AND wait_event = 'PgSleep'";
    eventually(|| POSTGRES.connect("postgres").lines(running) == ["0"]);
}

#[test]
fn a_connection_that_the_pooler_closed_while_it_was_idle_is_replaced() {
    let pooled = Pooled::start("idle", "transaction", "", "");
    let gateway = Gateway::start(&pooled.project);
    let (mut client, mut console) = (gateway.connect("s"), Client::connect(pooled.pooler.port, "pgbouncer", LOGIN));
    assert_eq!(client.lines("SELECT count(*) FROM cust"), ["10"]);
    console.lines("SET client_idle_timeout = 1");
    eventually(|| console.lines("SHOW CLIENTS").len() == 1);
    assert_eq!(client.lines("SELECT count(*) FROM cust"), ["10"]);
}

#[test]
fn a_large_scan_is_whole_on_a_single_backend() {
    let pooled = Pooled::start("scan", "transaction", "", "");
    POSTGRES.connect("scan").lines("CREATE TABLE big AS SELECT generate_series(1, 600000) AS id; ANALYZE big");
    pooled.project.service("s", &[hop::table("big", "db", "id")]);
    let (gateway, _held) = (Gateway::start(&pooled.project), pooled.hold());
    let mut client = gateway.connect("s");
    client.lines("SET scrim.pushdown = off; SET statement_timeout = '60s'");
    assert_eq!(client.lines("SELECT count(*), sum(id) FROM big"), ["600000|180000300000"]);
}

fn with_mapping_table(pooled: &Pooled) {
    pooled
        .project
        .metadata("masking-pattern/stored", &json!({"storage": "DATABASE", "connection": "db", "tableName": "map"}));
    let cards = [hop::table("cust", "db", "id name city"), hop::masking("masked", "TABLE:cust", "id name=stored")];
    pooled.project.service("s", &cards);
}

#[test]
fn mapping_tables_and_vaults_are_written_and_leave_nothing_behind() {
    let pooled = Pooled::start("writes", "transaction", "?currentSchema=own,public", "");
    let mut database = POSTGRES.connect("writes");
    database.lines("CREATE SCHEMA own");
    with_mapping_table(&pooled);
    let project = &pooled.project;
    let gateway = Gateway::start(project);
    assert_eq!(gateway.connect("s").lines("SELECT count(DISTINCT name) FROM masked"), ["10"]);
    assert_eq!(database.lines("SELECT count(*) FROM own.map"), ["10"]);

    let raw = [hub("cust", "cust", "id"), satellite("sat_city", "hub=hub_cust recordSource=cust", "city")];
    project.data_vault("v", "targetDatabase=db", &raw);
    project.business_vault("v", "", &[scd2("history", "sat_city", "")]);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| project.run(&["vault", "load", "--model", "v.hdv"]).unwrap());
        }
    });
    for flags in [&[][..], &[], &["--dry-run"]] {
        project.run(&[&["vault", "build", "--model", "v.hbv"], flags].concat()).unwrap();
    }
    assert_eq!(database.lines("SELECT count(*), (SELECT count(*) FROM own.history) FROM own.sat_city"), ["10|10"]);
    pooled.assert_untouched();
}

#[test]
fn statement_mode_is_read_rightly_and_refuses_to_write() {
    let pooled = Pooled::start("statements", "statement", "?options=-c%20role%3Dlimited", "SET app.most = 4");
    with_mapping_table(&pooled);
    let gateway = Gateway::start(&pooled.project);
    assert_eq!(gateway.connect("s").lines("SELECT count(*) FROM cust"), ["4"]);
    assert_eq!(gateway.connect("s").failure("TABLE masked").code, "0A000");
    pooled.project.data_vault("v", "targetDatabase=db", &[hub("cust", "cust", "id")]);
    let refusal = pooled.project.run(&["vault", "load", "--model", "v.hdv"]).unwrap_err();
    assert!(refusal.contains("pooler in statement mode"), "{refusal}");
}

#[test]
fn gateways_share_a_state_behind_a_pooler() {
    let pooled = Pooled::start("state", "transaction", "", "");
    let state = format!("postgres://{LOGIN}:{PASSWORD}@127.0.0.1:{}/state", pooled.pooler.port);
    manage(&state, "user add reader --password-stdin --grant s --workspace work").unwrap();
    let gateways = [(); 2].map(|()| Gateway::serve(pooled.project.home(), &state, &[]));
    gateways[0].connect("s").lines("CREATE SCHEMA work");
    for (round, gateway) in gateways.iter().cycle().take(6).enumerate() {
        let mut held = pooled.hold();
        let mut client = gateway.connect("s");
        client.lines(&format!("CREATE VIEW work.v{round} AS SELECT 1"));
        assert_eq!(client.lines("SELECT count(*) FROM pg_views WHERE schemaname = 'work'"), [(round + 1).to_string()]);
        held.lines("COMMIT");
    }
    drop(gateways);
    pooled.assert_untouched();
}

#[test]
fn a_pooler_is_a_second_name_for_its_database() {
    let Pooled { project, pooler: _pooler, .. } = Pooled::start("renamed", "transaction", "", "");
    project.server("direct", "POSTGRESQL", POSTGRES.port, "renamed", "");
    project.service("other", &[hop::table("cust", "direct", "id")]);
    project.write("scrim.toml", "filters = [{ service = 'other', card = 'cust', everyone = 'id = 1' }]");
    assert_eq!(Gateway::start(&project).connect("s").failure("TABLE cust").code, "55000");
}

/// Gives the first connection to `first`, the next two to `second`, and the rest to `first` again.
fn balance(first: u16, second: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for (number, client) in listener.incoming().flatten().enumerate() {
            let server =
                TcpStream::connect(("127.0.0.1", if matches!(number, 1 | 2) { second } else { first })).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(std::net::Shutdown::Write)));
            }
        }
    });
    port
}

#[test]
fn a_kill_reaches_the_server_that_runs_the_statement_and_no_other() {
    let (first, second, project) = (&Stand::shared().mariadb, MariaDb::start(), Project::default());
    first.run("CREATE VIEW balanced AS SELECT BENCHMARK(99999999999, MD5('x')) AS id");
    project.server("db", "MARIADB", balance(first.port, second.port), "source", "");
    project.service("s", &[hop::table("balanced", "db", "id")]);
    second.run("SET GLOBAL log_output = 'TABLE', general_log = 1");
    let gateway = Gateway::start(&project);
    let mut client = gateway.connect("s");
    client.lines("SET statement_timeout = 2000");
    assert_eq!(client.failure("TABLE balanced").code, "57014");
    let kills =
        |pattern| second.run(&format!("SELECT count(*) FROM mysql.general_log WHERE argument RLIKE '^KILL {pattern}'"));
    eventually(|| kills("").trim() != "0");
    assert_eq!(kills("[0-9]").trim(), "0");
    let running =
        "SELECT count(*) FROM information_schema.processlist WHERE info LIKE '%`balanced`%' AND id <> CONNECTION_ID()";
    eventually(|| first.run(running).trim() == "0");
}
