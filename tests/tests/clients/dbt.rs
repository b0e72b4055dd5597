//! Real dbt-postgres builds the example project on the demo.

use std::path::Path;
use std::process::Command;

use scrim_tests::{Client, Home, free_port, scrim, succeed};

use crate::programs::installed;

#[test]
fn dbt_builds_the_example_and_builds_it_again() {
    let port = free_port();
    let demo = Home::new(false).start("TERM", scrim().args(["demo", "--listen", &format!("127.0.0.1:{port}")]));
    let password = || Some(demo.log().split_once("postgresql://demo:")?.1.split_once('@')?.0.to_owned());
    demo.wait_until(|| password().is_some());
    let (password, example) = (password().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/dbt"));
    let mut client = Client::try_connect(port, "retail", "demo", &password).unwrap();
    for _ in 0..2 {
        let mut dbt = Command::new(installed("dbt").join("bin/dbt"));
        dbt.arg("build").current_dir(&example).env("PGPORT", port.to_string()).env("PGPASSWORD", &password);
        succeed(dbt.env("DBT_TARGET_PATH", demo.home.join("target")).env("DBT_LOG_PATH", demo.home.join("logs")));
        for (built, expected) in [
            ("SELECT sum(orders)::bigint FROM analytics_marts.orders_by_city", "SELECT count(*) FROM orders"),
            ("TABLE analytics.daily_orders ORDER BY 1", "SELECT ordered, count(*) FROM orders GROUP BY 1 ORDER BY 1"),
            ("SELECT count(*) FROM analytics.order_history", "SELECT count(*) FROM orders"),
            ("SELECT count(*) FROM analytics_marts.category_revenue", "SELECT count(DISTINCT category) FROM sale"),
            ("SELECT bool_and(customer LIKE 'Customer %') FROM analytics.customer_orders", "SELECT true"),
        ] {
            assert_eq!(client.lines(built), client.lines(expected), "{built}");
        }
    }
}
