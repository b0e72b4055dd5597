//! From an accepted socket to a user who has proved who they are.

use std::net::SocketAddr;
use std::sync::Arc;

use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::messages::response::SslResponse;
use pgwire::messages::startup::{Authentication, NegotiateProtocolVersion};
use scrim_auth::User;
use scrim_planner::Rights;
use scrim_types::{bail, error};
use tokio::io::AsyncWriteExt;

use super::{Server, is_loopback, scram};
use crate::backend::{Identity, NEUTRAL_DATABASE, Registration};
use crate::wire::{Ending, Input, Opening, Output, Socket};

const PROTOCOL_VERSION: i32 = 3 << 16;

pub struct Startup {
    is_encrypted: bool,
    minor_version: i32,
    parameters: Vec<(String, String)>,
}

impl Startup {
    fn parameter(&self, wanted: &str) -> Option<&str> {
        let found = self.parameters.iter().rfind(|(name, _)| name == wanted);
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }
}

impl Server {
    /// Settles encryption, and reads up to the startup message. A failed handshake leaves no socket to answer on.
    pub(super) async fn negotiate(
        &self,
        mut socket: Box<dyn Socket>,
    ) -> Option<(Box<dyn Socket>, Result<Startup, Ending>)> {
        let (mut is_encrypted, mut asked_tls, mut asked_gss) = (false, false, false);
        let outcome = loop {
            match Opening::read(&mut *socket).await {
                Ok(Opening::Tls) if !asked_tls => {
                    asked_tls = true;
                    let answer = if self.tls.is_some() { SslResponse::BYTE_ACCEPT } else { SslResponse::BYTE_REFUSE };
                    socket.write_u8(answer).await.ok()?;
                    if let Some(tls) = &self.tls {
                        socket = Box::new(tls.acceptor.accept(socket).await.ok()?);
                        is_encrypted = true;
                    }
                }
                Ok(Opening::Gss) if !asked_gss && !is_encrypted => {
                    asked_gss = true;
                    socket.write_u8(SslResponse::BYTE_REFUSE).await.ok()?;
                }
                Ok(Opening::Tls | Opening::Gss) => {
                    break Err(error!(PROTOCOL_VIOLATION, "encryption has been negotiated already").into());
                }
                Ok(Opening::Cancel { pid, secret }) => {
                    self.registry
                        .find(pid)
                        .filter(|backend| backend.secret == secret)
                        .inspect(|backend| backend.cancel());
                    break Err(Ending::Gone);
                }
                Ok(Opening::Startup { minor_version, parameters }) => {
                    break Ok(Startup { is_encrypted, minor_version, parameters });
                }
                Err(ending) => break Err(ending),
            }
        };
        Some((socket, outcome))
    }

    pub(super) async fn log_in(
        &self,
        startup: Startup,
        peer: SocketAddr,
        input: &mut Input,
        output: &mut Output,
    ) -> Result<Registration, Ending> {
        let names = startup.parameters.iter().map(|(name, _)| name);
        let extensions: Vec<_> = names.filter(|name| name.starts_with("_pq_.")).cloned().collect();
        if startup.minor_version > 0 || !extensions.is_empty() {
            output.send(NegotiateProtocolVersion::new(PROTOCOL_VERSION, extensions))?;
        }
        if !startup.is_encrypted && !is_loopback(peer) && !self.allows_plaintext {
            let refusal = error!(INVALID_AUTHORIZATION_SPECIFICATION, "connections from other machines must use TLS");
            return Err(refusal.with_hint("Connect with sslmode=require.").into());
        }
        let Some(name) = startup.parameter("user") else {
            bail!(INVALID_AUTHORIZATION_SPECIFICATION, "no user name specified in startup packet");
        };
        let user = self.authenticate(name, startup.is_encrypted, peer, input, output).await?;
        output.send(Authentication::Ok)?;

        let database = startup.parameter("database").unwrap_or(name).to_owned();
        let rights = Arc::new(Rights { user: user.name, services: user.grants, admin: user.admin });
        if database != NEUTRAL_DATABASE && !self.engine.has_service(&rights, &database) {
            let missing = error!(INVALID_CATALOG_NAME, "database \"{database}\" does not exist");
            return Err(missing
                .with_hint(format!("Connect to \"{NEUTRAL_DATABASE}\", or to a service that you are granted."))
                .into());
        }
        let identity = Identity { rights, database, address: Some(peer.ip().to_canonical()) };
        Ok(self.registry.register(identity, &startup.parameters)?)
    }

    /// A name that is no user's goes through the same steps as a wrong password, and gets the same answer.
    async fn authenticate(
        &self,
        name: &str,
        is_encrypted: bool,
        peer: SocketAddr,
        input: &mut Input,
        output: &mut Output,
    ) -> Result<User, Ending> {
        let user = self.state.user(name).await.map_err(|cause| {
            tracing::error!("cannot read the users: {cause}");
            error!(CANNOT_CONNECT_NOW, "logins cannot be checked at present")
        })?;
        let decoy = self.state.decoy_verifier(name);
        let scram =
            self.tls.as_ref().filter(|_| is_encrypted).map_or_else(ScramServerAuth::new, |tls| tls.scram.clone());
        let is_proven =
            scram::exchange(&scram, user.as_ref().map_or(&decoy, |user| &user.verifier), input, output).await?;
        match user {
            Some(user) if is_proven => return Ok(user),
            Some(user) => tracing::warn!(%peer, user = ?user.name, "login refused: wrong password"),
            // The name is left out, since it may be a password typed in the wrong place.
            None => tracing::warn!(%peer, "login refused: no such user"),
        }
        bail!(INVALID_PASSWORD, "password authentication failed for user \"{name}\"")
    }
}
