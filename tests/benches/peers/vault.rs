//! The Data Vault: histories beside window SQL, and loads beside a plain `COPY`. Both make their own server and data.

use scrim_tests::hop::{self, Project};
use scrim_tests::vault::{hub, mappings, satellite, scd2, settings};
use scrim_tests::{Client, Gateway, Postgres, READER, free_port, succeed};

use crate::engines::{Engine, Runner, timed};
use crate::report;
use crate::stand::{Address, SETTINGS};

/// At scale 1. Each satellite gets a row for each, and then one for every other in each later load.
const PEOPLE: f64 = 400_000.0;
const LATER_LOADS: u32 = 3;
const TABLES: [&str; 3] = ["hub_person", "sat_contact", "sat_account"];

/// The same rows as Scrim's, from the index's order and with one grouping.
const ONE_SATELLITE: &str = "
    WITH marked AS (
        SELECT *, lead(load_date) OVER w AS next,
            (name, email, city) IS DISTINCT FROM (lag(name) OVER w, lag(email) OVER w, lag(city) OVER w) AS is_new
        FROM sat_contact WINDOW w AS (PARTITION BY person_hk ORDER BY load_date)
    ), runs AS (
        SELECT *, count(*) FILTER (WHERE is_new) OVER (PARTITION BY person_hk ORDER BY load_date) AS run FROM marked
    )
    SELECT person_hk, min(name), min(email), min(city), string_agg(DISTINCT record_source, ', '), max(load_date),
        CASE WHEN run = 1 THEN '1900-01-01' ELSE min(load_date) END, max(coalesce(next, '9999-12-31 23:59:59'))
    FROM runs GROUP BY person_hk, run";

/// Enough where every row is a change, as it is here. It merges no versions.
const ONE_WINDOW: &str = "
    SELECT person_hk, name, email, city, record_source, load_date,
        CASE WHEN row_number() OVER w = 1 THEN '1900-01-01' ELSE load_date END,
        coalesce(lead(load_date) OVER w, '9999-12-31 23:59:59')
    FROM sat_contact WINDOW w AS (PARTITION BY person_hk ORDER BY load_date)";

/// Each instant points to each satellite's row in force.
const TWO_SATELLITES: &str = "
    WITH instants AS (
        SELECT person_hk, load_date, concat_ws(', ', CASE WHEN a.tier IS NOT NULL THEN 'sat_account' END,
                CASE WHEN c.city IS NOT NULL THEN 'sat_contact' END) AS sources,
            max(c.load_date) OVER w AS contact, max(a.load_date) OVER w AS account, lead(load_date) OVER w AS next
        FROM sat_contact c FULL JOIN sat_account a USING (person_hk, load_date)
        WINDOW w AS (PARTITION BY person_hk ORDER BY load_date)
    ), marked AS (
        SELECT i.*, email, city, tier, balance, (email, city, tier, balance) IS DISTINCT FROM
            (lag(email) OVER w, lag(city) OVER w, lag(tier) OVER w, lag(balance) OVER w) AS is_new
        FROM instants i LEFT JOIN sat_contact c ON (c.person_hk, c.load_date) = (i.person_hk, contact)
            LEFT JOIN sat_account a ON (a.person_hk, a.load_date) = (i.person_hk, account)
        WINDOW w AS (PARTITION BY i.person_hk ORDER BY i.load_date)
    ), runs AS (
        SELECT *, count(*) FILTER (WHERE is_new) OVER (PARTITION BY person_hk ORDER BY load_date) AS run FROM marked
    )
    SELECT person_hk, min(email), min(city), min(tier), min(balance), string_agg(DISTINCT sources, ', '),
        max(load_date),
        CASE WHEN run = 1 THEN '1900-01-01' ELSE min(load_date) END, max(coalesce(next, '9999-12-31 23:59:59'))
    FROM runs GROUP BY person_hk, run";

struct Vault {
    postgres: Postgres,
    project: Project,
    client: Client,
    people: u64,
}

impl Vault {
    fn new() -> Self {
        let (postgres, project) = (Postgres::start_on(free_port(), &SETTINGS), Project::default());
        let (mut client, people) = (postgres.connect("postgres"), (PEOPLE * crate::scale()) as u64);
        client.lines(&format!(
            "CREATE TABLE person AS SELECT n AS id, 'Person ' || n AS name, 'p' || n || '@example.com' AS email,
                 'City ' || n % 500 AS city, 'tier ' || n % 5 AS tier, n % 9973 AS balance
                     FROM generate_series(1, {people}) n"
        ));
        client.lines("VACUUM (FREEZE, ANALYZE) person");
        project.server("db", "POSTGRESQL", postgres.port, "postgres", "");
        project.service("source", &[hop::table("person", "db", "id:Integer* name email city tier balance:Integer")]);
        let own = "hub=hub_person recordSource=person";
        let raw = [
            hub("person", "person", "id:Integer"),
            satellite("sat_contact", own, "name email city"),
            satellite("sat_account", own, "tier balance:Integer"),
        ];
        project.data_vault("v", "targetDatabase=db", &raw);
        let both = mappings(&[
            "sat_contact email email",
            "sat_contact city city",
            "sat_account tier tier",
            "sat_account balance balance",
        ]);
        let tables = [
            scd2("one", "sat_contact", ""),
            scd2("two", "sat_contact sat_account", &both),
            scd2("keyed", "sat_contact sat_account", &(both + &settings("includeHubBusinessKeys=Y"))),
        ];
        project.business_vault("v", "", &tables);
        project.write("scrim.toml", "[vaults.v]\nmodel = 'v.hbv'\ndefault_row_limit = 0\nmax_row_limit = 0");
        Self { postgres, project, client, people }
    }

    fn load(&self, month: u32) -> f64 {
        let date = format!("2024-{month:02}-01");
        timed(|| self.project.run(&["vault", "load", "--model", "v.hdv", "--load-date", &date]).unwrap()).0
    }

    fn change(&mut self, round: u32) {
        self.client.lines(&format!(
            "UPDATE person SET city = CASE WHEN id % 2 = 0 THEN 'City ' || (id + {round}) % 500 ELSE city END,
                 balance = CASE WHEN id / 2 % 2 = 0 THEN balance + 1 ELSE balance END"
        ));
        self.client.lines("VACUUM FULL person");
    }

    fn serve(&self) -> Gateway {
        let gateway = Gateway::start(&self.project);
        gateway.manage("user change reader --grant v");
        gateway
    }
}

pub fn histories(runner: &Runner) -> Gateway {
    let mut vault = Vault::new();
    vault.load(1);
    for round in 1..=LATER_LOADS {
        vault.change(round);
        vault.load(1 + round);
    }
    vault.client.lines("VACUUM (FREEZE, ANALYZE)");
    let gateway = vault.serve();
    let (scrim, direct) =
        (Address { port: gateway.port, database: "v", user: READER }, Address::of(&vault.postgres, "postgres"));
    let rows = vault.client.lines("SELECT count(*) FROM sat_contact").remove(0);
    report::heading(
        &format!("COPY of an SCD2 table, from satellites of {rows} rows"),
        &["Scrim", "Window SQL, direct"],
    );
    for (name, table, sql) in [
        ("One satellite", "one", ONE_SATELLITE),
        ("One satellite, beside SQL that merges nothing", "one", ONE_WINDOW),
        ("Two satellites", "two", TWO_SATELLITES),
    ] {
        let work = [(scrim, format!("TABLE {table}")), (direct, sql.to_owned())];
        let samples = work.each_ref().map(|(address, sql)| {
            let sample = format!(
                "SELECT * FROM ({sql}) q WHERE person_hk IN (md5('1'), md5('2'), md5('3'), md5('4'))
                 ORDER BY 1, 2, 3, 4, 5"
            );
            Client::connect(address.port, address.database, address.user).lines(&sample)
        });
        assert_eq!(samples[0], samples[1], "{name}");
        report::row(name, &work.map(|(address, sql)| runner.extract(address, &format!("COPY ({sql}) TO STDOUT"))));
    }
    report::heading("One person's history from two satellites, time for each", &["Scrim"]);
    for (name, sql) in [
        ("By hash key", "SELECT * FROM two WHERE person_hk = md5(CAST(:key AS text))"),
        ("By business key", "SELECT * FROM keyed WHERE id = :key"),
        ("Joined to the hub", "SELECT * FROM hub_person JOIN two USING (person_hk) WHERE id = :key"),
    ] {
        assert!(
            runner.query(Engine::Server(scrim), &sql.replace(":key", "4")).answer.is_some_and(|rows| rows.len() == 4)
        );
        report::row(name, &[runner.lookups(scrim, sql, vault.people, "prepared", 1)]);
    }
    gateway
}

/// The files hold the finished rows, so `COPY` neither reads a source, nor hashes, nor looks for changes.
pub fn loads(runner: &Runner) -> Gateway {
    let mut vault = Vault::new();
    let (direct, all) = (Address::of(&vault.postgres, "postgres"), TABLES.join(", "));
    let first = runner.repeat(|| {
        vault.client.lines(&format!("DROP TABLE IF EXISTS {all}; CHECKPOINT"));
        (vault.load(1), None)
    });
    let home = vault.project.home().to_owned();
    let psql = |command: &dyn Fn(&str) -> String| {
        succeed(
            direct.psql().current_dir(&home).args(TABLES.iter().flat_map(|table| ["-c".to_owned(), command(table)])),
        )
    };
    psql(&|table| format!("\\copy {table} TO {table}.txt"));
    let copies = ["INCLUDING ALL", ""].map(|indexes| {
        runner.repeat(|| {
            psql(&|table| {
                format!(
                    "DROP TABLE IF EXISTS plain_{table};
                CREATE TABLE plain_{table} (LIKE {table} {indexes}); CHECKPOINT"
                )
            });
            (timed(|| psql(&|table| format!("\\copy plain_{table} FROM {table}.txt"))).0, None)
        })
    });
    let title = format!("Loading {} source rows into a hub and two satellites", vault.people);
    report::heading(&title, &["Scrim", "COPY into the same tables", "COPY without indexes"]);
    let unchanged = runner.repeat(|| (vault.load(2), None));
    vault.change(1);
    let changed = runner.repeat(|| {
        psql(&|table| format!("DELETE FROM {table} WHERE load_date > '2024-01-01'"));
        vault.client.lines("VACUUM ANALYZE");
        (vault.load(2), None)
    });
    for (name, measured) in
        [("The first load", first), ("Again, unchanged", unchanged), ("Half of each satellite changed", changed)]
    {
        report::row(name, &[measured, copies[0].clone(), copies[1].clone()]);
    }
    vault.serve()
}
