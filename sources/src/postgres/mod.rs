//! PostgreSQL sources, through pgwire's client. Rows are either decoded from the binary format straight into
//! Arrow, or relayed to the client as they are.

mod connect;
mod describe;
mod dialect;
mod exchange;

use std::sync::Arc;

use async_trait::async_trait;
use connect::{Connection, PostgresWriter, Settings};
use exchange::Exchange;
use futures::{StreamExt, stream};
use scrim_types::{Batch, Builder, Error, Result, Value};
use tokio::runtime::Handle;

use crate::pool::Pool;
use crate::source::{Driver, Survey, Writer};
use crate::statement::{BATCH_BYTES, BATCH_ROWS, Batches, Format, Request, RowChunk, RowChunks, fields};
use crate::table::{Layout, TableName};

const CHUNK_BYTES: usize = 64 << 10;

pub struct PostgresDriver {
    name: String,
    settings: Arc<Settings>,
    pool: Pool<Connection>,
    /// Sockets belong to the runtime that opens them, which must be the one that is never busy computing.
    io: Handle,
}

enum Stage {
    Waiting(Arc<PostgresDriver>, Vec<Value>, Vec<Format>),
    Running(Box<Exchange>),
}

impl Stage {
    async fn exchange(self, request: &Arc<Request>) -> Result<Box<Exchange>> {
        match self {
            Self::Waiting(driver, arguments, formats) => {
                Exchange::start(driver, request.clone(), &arguments, &formats).await.map(Box::new)
            }
            Self::Running(exchange) => Ok(exchange),
        }
    }
}

#[async_trait]
impl Driver for PostgresDriver {
    async fn describe(self: Arc<Self>, wanted: &[TableName]) -> Result<Survey> {
        describe::describe(self, wanted).await
    }

    async fn describe_query(self: Arc<Self>, query: &str) -> Result<Layout> {
        describe::describe_query(self, query).await
    }

    async fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        let mut writer = PostgresWriter { name: self.name.clone(), client: self.connect().await?.client };
        writer
            .run("SET default_transaction_read_only = off; SET default_transaction_isolation = 'read committed'")
            .await?;
        Ok(Box::new(writer))
    }

    fn query(self: Arc<Self>, request: Arc<Request>, arguments: Vec<Value>) -> Batches {
        let next = |(stage, request): (Stage, Arc<Request>)| async move {
            let mut exchange = stage.exchange(&request).await?;
            let mut builders: Vec<_> = request.columns.iter().map(|column| Builder::new(&column.ty, 0)).collect();
            let (mut rows, mut bytes) = (0, 0);
            while rows < BATCH_ROWS && bytes < BATCH_BYTES {
                let Some(row) = exchange.next_row().await? else { break };
                for (builder, field) in builders.iter_mut().zip(fields(&row.data)) {
                    match field {
                        Some(value) => builder
                            .push_binary(value)
                            .map_err(|error| Error::new(error.state, "a source sent a value that cannot be read"))?,
                        None => builder.push_null(),
                    }
                }
                (rows, bytes) = (rows + 1, bytes + row.data.len());
            }
            let batch = Batch::new(builders.iter_mut().map(Builder::finish).collect(), rows);
            Ok((rows > 0).then_some((batch, (Stage::Running(exchange), request))))
        };
        stream::try_unfold((Stage::Waiting(self, arguments, vec![Format::Binary]), request), next).boxed()
    }

    fn relay(self: Arc<Self>, request: Arc<Request>, arguments: Vec<Value>, formats: &[Format]) -> Option<RowChunks> {
        let next = |(stage, request): (Stage, Arc<Request>)| async move {
            let expected = if let Stage::Running(exchange) = &stage
                && exchange.is_running()
            {
                CHUNK_BYTES + CHUNK_BYTES / 8
            } else {
                0
            };
            let mut exchange = stage.exchange(&request).await?;
            let mut chunk = RowChunk { data: bytes::BytesMut::with_capacity(expected), rows: 0 };
            while chunk.data.len() < CHUNK_BYTES {
                let Some(row) = exchange.next_row().await? else { break };
                chunk.push(row.field_count, &row.data);
            }
            Ok((chunk.rows > 0).then_some((chunk, (Stage::Running(exchange), request))))
        };
        Some(stream::try_unfold((Stage::Waiting(self, arguments, formats.to_vec()), request), next).boxed())
    }
}
