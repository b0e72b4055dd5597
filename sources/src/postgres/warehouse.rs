//! A connection that writes a vault's tables. It is only for commands that an operator runs.

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use pgwire::messages::copy::{CopyData, CopyDone};
use pgwire::messages::response::ErrorResponse;
use pgwire::messages::simplequery::Query;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Message};
use pgwire::tokio::client::PgWireClient;
use scrim_catalog::{Connection, Target};
use scrim_types::{Error, Result, bail};

use super::PostgresDriver;
use super::exchange::{field, state};
use crate::failure::{connection_lost, refused};
use crate::statement::fields;

/// The classes of error that speak of a statement's text or of tables, and never of a value.
const QUOTABLE_CLASSES: [&str; 4] = ["0A", "2B", "3F", "42"];

pub struct Warehouse {
    name: String,
    client: PgWireClient,
}

#[derive(Default)]
pub struct Outcome {
    /// As text, in which NULL is empty.
    pub rows: Vec<Vec<String>>,
    /// How many rows the last statement wrote.
    pub count: u64,
}

impl Warehouse {
    pub async fn open(connection: &Connection) -> Result<Self> {
        let name = connection.name.clone();
        let Target::Postgres(target) = &connection.target else {
            bail!(FEATURE_NOT_SUPPORTED, "a vault can be written only to PostgreSQL, which \"{name}\" is not");
        };
        let driver = PostgresDriver::new(&name, target.clone(), connection.connect_sql.clone());
        let mut warehouse = Self { client: driver.connect().await?.client, name };
        warehouse
            .run("SET default_transaction_read_only = off; SET default_transaction_isolation = 'read committed'")
            .await?;
        Ok(warehouse)
    }

    pub async fn run(&mut self, sql: &str) -> Result<Outcome> {
        self.exchange(sql, Bytes::new()).await
    }

    /// `sql` is a `COPY ... FROM STDIN`.
    pub async fn copy(&mut self, sql: &str, data: Vec<u8>) -> Result<Outcome> {
        self.exchange(sql, data.into()).await
    }

    async fn exchange(&mut self, sql: &str, data: Bytes) -> Result<Outcome> {
        self.send(Message::Query(Query::new(sql.to_owned()))).await?;
        let mut outcome = Ok(Outcome::default());
        loop {
            let reply = self.client.next().await.and_then(Result::ok).ok_or_else(|| connection_lost(&self.name))?;
            match (reply, &mut outcome) {
                (Reply::ReadyForQuery(_), _) => return outcome,
                (Reply::ErrorResponse(error), _) => outcome = Err(self.refusal(&error)),
                (Reply::CopyInResponse(_), _) => {
                    self.send(Message::CopyData(CopyData::new(data.clone()))).await?;
                    self.send(Message::CopyDone(CopyDone::new())).await?;
                }
                (Reply::DataRow(row), Ok(outcome)) => {
                    let text = |field: Option<&[u8]>| String::from_utf8_lossy(field.unwrap_or_default()).into_owned();
                    outcome.rows.push(fields(&row.data).map(text).collect());
                }
                (Reply::CommandComplete(done), Ok(outcome)) => {
                    outcome.count = done.tag.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
                }
                _ => {}
            }
        }
    }

    async fn send(&mut self, message: Message) -> Result<()> {
        self.client.send(message).await.map_err(|_| connection_lost(&self.name))
    }

    fn refusal(&self, error: &ErrorResponse) -> Error {
        let state = state(error);
        if QUOTABLE_CLASSES.contains(&&state.code()[..2]) {
            let detail = Some(field(error, b'D')).filter(|detail| !detail.is_empty());
            return detail.into_iter().fold(Error::new(state, field(error, b'M')), Error::with_detail);
        }
        // The context of a COPY is `COPY t, line 1, column c: "value"`.
        let context = field(error, b'W').split_once(": ").map_or("", |(place, _)| place);
        let column = context.split_once(", column ").map_or(field(error, b'c'), |(_, column)| column);
        let place = [("column", column), ("constraint", field(error, b'n'))].into_iter().find(|(_, it)| !it.is_empty());
        let refusal = refused(&self.name, state);
        place.map_or(refusal.clone(), |(noun, name)| {
            Error::new(state, format!("{noun} \"{name}\": {}", refusal.message))
        })
    }
}
