//! The whole state as JSON, which restores into a folder or a database, whichever it came from.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Connection, Row};

use crate::state::{commit, connect};
use crate::{Directory, Error, State, schema};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Backup {
    scrim_state_format: i64,
    tables: BTreeMap<String, Vec<Record>>,
}

type Record = BTreeMap<String, Field>;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Field {
    Number(i64),
    Text(String),
}

impl State {
    /// It holds the keys, and so is as secret as the state itself.
    pub async fn backup(&self) -> Result<String, Error> {
        let mut connection = self.pool.acquire().await?;
        // The write lock keeps all tables at one moment.
        let mut transaction = self.backend.begin_write(&mut connection).await?;
        let mut tables = BTreeMap::new();
        for table in schema::TABLES {
            let rows =
                sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch_all(&mut *transaction).await?;
            tables.insert(table.to_owned(), rows.iter().map(record).collect::<Result<_, _>>()?);
        }
        transaction.rollback().await?;
        serde_json::to_string_pretty(&Backup { scrim_state_format: schema::LATEST, tables })
            .map_err(|error| Error::Damaged(error.to_string()))
    }

    /// Only into a place with no state: gateways that serve one would go on with its old keys.
    pub async fn restore(location: impl AsRef<OsStr>, backup: &[u8]) -> Result<(), Error> {
        // The parser's own message can quote a key.
        let Backup { scrim_state_format, mut tables } = serde_json::from_slice(backup)
            .map_err(|error| not_a_backup(&format!("it cannot be read at line {}", error.line())))?;
        let version = schema::supported(scrim_state_format)?;
        if version < 1 || tables.get("scrim_key").is_none_or(Vec::is_empty) {
            return Err(not_a_backup("it has no format version or no keys"));
        }
        let (location, mut connection) = connect(location.as_ref(), true).await?;
        let mut transaction = location.backend.begin_write(&mut connection).await?;
        if schema::version(&mut transaction).await? > 0 {
            return Err(Error::Invalid("there is a state there already: restore into a new folder or database".into()));
        }
        schema::migrate(&mut transaction, 0, version).await?;
        for table in schema::TABLES {
            for record in tables.remove(table).unwrap_or_default() {
                insert(&mut transaction, table, record).await?;
            }
        }
        if !tables.is_empty() {
            return Err(not_a_backup("it has a table that the state lacks"));
        }
        schema::migrate(&mut transaction, version, schema::LATEST).await?;
        Directory::read(&mut transaction).await?;
        commit(transaction).await?;
        Ok(connection.close().await?)
    }
}

fn not_a_backup(reason: &str) -> Error {
    Error::Invalid(format!("the file is not a backup of a state: {reason}"))
}

fn record(row: &AnyRow) -> Result<Record, Error> {
    let field = |index| row.try_get(index).map(Field::Text).or_else(|_| row.try_get(index).map(Field::Number));
    row.columns().iter().enumerate().map(|(index, column)| Ok((column.name().to_owned(), field(index)?))).collect()
}

async fn insert(connection: &mut AnyConnection, table: &str, record: Record) -> Result<(), Error> {
    let names: Vec<_> = record.keys().map(String::as_str).collect();
    if !names.iter().all(|name| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')) {
        return Err(not_a_backup("it has a column that the state lacks"));
    }
    let places: Vec<_> = (1..=names.len()).map(|number| format!("${number}")).collect();
    let sql = format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), places.join(", "));
    let mut query = sqlx::query(AssertSqlSafe(sql));
    for field in record.into_values() {
        query = match field {
            Field::Number(number) => query.bind(number),
            Field::Text(text) => query.bind(text),
        };
    }
    Ok(query.execute(connection).await.map(drop)?)
}
