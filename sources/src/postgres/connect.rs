//! Opens a connection, and pins every setting on which an answer depends.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::sync::Arc;

use async_trait::async_trait;
use futures::{SinkExt, StreamExt};
use pgwire::api::client::Config;
use pgwire::api::client::auth::DefaultStartupHandler;
use pgwire::error::PgWireClientError;
use pgwire::messages::simplequery::Query;
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Message};
use pgwire::tokio::client::PgWireClient;
use scrim_catalog::{Address, Postgres, Secret, TlsMode};
use scrim_types::{Error, Result, SqlState};
use tokio::runtime::Handle;

use super::PostgresDriver;
use crate::dialect::Dialect;
use crate::failure::{CONNECT_TIMEOUT, cannot_connect, refused, unreachable};
use crate::pool::Pool;
use crate::source::Writer;
use crate::statement::fields;
use crate::tls;

/// JIT is off because compiling a wide statement can take far longer than running it, and cannot be cancelled.
const PINNED: &str = "SET client_encoding = 'UTF8'; SET standard_conforming_strings = on; SET TimeZone = 'UTC'; \
    SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex; \
    SET lc_numeric = 'C'; SET lc_monetary = 'C'; SET lc_time = 'C'; SET array_nulls = on; SET transform_null_equals = off; \
    SET quote_all_identifiers = off; SET jit = off; SET default_transaction_read_only = on";

pub struct Settings {
    target: Postgres,
    connect_sql: Option<Secret>,
}

pub struct Connection {
    pub client: PgWireClient,
    /// The statements that are prepared here, oldest first.
    pub prepared: VecDeque<u64>,
    /// Those to close with the next statement.
    pub unwanted: Vec<u64>,
}

impl Connection {
    pub fn forget(&mut self, id: u64) {
        self.prepared.retain(|&other| other != id);
        self.unwanted.push(id);
    }
}

impl PostgresDriver {
    pub fn new(name: &str, target: Postgres, connect_sql: Option<Secret>) -> Self {
        Self {
            name: name.to_owned(),
            settings: Arc::new(Settings { target, connect_sql }),
            pool: Pool::new(),
            io: Handle::current(),
        }
    }

    pub(super) async fn connect(&self) -> Result<Connection> {
        let settings = self.settings.clone();
        let opened = self.io.spawn(async move {
            let mut reason = String::new();
            for address in &settings.target.server.addresses {
                match tokio::time::timeout(
                    settings.target.server.connect_timeout.unwrap_or(CONNECT_TIMEOUT),
                    settings.open(address),
                )
                .await
                {
                    Ok(Ok(client)) => return Ok(client),
                    Ok(Err(failure)) => reason = failure,
                    Err(_) => reason = unreachable(ErrorKind::TimedOut).into(),
                }
            }
            Err(reason)
        });
        let client = opened
            .await
            .map_err(|_| Error::internal("connecting to a source failed"))?
            .map_err(|reason| cannot_connect(&self.name, &reason))?;
        Ok(Connection { client, prepared: VecDeque::new(), unwanted: Vec::new() })
    }
}

impl Settings {
    async fn open(&self, address: &Address) -> Result<PgWireClient, String> {
        let server = &self.target.server;
        let mode = match server.tls.mode {
            TlsMode::Disable => "disable",
            TlsMode::Prefer => "prefer",
            _ => "require",
        };
        let mut config: Config = format!("sslmode={mode} application_name=scrim").parse().map_err(reason)?;
        config
            .host(&address.host)
            .port(address.port)
            .dbname(&server.database)
            .user(&server.user)
            .password(server.password.expose());
        let connector =
            (server.tls.mode != TlsMode::Disable).then(|| tls::client_config(&server.tls, Vec::new())).transpose()?;
        let connector = connector.map(|config| Arc::new(config).into());
        let mut client =
            PgWireClient::connect(Arc::new(config), DefaultStartupHandler::new(), connector).await.map_err(reason)?;
        let chosen =
            self.chosen_settings().ok_or("its driver option \"options\" holds something else than -c settings")?;
        let own_sql = self.connect_sql.as_ref().map_or("", Secret::expose);
        for (sql, what) in [
            (chosen.as_str(), "a driver option"),
            (own_sql, "its connect-time SQL"),
            (PINNED, "a setting that Scrim needs"),
        ] {
            if !sql.is_empty() {
                run(&mut client, sql)
                    .await
                    .map_err(|state| format!("{what} was refused (SQLSTATE {})", state.code()))?;
            }
        }
        Ok(client)
    }

    /// The settings among the driver's options, as statements. pgwire cannot send them with the startup message.
    fn chosen_settings(&self) -> Option<String> {
        let escaped_space = "\0";
        let options = self.target.options.as_deref().unwrap_or("").replace("\\ ", escaped_space);
        let mut settings = Vec::new();
        for word in options.split_whitespace().filter(|word| *word != "-c") {
            let (name, value) =
                word.strip_prefix("--").or_else(|| word.strip_prefix("-c")).unwrap_or(word).split_once('=')?;
            settings.push((name.replace('-', "_"), value.replace(escaped_space, " ")));
        }
        settings.extend(self.target.current_schema.clone().map(|path| ("search_path".to_owned(), path)));
        let literal = |text: &str| format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"));
        Some(
            settings
                .iter()
                .map(|(name, value)| {
                    format!("SELECT pg_catalog.set_config({}, {}, false);", literal(name), literal(value))
                })
                .collect(),
        )
    }
}

/// By the simple protocol.
pub async fn run(client: &mut PgWireClient, sql: &str) -> Result<Vec<Vec<String>>, SqlState> {
    client.send(Message::Query(Query::new(sql.to_owned()))).await.map_err(|_| SqlState::CONNECTION_FAILURE)?;
    let mut outcome = Ok(Vec::new());
    loop {
        match (client.next().await.and_then(Result::ok).ok_or(SqlState::CONNECTION_FAILURE)?, &mut outcome) {
            (Reply::ReadyForQuery(_), _) => return outcome,
            (Reply::ErrorResponse(error), _) => outcome = Err(super::exchange::state(&error)),
            (Reply::DataRow(row), Ok(rows)) => {
                rows.push(
                    fields(&row.data)
                        .map(|field| String::from_utf8_lossy(field.unwrap_or_default()).into_owned())
                        .collect(),
                );
            }
            _ => {}
        }
    }
}

pub struct PostgresWriter {
    pub name: String,
    pub client: PgWireClient,
}

#[async_trait]
impl Writer for PostgresWriter {
    fn dialect(&self) -> Arc<dyn Dialect> {
        // Only names and text literals are asked of it, which are the same in every release.
        Arc::new(super::dialect::Postgres {
            major_version: 15,
            is_utf8: true,
            default_collation_is_c: false,
            readers: 1,
        })
    }

    async fn run(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        run(&mut self.client, sql).await.map_err(|state| refused(&self.name, state))
    }
}

fn reason(error: PgWireClientError) -> String {
    match error {
        PgWireClientError::RemoteError(refusal) => match refusal.code.as_str() {
            "28P01" => "password authentication failed".into(),
            "28000" => "the login was refused".into(),
            "3D000" => "the database does not exist".into(),
            "53300" => "it has too many connections".into(),
            code => format!("it refused the connection (SQLSTATE {code})"),
        },
        // pgwire gives this kind for a refusal of TLS too, and only its words tell the two apart.
        PgWireClientError::IoError(failure) if failure.kind() == ErrorKind::ConnectionAborted => {
            let lacks_tls = failure.to_string().starts_with("TLS");
            if lacks_tls { "TLS is required, and it offers none" } else { "it closed the connection" }.into()
        }
        PgWireClientError::IoError(failure) => unreachable(failure.kind()).into(),
        _ => "the login did not complete".into(),
    }
}
