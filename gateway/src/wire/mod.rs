//! Version 3.0 of the PostgreSQL protocol: <https://www.postgresql.org/docs/15/protocol.html>.
//!
//! pgwire encodes the messages that hold no user's text. The others are read and written here, because its
//! strings are always UTF-8, with any other byte replaced in silence.

mod encoding;
mod input;
mod output;
mod request;

pub use encoding::Encoding;
pub use input::{Input, Opening};
pub use output::{Output, Severity};
pub use request::{Bind, Body, Request, Target};
use scrim_types::Error;
use tokio::io::{AsyncRead, AsyncWrite};

/// A TCP or TLS stream.
pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub fn split(socket: Box<dyn Socket>) -> (Input, Output) {
    let (reader, writer) = tokio::io::split(socket);
    (Input::new(reader), Output::new(writer))
}

/// Why a connection ends.
#[derive(Debug)]
pub enum Ending {
    /// The client has left, and there is nobody to tell.
    Gone,
    Fatal(Error),
}

impl From<std::io::Error> for Ending {
    fn from(_: std::io::Error) -> Self {
        Self::Gone
    }
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
