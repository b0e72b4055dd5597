//! The work that has no peer here: other kinds of source at two sizes, and a project of many cards.

use std::time::Duration;

use scrim_tests::hop::{self, Project};
use scrim_tests::pipeline::{Pipeline, fields};
use scrim_tests::{Gateway, MariaDb, READER, scrim, succeed};

use crate::engines::{Engine, Runner, timed};
use crate::report;
use crate::stand::Address;

const SIZES: [u32; 2] = [100_000, 1_000_000];
const CARDS: usize = 2000;

/// The service for each kind of source has a card `r100000` and so on.
fn readings(mariadb: &MariaDb) -> Project {
    let project = Project::default();
    project.server("mariadb", "MARIADB", mariadb.port, "source", "");
    let sqlite = project.sqlite("sqlite", "");
    let columns = "id:Integer meter:Integer amount:Integer note";
    let pipelines = SIZES.map(|size| {
        let fill = |numbers: &str, note: &str| {
            format!(
                "CREATE TABLE r{size} (id integer PRIMARY KEY, meter integer, amount integer, note varchar(30));
                 INSERT INTO r{size} SELECT seq, seq % 1000, seq * 7 % 991, {note} FROM {numbers}"
            )
        };
        mariadb.run(&fill(&format!("seq_1_to_{size}"), "concat('reading ', seq)"));
        let counted =
            format!("(WITH s (seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM s LIMIT {size}) SELECT * FROM s)");
        sqlite.execute_batch(&fill(&counted, "'reading ' || seq")).unwrap();
        let lines: String = (1..=size).map(|n| format!("{n},{},{},reading {n}\n", n % 1000, n * 7 % 991)).collect();
        let settings = format!("filename={}; separator=,;", project.write(&format!("{size}.csv"), lines).display());
        Pipeline::from("CSVInput", &(settings + &fields(columns))).card(&project, &format!("r{size}"), columns)
    });
    project.service("pipeline", &pipelines);
    for source in ["mariadb", "sqlite"] {
        project.service(source, &SIZES.map(|size| hop::table(&format!("r{size}"), source, columns)));
    }
    project
}

pub fn other_sources(runner: &Runner) -> Gateway {
    let mariadb = MariaDb::start();
    let project = readings(&mariadb);
    let gateway = Gateway::start(&project);
    report::heading("Other sources", &["100,000 rows", "1,000,000 rows"]);
    for source in ["mariadb", "sqlite", "pipeline"] {
        let address = Address { port: gateway.port, database: source, user: READER };
        let at_each_size = |sql: &str| SIZES.map(|size| sql.replace('@', &format!("r{size}")));
        for (work, sql) in [
            ("one key", "SELECT * FROM @ WHERE id = 777"),
            ("grouped", "SELECT meter, count(*), sum(amount) FROM @ WHERE amount > 100 GROUP BY 1"),
            ("grouped by an expression", "SELECT length(note), avg(amount * 2) FROM @ GROUP BY 1"),
        ] {
            let measured = at_each_size(sql).map(|sql| runner.query(Engine::Server(address), &sql));
            report::row(&format!("{source}, {work}"), &measured);
        }
        let copied = at_each_size("COPY (TABLE @) TO STDOUT").map(|sql| runner.extract(address, &sql));
        report::row(&format!("{source}, COPY to psql"), &copied);
        let printed = at_each_size("TABLE @").map(|sql| {
            let mut command = scrim();
            command.args(["query", "--format", "csv", "--service", source, &sql, "--project"]).arg(project.home());
            runner.repeat(|| (timed(|| succeed(&mut command)).0, None))
        });
        report::row(&format!("{source}, `scrim query`"), &printed);
    }
    gateway
}

pub fn many_cards(runner: &Runner) -> Gateway {
    let server = &runner.stand.wrapper;
    let direct = Address::of(server, "cards");
    server.connect("postgres").lines("DROP DATABASE IF EXISTS cards");
    server.connect("postgres").lines("CREATE DATABASE cards");
    let columns: Vec<_> = (0..30).map(|number| format!("c{number}")).collect();
    let (project, mut client) = (Project::default(), server.connect("cards"));
    client.lines("CREATE SCHEMA many");
    let card = |number| {
        client.lines(&format!("CREATE TABLE many.t{number} ({} int, PRIMARY KEY (c0))", columns.join(" int, ")));
        hop::table(&format!("t{number}"), "db", &columns.join(" ").replacen("c0", "c0*", 1))
    };
    project.service("many", &(0..CARDS).map(card).collect::<Vec<_>>());
    client.lines("ANALYZE");
    project.server("db", "POSTGRESQL", server.port, "cards", "?currentSchema=many");

    let state = project.home().join("state");
    let start = || {
        let gateway = Gateway::start_with(&project, Some(&state), &[]);
        gateway.connect("many").lines("TABLE t7");
        gateway
    };
    report::heading("2,000 cards of 30 columns", &["Scrim", "Direct"]);
    report::row("Start to first answer", &[runner.repeat(|| (timed(start).0, None))]);
    let at_rest = |gateway: &Gateway| {
        std::thread::sleep(Duration::from_secs(12));
        gateway.memory() >> 20
    };
    let unused = at_rest(&Gateway::start_with(&project, Some(&state), &[]));
    let gateway = start();
    let used = at_rest(&gateway);
    let engines = [Address { port: gateway.port, database: "many", user: READER }, direct].map(Engine::Server);
    let listed =
        "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = 'many'";
    for (work, sql) in [("Every column", listed), ("One table's columns", &format!("{listed} AND table_name = 't7'"))] {
        report::row(work, &engines.map(|engine| runner.query(engine, sql)));
    }
    println!("\nScrim's resident memory when idle: {unused} MB before its first answer, and {used} MB after");
    gateway
}
