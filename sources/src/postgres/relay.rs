//! Lends our own TLS and login to a client library that has weaker ones. The library connects to a loopback port with
//! a password that only this process knows, and each of its connections is joined to one with the real server.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use bytes::BytesMut;
use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::response::{ErrorResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::Authentication;
use ring::digest::{SHA256, digest};
use scrim_catalog::{Secret, Server};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::link::Route;
use crate::failure::{CONNECT_TIMEOUT, unreachable};
use crate::tls::random_hex;

const MAX_LOGIN_MESSAGE: u32 = 10_000;

/// See [`Route`]. The server's first address is used.
pub struct RelayTarget {
    pub server: Server,
    pub ip: Option<IpAddr>,
    pub parameters: Vec<(String, String)>,
}

/// It takes no more connections once it is dropped.
pub struct Relay {
    pub address: SocketAddr,
    pub password: Secret,
    _accepting: JoinSet<()>,
}

impl Relay {
    pub async fn start(target: RelayTarget) -> io::Result<Self> {
        let (listener, password) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, Secret::new(random_hex()?));
        let (address, shared) = (listener.local_addr()?, Arc::new((target, password.clone())));
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((client, _)) => {
                        let shared = shared.clone();
                        tokio::spawn(async move { join(client, &shared.0, &shared.1).await });
                    }
                    // The process may be out of file descriptors for a moment.
                    Err(_) => tokio::time::sleep(CONNECT_TIMEOUT / 100).await,
                }
            }
        });
        Ok(Self { address, password, _accepting: accepting })
    }
}

async fn join(mut client: TcpStream, target: &RelayTarget, password: &Secret) -> io::Result<()> {
    client.set_nodelay(true)?;
    tokio::time::timeout(CONNECT_TIMEOUT, admit(&mut client, password)).await??;
    let RelayTarget { server, ip, parameters } = target;
    let route =
        Route { server, address: server.addresses.first().ok_or(io::ErrorKind::InvalidInput)?, ip: *ip, parameters };
    let opened = tokio::time::timeout(CONNECT_TIMEOUT, route.open()).await;
    let mut link = match opened.unwrap_or_else(|_| Err(unreachable(io::ErrorKind::TimedOut).into())) {
        Ok(link) => link,
        Err(reason) => {
            let fields = vec![(b'S', "FATAL".into()), (b'C', "08001".into()), (b'M', reason)];
            return send(&mut client, [Reply::ErrorResponse(ErrorResponse::new(fields))]).await;
        }
    };
    let mut greeting = vec![Reply::Authentication(Authentication::Ok)];
    greeting.extend(link.statuses.drain(..).map(Reply::ParameterStatus));
    greeting.push(Reply::ReadyForQuery(ReadyForQuery::new(TransactionStatus::Idle)));
    send(&mut client, greeting).await?;
    let server = link.into_socket().into_parts();
    client.write_all(&server.read_buf).await?;
    tokio::io::copy_bidirectional(&mut client, &mut { server.io }).await.map(drop)
}

/// The startup message is passed over, since the target says all that it could.
async fn admit(client: &mut TcpStream, password: &Secret) -> io::Result<()> {
    read_body(client).await?;
    send(client, [Reply::Authentication(Authentication::CleartextPassword)]).await?;
    client.read_u8().await?;
    // Digests are compared, so that the time tells nothing.
    let [given, wanted] =
        [read_body(client).await?, format!("{}\0", password.expose()).into()].map(|it| digest(&SHA256, &it));
    if given.as_ref() == wanted.as_ref() { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

async fn read_body(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let length = client.read_u32().await?.checked_sub(4).filter(|&length| length <= MAX_LOGIN_MESSAGE);
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)? as usize];
    client.read_exact(&mut body).await?;
    Ok(body)
}

async fn send(client: &mut TcpStream, replies: impl IntoIterator<Item = Reply>) -> io::Result<()> {
    let mut bytes = BytesMut::new();
    replies.into_iter().try_for_each(|reply| reply.encode(&mut bytes)).map_err(io::Error::other)?;
    client.write_all(&bytes).await
}
