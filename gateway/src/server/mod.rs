//! Accepts connections until the process is told to stop.

mod connection;
mod login;
mod scram;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use scrim_auth::State;
use scrim_planner::Engine;
pub use tls::Tls;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep};

use crate::backend::Registry;

/// How long connections get to tell their clients and sources that they are ending.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);

/// What all connections share.
pub struct Server {
    pub engine: Arc<Engine>,
    pub state: State,
    pub registry: Arc<Registry>,
    pub tls: Option<Tls>,
    /// Whether a client on another machine may go without TLS.
    pub allows_plaintext: bool,
}

/// SIGTERM and SIGINT, which are caught from the moment that this is made.
pub struct StopSignals([Signal; 2]);

impl StopSignals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub async fn arrived(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}

pub fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

impl Server {
    pub async fn run(self, listener: TcpListener, mut stop: StopSignals) {
        let server = Arc::new(self);
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = stop.arrived() => break,
            };
            match accepted {
                Ok((socket, peer)) => drop(tokio::spawn(connection::serve(server.clone(), socket, peer))),
                // Most likely there is no file descriptor left, until some connection ends.
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(PAUSE).await;
                }
            }
        }
        drop(listener);
        server.shut_down().await;
    }

    async fn shut_down(&self) {
        tracing::info!("shutting down");
        let deadline = Instant::now() + SHUTDOWN_GRACE;
        while let backends @ [_, ..] = &self.registry.all()[..]
            && Instant::now() < deadline
        {
            backends.iter().for_each(|backend| backend.terminate());
            sleep(PAUSE).await;
        }
        self.state.close().await;
    }
}
