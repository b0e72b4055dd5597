//! What can go wrong, sorted by who can put it right. No message holds a password or the state's URL.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault, and nothing was changed.
    #[error("{0}")]
    Invalid(String),
    #[error("user {0:?} already exists")]
    UserExists(String),
    #[error("there is no user {0:?}")]
    NoSuchUser(String),
    #[error("there is no state there yet: check --state, or make one with `scrim user add`")]
    NoState,
    #[error("cannot use the state folder {}: {reason}", path.display())]
    Folder { path: PathBuf, reason: io::Error },
    #[error("the state has format version {found}, and this Scrim reads up to {supported}: upgrade Scrim")]
    NewerFormat { found: i64, supported: i64 },
    #[error("the state is damaged: {0}")]
    Damaged(String),
    #[error("cannot use the state database: {0}")]
    Database(String),
    #[error("the operating system gives no random numbers")]
    Random,
}

/// Why a login is refused. It is for the operator: the client learns only that it failed.
pub type Refusal = &'static str;

impl From<sqlx::Error> for Error {
    /// Keeps the message alone: a database error's detail can quote the row, with its verifier or key.
    fn from(error: sqlx::Error) -> Self {
        Self::Database(match error {
            sqlx::Error::Database(error) => error.message().to_owned(),
            sqlx::Error::Configuration(_) => "a setting in its URL is not valid".to_owned(),
            other => other.to_string(),
        })
    }
}
