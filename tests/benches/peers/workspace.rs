//! Workspace tables, beside PostgreSQL's own that postgres_fdw fills.

use scrim_tests::{Client, Gateway, READER};

use crate::engines::{Engine, Runner, timed};
use crate::report;
use crate::stand::Address;

/// About a million rows, at any scale that has as many.
const SOURCE_ROWS: &str = "SELECT * FROM lineitem WHERE l_orderkey <= 1000000";

/// What dbt's `delete+insert` strategy sends for a thousand orders.
const INCREMENT: &str = "
    BEGIN;
    CREATE TEMP TABLE latest ON COMMIT DROP AS SELECT * FROM lineitem WHERE l_orderkey BETWEEN 500000 AND 504000;
    DELETE FROM work.lines WHERE l_orderkey IN (SELECT l_orderkey FROM latest);
    INSERT INTO work.lines SELECT * FROM latest;
    COMMIT";

pub fn tables(runner: &Runner) -> Gateway {
    runner.stand.warm();
    let gateway = Gateway::start(&runner.stand.project);
    gateway.manage("user change reader --workspace work");
    let scrim = Address { port: gateway.port, database: "split", user: READER };
    let engines = [scrim, Address::of(&runner.stand.wrapper, "local_estimates")];
    let mut clients = engines.map(|address| Client::connect(address.port, address.database, address.user));
    report::heading("Workspace tables", &["Scrim", "PostgreSQL with postgres_fdw"]);

    let create = |client: &mut Client| {
        runner.repeat(|| {
            client.lines("DROP SCHEMA IF EXISTS work CASCADE; CREATE SCHEMA work");
            (timed(|| client.lines(&format!("CREATE TABLE work.lines AS {SOURCE_ROWS}"))).0, None)
        })
    };
    report::row("CREATE TABLE AS", &clients.each_mut().map(create));
    clients[1].lines("VACUUM (FREEZE, ANALYZE) work.lines");

    let totals = "SELECT l_returnflag, l_linestatus, count(*), sum(l_quantity), sum(l_extendedprice) FROM work.lines \
                  GROUP BY 1, 2 ORDER BY 1, 2";
    let measured = engines.map(|engine| runner.query(Engine::Server(engine), totals));
    assert_eq!(measured[0].answer, measured[1].answer);
    report::row("An aggregate over it", &measured);
    report::row("An incremental run", &engines.map(|engine| runner.query(Engine::Server(engine), INCREMENT)));
    assert_eq!(Some(clients[0].lines(totals)), measured[1].answer);
    clients[1].lines("DROP SCHEMA work CASCADE");
    gateway
}
