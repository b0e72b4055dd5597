//! Our own TLS beneath sqlx, which always trusts the system's authorities beside the connection's, and reads only
//! certificates of version 3. sqlx connects in the clear to a loopback port that takes this one connection.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use scrim_catalog::Address;
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlSslMode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsConnector;

/// `CLIENT_SSL`, in the second byte of the capabilities.
const SSL: u8 = 0x08;
/// A request for TLS is this much of the client's first packet.
const SSL_REQUEST_BYTES: usize = 32;
const BUFFER_BYTES: usize = 64 << 10;

pub async fn connect(
    options: MySqlConnectOptions,
    address: &Address,
    password: &str,
    config: ClientConfig,
) -> sqlx::Result<MySqlConnection> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let options = options.host("127.0.0.1").port(listener.local_addr()?.port()).ssl_mode(MySqlSslMode::Disabled);
    let tunnel = async {
        let mut server = TcpStream::connect((address.host.as_str(), address.port)).await?;
        let (mut client, _) = listener.accept().await?;
        server.set_nodelay(true).and(client.set_nodelay(true))?;
        let greeting = Packet::read(&mut server).await?;
        if greeting.is_error() {
            return Ok(greeting.write(&mut client).await?);
        }
        if !offers_tls(&greeting.payload) {
            return Err(sqlx::Error::Tls("none is offered".into()));
        }
        greeting.write(&mut client).await?;
        let mut login = Packet::read(&mut client).await?;
        *login.payload.get_mut(1).ok_or(io::Error::from(ErrorKind::UnexpectedEof))? |= SSL;
        Packet { number: 1, payload: login.payload.iter().copied().take(SSL_REQUEST_BYTES).collect() }
            .write(&mut server)
            .await?;
        let name = ServerName::try_from(address.host.clone()).map_err(io::Error::other)?;
        let mut server = TlsConnector::from(Arc::new(config)).connect(name, server).await?;
        Packet { number: 2, ..login }.write(&mut server).await?;
        finish_login(&mut client, &mut server, password).await?;
        tokio::spawn(async move {
            tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES).await
        });
        Ok(())
    };
    // The tunnel is polled first: its failure is the cause of any that sqlx then sees.
    tokio::try_join!(biased; tunnel, options.connect()).map(|((), connection)| connection)
}

/// After the protocol's number come the server's version, which ends in a zero, 13 bytes, and the capabilities.
fn offers_tls(greeting: &[u8]) -> bool {
    let capabilities = greeting.iter().position(|&byte| byte == 0).and_then(|end| greeting.get(end + 15));
    capabilities.is_some_and(|byte| byte & SSL != 0)
}

/// Over TLS, MySQL's SHA-256 methods ask for the password itself. sqlx sees no TLS, so we answer those.
async fn finish_login(
    client: &mut TcpStream,
    server: &mut (impl AsyncRead + AsyncWrite + Unpin),
    password: &str,
) -> io::Result<()> {
    const OK: u8 = 0;
    const FAST_SUCCESS: [u8; 2] = [1, 3];
    const FULL_AUTHENTICATION: [u8; 2] = [1, 4];
    loop {
        let packet = Packet::read(server).await?;
        if packet.payload == FULL_AUTHENTICATION || packet.payload.starts_with(b"\xfesha256_password\0") {
            Packet { number: packet.number.wrapping_add(1), payload: format!("{password}\0").into() }
                .write(server)
                .await?;
            continue;
        }
        packet.write(client).await?;
        if packet.is_error() || packet.payload.first() == Some(&OK) {
            return Ok(());
        }
        if packet.payload != FAST_SUCCESS {
            Packet::read(client).await?.write(server).await?;
        }
    }
}

struct Packet {
    number: u8,
    payload: Vec<u8>,
}

impl Packet {
    async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let header = stream.read_u32_le().await?;
        let mut payload = vec![0; (header & 0xff_ffff) as usize];
        stream.read_exact(&mut payload).await?;
        Ok(Self { number: (header >> 24) as u8, payload })
    }

    async fn write(&self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let header = self.payload.len() as u32 | u32::from(self.number) << 24;
        stream.write_all(&[&header.to_le_bytes()[..], &self.payload].concat()).await?;
        stream.flush().await
    }

    fn is_error(&self) -> bool {
        self.payload.first() == Some(&0xff)
    }
}
