//! Proves the password to a PostgreSQL server. Over TLS the proof is bound to the server's certificate where the
//! server can, so that nobody in between can pass it on.

use std::fmt;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use pgwire::messages::startup::{Authentication, Password, PasswordMessageFamily, SASLInitialResponse, SASLResponse};
use pgwire::messages::{PgWireBackendMessage as Reply, PgWireFrontendMessage as Message};
use pgwire::tokio::client::ClientSocket;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{self, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use ring::digest;
use scrim_catalog::{ChannelBinding, Server};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::exchange::field;
use super::link::Socket;

pub enum Refusal {
    /// With its SQLSTATE.
    ByServer(String),
    Closed,
    Unbound,
    Incomplete,
}

pub async fn authenticate(socket: &mut Socket, server: &Server) -> Result<(), Refusal> {
    let own = Some(server.password.expose().to_owned()).filter(|password| !password.is_empty());
    let password = own.or_else(|| std::env::var("PGPASSWORD").ok()).unwrap_or_default();
    let plain = |text| PasswordMessageFamily::Password(Password::new(text));
    match challenge(socket).await? {
        Authentication::SASL(offered) => scram(socket, &password, &offered, server.tls.channel_binding).await?,
        _ if server.tls.channel_binding == ChannelBinding::Require => return Err(Refusal::Unbound),
        Authentication::Ok => return Ok(()),
        Authentication::CleartextPassword => send(socket, plain(password)).await?,
        Authentication::MD5Password(salt) => {
            let salt = salt.try_into().map_err(|_| Refusal::Incomplete)?;
            send(socket, plain(md5_hash(server.user.as_bytes(), password.as_bytes(), salt))).await?;
        }
        _ => return Err(Refusal::Incomplete),
    }
    if let Authentication::Ok = challenge(socket).await? { Ok(()) } else { Err(Refusal::Incomplete) }
}

async fn scram(socket: &mut Socket, password: &str, offered: &[String], wish: ChannelBinding) -> Result<(), Refusal> {
    let is_offered = |mechanism| offered.iter().any(|own| own == mechanism);
    let (mechanism, binding) = match end_point(socket).filter(|_| wish != ChannelBinding::Disable) {
        Some(hash) if is_offered(SCRAM_SHA_256_PLUS) => {
            (SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
        }
        _ if wish == ChannelBinding::Require => return Err(Refusal::Unbound),
        // This tells the server that we could bind, so it notices if its offer was struck out on the way.
        Some(_) => (SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
        None => (SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
    };
    let mut scram = ScramSha256::new(password.as_bytes(), binding);
    let first = SASLInitialResponse::new(mechanism.into(), Some(Bytes::copy_from_slice(scram.message())));
    send(socket, PasswordMessageFamily::SASLInitialResponse(first)).await?;
    let Authentication::SASLContinue(reply) = challenge(socket).await? else { return Err(Refusal::Incomplete) };
    scram.update(&reply).map_err(|_| Refusal::Incomplete)?;
    send(socket, PasswordMessageFamily::SASLResponse(SASLResponse::new(Bytes::copy_from_slice(scram.message()))))
        .await?;
    let Authentication::SASLFinal(proof) = challenge(socket).await? else { return Err(Refusal::Incomplete) };
    scram.finish(&proof).map_err(|_| Refusal::Incomplete)
}

/// The hash of the server's certificate, by the function of its own signature (RFC 5929, section 4.1).
fn end_point(socket: &Socket) -> Option<Vec<u8>> {
    let ClientSocket::Secure(stream) = socket.get_ref() else { return None };
    let certificate = stream.get_ref().1.peer_certificates()?.first()?;
    // RSA with MD5, SHA-1, SHA-256, SHA-384 and SHA-512, and ECDSA with the last four.
    let function = match Certificate::from_der(certificate).ok()?.signature_algorithm().oid.to_string().as_str() {
        "1.2.840.113549.1.1.4" | "1.2.840.113549.1.1.5" | "1.2.840.113549.1.1.11" => &digest::SHA256,
        "1.2.840.10045.4.1" | "1.2.840.10045.4.3.2" => &digest::SHA256,
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" => &digest::SHA384,
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" => &digest::SHA512,
        _ => return None,
    };
    Some(digest::digest(function, certificate).as_ref().to_vec())
}

async fn send(socket: &mut Socket, message: PasswordMessageFamily) -> Result<(), Refusal> {
    socket.send(Message::PasswordMessageFamily(message)).await.map_err(|_| Refusal::Closed)
}

async fn challenge(socket: &mut Socket) -> Result<Authentication, Refusal> {
    if let Reply::Authentication(request) = receive(socket).await? { Ok(request) } else { Err(Refusal::Incomplete) }
}

/// The next message that matters before the first statement.
pub async fn receive(socket: &mut Socket) -> Result<Reply, Refusal> {
    loop {
        match socket.next().await.and_then(Result::ok).ok_or(Refusal::Closed)? {
            Reply::NoticeResponse(_) | Reply::NegotiateProtocolVersion(_) => {}
            Reply::ErrorResponse(error) => return Err(Refusal::ByServer(field(&error, b'C').to_owned())),
            reply => return Ok(reply),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::ByServer(code) => match code.as_str() {
                "28P01" => "password authentication failed",
                "28000" => "the login was refused",
                "3D000" => "the database does not exist",
                "53300" => "it has too many connections",
                "08P01" => "it refused the login, the database or an option (SQLSTATE 08P01, which a pooler gives)",
                code => return write!(formatter, "it refused the connection (SQLSTATE {code})"),
            },
            Self::Closed => "it closed the connection",
            Self::Unbound => "channel binding is required, and it offers none",
            Self::Incomplete => "the login did not complete",
        })
    }
}
