//! TPC-H's rows and queries, from the `tpchgen` crate.

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use tpchgen::generators as tables;

pub const SCHEMA: &str = include_str!("schema.sql");

/// The specification's validation parameters. That of Q11 is for scale factor 1.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
];

/// Each as one line of PostgreSQL's SQL, with Q15's view as a `WITH` query.
pub fn queries() -> impl Iterator<Item = (String, String)> {
    (1..).zip(PARAMETERS).map(|(number, parameters)| {
        let template = tpchgen::q_and_a::queries::query(number).unwrap().replace(" day (3)", " day");
        let mut sql = match template.replace(":s", "").split(';').collect::<Vec<_>>()[..] {
            [view, select, _, _] => {
                format!("{}) {select}", view.replace("create view", "with").replace(") as", ") as ("))
            }
            _ => template.replace(';', ""),
        };
        for (position, value) in parameters.split('|').enumerate().collect::<Vec<_>>().into_iter().rev() {
            sql = sql.replace(&format!(":{}", position + 1), value);
        }
        (format!("Q{number}"), sql.split_whitespace().collect::<Vec<_>>().join(" "))
    })
}

pub fn load(psql: Command, table: &str, scale: f64) {
    match table {
        "region" => copy(psql, table, tables::RegionGenerator::new(scale, 1, 1).iter()),
        "nation" => copy(psql, table, tables::NationGenerator::new(scale, 1, 1).iter()),
        "customer" => copy(psql, table, tables::CustomerGenerator::new(scale, 1, 1).iter()),
        "orders" => copy(psql, table, tables::OrderGenerator::new(scale, 1, 1).iter()),
        "supplier" => copy(psql, table, tables::SupplierGenerator::new(scale, 1, 1).iter()),
        "part" => copy(psql, table, tables::PartGenerator::new(scale, 1, 1).iter()),
        "partsupp" => copy(psql, table, tables::PartSuppGenerator::new(scale, 1, 1).iter()),
        _ => copy(psql, table, tables::LineItemGenerator::new(scale, 1, 1).iter()),
    }
}

fn copy(mut psql: Command, table: &str, rows: impl Iterator<Item = impl Display>) {
    psql.args(["-c", &format!("COPY {table} FROM STDIN (DELIMITER '|')")]).stdin(Stdio::piped());
    let mut child = psql.spawn().unwrap();
    let mut input = BufWriter::new(child.stdin.take().unwrap());
    rows.for_each(|row| writeln!(input, "{}", row.to_string().trim_end_matches('|')).unwrap());
    drop(input);
    assert!(child.wait().unwrap().success(), "could not load {table}");
}
