//! Times Scrim and its peers in turn, on the same servers. `docs/performance.md` has the method.
//!
//! Arguments name the sections to run. With `-` they are read from standard input, a line at a time, each with a new
//! gateway, so that a change can be timed without loading the data again.

mod engines;
mod report;
mod stand;
mod tpch;

use engines::{Engine, Measurement, Runner};
use scrim_tests::{Client, Gateway, READER};
use stand::{Address, Stand};

type Section = fn(&Benchmark);

const SECTIONS: [(&str, Section); 6] = [
    ("lookups", |it| it.lookups()),
    ("keys", |it| it.keys()),
    ("split", |it| it.split()),
    ("whole", |it| it.whole()),
    ("extracts", |it| it.extracts()),
    ("masks", |it| it.masks()),
];

fn main() {
    let setting = |name: &str, default: f64| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let stand = Stand::start(setting("SCRIM_BENCH_SCALE", 1.0));
    eprintln!("The project is in {}", stand.project.home().display());
    let run = |wanted: Vec<&str>| {
        let runner = Runner { stand: &stand, runs: setting("SCRIM_BENCH_RUNS", 3.0) as usize };
        for (_, section) in SECTIONS.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name)) {
            let benchmark = Benchmark { runner: &runner, gateway: Gateway::start(&stand.project) };
            section(&benchmark);
            println!("\nScrim's peak memory: {} MB", benchmark.gateway.peak_memory() >> 20);
        }
    };
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments == ["-"] {
        std::io::stdin().lines().for_each(|line| run(line.unwrap().split_whitespace().collect()));
    } else {
        run(arguments.iter().map(String::as_str).collect());
    }
}

struct Benchmark<'a> {
    runner: &'a Runner<'a>,
    gateway: Gateway,
}

impl Benchmark<'_> {
    fn scrim(&self, service: &'static str) -> Address {
        Address { port: self.gateway.port, database: service, user: READER }
    }

    fn direct(&self) -> Address {
        Address::of(&self.runner.stand.sources[0], "postgres")
    }

    fn wrappers(&self) -> [Address; 2] {
        ["local_estimates", "remote_estimates"].map(|database| Address::of(&self.runner.stand.wrapper, database))
    }

    fn lookups(&self) {
        report::heading("Key lookups, time for each", &["Scrim", "Direct", "PgBouncer", "postgres_fdw"]);
        let direct = self.direct();
        let keys = Client::connect(direct.port, direct.database, direct.user).lines("SELECT count(*) FROM customer");
        let (sql, keys) = ("SELECT * FROM customer WHERE c_custkey = :key", keys[0].parse().unwrap());
        let engines = [self.scrim("whole"), direct, self.runner.stand.pooler, self.wrappers()[0]];
        for clients in [1, 16] {
            for protocol in ["simple", "extended", "prepared"] {
                let measured = engines.map(|engine| self.runner.lookups(engine, sql, keys, protocol, clients));
                report::row(&format!("{protocol}, {clients} at once"), &measured, &[3]);
            }
        }
    }

    fn keys(&self) {
        let join = |last: u32| {
            let sql = format!(
                "SELECT o_orderpriority, count(*), sum(l_quantity), max(l_comment) FROM orders \
                 JOIN lineitem ON l_orderkey = o_orderkey WHERE o_custkey <= {last} GROUP BY 1"
            );
            (format!("The orders of {last} customers"), sql)
        };
        self.across_servers("Keys from one server, joined to lineitem on the other", [join(1), join(1000)].into_iter());
    }

    fn split(&self) {
        self.across_servers("TPC-H on two servers", tpch::queries());
    }

    fn across_servers(&self, title: &str, queries: impl Iterator<Item = (String, String)>) {
        report::heading(title, &["Scrim", "DuckDB", "postgres_fdw", "with remote estimates"]);
        let [local, remote] = self.wrappers().map(Engine::Server);
        self.compare(&[Engine::Server(self.scrim("split")), Engine::DuckDb { split: true }, local, remote], queries);
    }

    fn whole(&self) {
        report::heading("TPC-H on one server", &["Scrim", "DuckDB", "Direct"]);
        let [scrim, direct] = [self.scrim("whole"), self.direct()].map(Engine::Server);
        self.compare(&[scrim, Engine::DuckDb { split: false }, direct], tpch::queries());
    }

    /// Scrim must give PostgreSQL's rows. Where no PostgreSQL finishes in time, it must give as many as DuckDB.
    fn compare(&self, engines: &[Engine], queries: impl Iterator<Item = (String, String)>) {
        let sorted = |measurement: &Measurement| {
            measurement.answer.clone().map(|mut rows| {
                rows.sort();
                rows
            })
        };
        let compare = |(name, sql): (String, String)| {
            let measured: Vec<_> = engines.iter().map(|engine| self.runner.query(*engine, &sql)).collect();
            let expected = measured[2..].iter().find_map(sorted);
            match (sorted(&measured[0]), expected, &measured[1].answer) {
                (Some(given), Some(expected), _) => {
                    assert!(given == expected, "{name} gave other rows than PostgreSQL")
                }
                (Some(given), None, Some(peer)) => assert_eq!(given.len(), peer.len(), "the rows of {name}"),
                _ => {}
            }
            report::row(&name, &measured, &Vec::from_iter(1..engines.len()))
        };
        println!("\nGeometric mean: {:.2}", report::geometric_mean(&queries.map(compare).collect::<Vec<_>>()));
    }

    fn extracts(&self) {
        report::heading("COPY of lineitem to psql", &["Scrim", "Direct", "postgres_fdw"]);
        for format in ["text", "binary"] {
            let sql = format!("COPY (SELECT * FROM lineitem) TO STDOUT (FORMAT {format})");
            let engines = [self.scrim("whole"), self.direct(), self.wrappers()[0]];
            report::row(format, &engines.map(|engine| self.runner.extract(engine, &sql)), &[2]);
        }
    }

    fn masks(&self) {
        report::heading("Masking and JSON cards", &["Scrim", "PostgreSQL view", "Direct, on the raw table"]);
        let (scrim, direct) = (self.scrim("whole"), self.direct());
        let work = [
            ("COPY with four masked columns", "COPY (SELECT * FROM masked) TO STDOUT"),
            ("Grouped by a masked text", "SELECT o_clerk, count(*), sum(o_totalprice) FROM masked GROUP BY 1"),
            (
                "Grouped by a masked integer",
                "SELECT o_custkey, count(*) FROM masked GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
            ),
            ("COPY of flattened JSON", "COPY (SELECT * FROM flat) TO STDOUT"),
        ];
        for (name, sql) in work {
            let raw = sql.replace("masked", "orders").replace("flat", "event");
            let measured = [(scrim, sql), (direct, sql), (direct, &raw)];
            report::row(name, &measured.map(|(engine, sql)| self.runner.extract(engine, sql)), &[1]);
        }
        report::heading("Lookups through cards, time for each", &["Scrim", "Scrim, on the table card"]);
        let key = |card: &str| {
            let sql = format!("SELECT o_orderkey FROM {card} LIMIT 1");
            Client::connect(scrim.port, scrim.database, scrim.user).lines(&sql).remove(0)
        };
        let lookup = |card: &str| {
            let sql = format!("SELECT * FROM {card} WHERE o_orderkey = {}", key(card));
            self.runner.lookups(scrim, &sql, 1, "prepared", 1)
        };
        for (name, card) in [("A query card", "queried"), ("A masking card, by token", "masked")] {
            report::row(name, &[lookup(card), lookup("orders")], &[1]);
        }
    }
}
