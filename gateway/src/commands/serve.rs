//! `scrim serve`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use scrim_catalog::{Problem, Severity};

use super::options::{ListenFlags, MemoryFlag, ProjectFlags, StateFlag};
use crate::backend::Registry;
use crate::logging::printable;
use crate::server::{Server, StopSignals, Tls};

pub const DEFAULT_MAX_CONNECTIONS: u32 = 1000;

/// Serve a project to PostgreSQL clients
#[derive(Args)]
#[command(after_help = "\
Examples:
  scrim serve --project ~/hop/retail --environment ~/hop/production.json
  scrim serve --project /srv/retail --listen 0.0.0.0:5433 --tls-cert server.crt --tls-key server.key")]
pub struct Serve {
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    state: StateFlag,
    #[command(flatten)]
    listen: ListenFlags,
    /// The server's certificate, or its chain, in PEM
    #[arg(long, env = "SCRIM_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "SCRIM_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    memory: MemoryFlag,
    /// The most connections to serve at once
    #[arg(long, env = "SCRIM_MAX_CONNECTIONS", value_name = "COUNT", default_value_t = DEFAULT_MAX_CONNECTIONS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let tls =
            self.tls_cert.zip(self.tls_key).map(|(certificate, key)| Tls::load(&certificate, &key)).transpose()?;
        let (options, opened) = (self.project.options(), std::time::SystemTime::now());
        let project = scrim_catalog::Project::open(&options)?;
        // Only what the files show: a source that is down must not delay the start.
        project.check().iter().for_each(log);
        let services: Vec<_> = project.services().iter().map(|service| service.name.clone()).collect();
        let state = self.state.open().await?;
        if state.users().await?.is_empty() {
            tracing::warn!("nobody can log in yet: add a user with `scrim user add`");
        }
        let engine = Arc::new(self.memory.engine(project, state.masking_key())?);
        engine.watch(options, opened)?;
        let stop = StopSignals::catch()?;
        let listener = self.listen.bind(tls.is_some()).await?;
        tracing::info!(?services, tls = tls.is_some(), "listening on {}", listener.local_addr()?);
        let registry = Registry::new(self.max_connections as usize);
        Server { engine, state, registry, tls, allows_plaintext: self.listen.allow_plaintext }
            .run(listener, stop)
            .await;
        Ok(())
    }
}

fn log(problem: &Problem) {
    let remedy = problem.remedy.as_ref().map(|remedy| format!(" ({remedy})")).unwrap_or_default();
    let line = printable(&format!("{problem}{remedy}"));
    match problem.severity {
        Severity::Error => tracing::error!("{line}"),
        Severity::Warning => tracing::warn!("{line}"),
        Severity::Note => tracing::info!("{line}"),
    }
}
