//! Runs the sqllogictest files in `tests/sql` on PostgreSQL, and on every placement with pushdown on and off.
//!
//! With `SCRIM_RECORD=1`, PostgreSQL first writes its results into the files.

use std::cell::RefCell;
use std::path::Path;

use scrim_tests::{Client, Failure, Stand};
use sqllogictest::{
    DB, DBOutput, DefaultColumnType, Runner, default_column_validator, default_normalizer, default_validator,
};

use crate::compare::{assert_none, is_ordered, lines};

struct Database(Client);

impl DB for Database {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        // A file pins an error by its SQLSTATE alone.
        let answer = self.0.ask(sql).map_err(|failure| Failure { message: String::new(), ..failure })?;
        if answer.columns.is_empty() && answer.rows.is_empty() {
            return Ok(DBOutput::StatementComplete(0));
        }
        let rows = lines(&Ok(answer), is_ordered(sql)).into_iter().map(|line| vec![line]).collect();
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Text], rows })
    }
}

fn runner(client: Client) -> Runner<Database, impl sqllogictest::MakeConnection<Conn = Database>> {
    let client = RefCell::new(Some(client));
    Runner::new(move || std::future::ready(client.take().map(Database).ok_or_else(Failure::default)))
}

#[test]
fn every_file_gives_postgresqls_answers() {
    let stand = Stand::shared();
    let files: Vec<_> = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("sql")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!files.is_empty());
    let mut differences = Vec::new();
    for file in files {
        if std::env::var_os("SCRIM_RECORD").is_some() {
            let mut recorder = runner(stand.reference());
            let record =
                recorder.update_test_file(&file, " ", default_validator, default_normalizer, default_column_validator);
            tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(record).unwrap();
        }
        let records = sqllogictest::parse_file(&file).unwrap();
        for (place, client) in std::iter::once(("PostgreSQL".to_owned(), stand.reference())).chain(stand.clients()) {
            let mut runner = runner(client);
            let failures = records.iter().filter_map(|record| runner.run(record.clone()).err());
            differences.extend(failures.map(|failure| format!("on {place}: {failure}")));
        }
    }
    assert_none(&differences);
}
