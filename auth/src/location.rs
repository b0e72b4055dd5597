//! Where the state lives, and the little SQL that depends on it.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Mutex;

use sqlx::any::AnyConnectOptions;
use sqlx::{Any, AnyConnection, ConnectOptions, Connection, Executor, Transaction};
use url::Url;

use crate::Error;

const DATABASE_FILE: &str = "state.sqlite";

/// The driver logs a parameter that it does not know together with its value, and then ignores it.
const URL_PARAMETERS: [&str; 13] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "statement-cache-capacity",
    "user",
];

#[derive(Clone, Copy, Debug)]
pub(crate) enum Backend {
    Sqlite,
    Postgres,
}

impl Backend {
    /// Reads a location. If it is a folder that holds no state, one is made or else refused.
    pub fn locate(location: &OsStr, may_create: bool) -> Result<(Self, AnyConnectOptions), Error> {
        let text = location.to_string_lossy();
        let (backend, url) = match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => (Self::Postgres, postgres_url(&text)?),
            // A mistyped connection string must not become a folder with a password for its name.
            None if !text.is_empty() && !text.starts_with("postgres:") && !text.contains("password=") => {
                let path = Path::new(location);
                if !may_create && path.join(DATABASE_FILE).try_exists().is_ok_and(|exists| !exists) {
                    return Err(Error::NoState);
                }
                (Self::Sqlite, prepare_folder(path).map_err(|reason| Error::Folder { path: path.to_owned(), reason })?)
            }
            _ => return Err(Error::Invalid("the state must be a folder or a postgres:// URL".to_owned())),
        };
        Ok((backend, AnyConnectOptions::from_url(&url)?.disable_statement_logging()))
    }

    pub async fn configure(self, connection: &mut AnyConnection) -> Result<(), sqlx::Error> {
        let settings = match self {
            // EXTRA also syncs the folder once the journal is deleted, which is the moment of the commit.
            Self::Sqlite => "PRAGMA busy_timeout = 30000; PRAGMA synchronous = EXTRA",
            Self::Postgres => "SET client_min_messages = warning",
        };
        connection.execute(settings).await.map(drop)
    }

    /// Begins a durable transaction, once every other writer in any process has finished.
    pub async fn begin_write(self, connection: &mut AnyConnection) -> Result<Transaction<'_, Any>, sqlx::Error> {
        match self {
            Self::Sqlite => connection.begin_with("BEGIN IMMEDIATE").await,
            Self::Postgres => {
                // A stricter level would take its snapshot before the wait. The lock's number is "scrim" in ASCII.
                let mut transaction = connection.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
                let lock = "SET LOCAL synchronous_commit = on; SET LOCAL lock_timeout = '30s';
                            SELECT pg_advisory_xact_lock(495589681517)";
                transaction.execute(lock).await?;
                Ok(transaction)
            }
        }
    }
}

fn postgres_url(text: &str) -> Result<Url, Error> {
    // After an unescaped `/`, `?` or `#`, the rest of a password would be read, and quoted, as something else.
    let url = Url::parse(text).ok().filter(|url| !url.path().contains('@') && url.fragment().is_none());
    let url = url.ok_or_else(|| {
        Error::Invalid("the state's URL is not valid: check the port, and percent-escape the password".to_owned())
    })?;
    if url.query_pairs().any(|(name, _)| !URL_PARAMETERS.contains(&&*name)) {
        let known = URL_PARAMETERS.join(", ");
        return Err(Error::Invalid(format!("the state's URL has a parameter that is not one of {known}")));
    }
    Ok(url)
}

/// Creates the folder and the database file for their owner alone. SQLite gives its journal the file's mode.
fn prepare_folder(folder: &Path) -> io::Result<Url> {
    // Closing a file drops every lock that the process holds on it, so nobody may open it while it is created.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();

    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = folder.canonicalize()?;
    let file = folder.join(DATABASE_FILE);
    match File::options().write(true).create_new(true).mode(0o600).open(&file) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => make_private(&file)?,
        created => drop(created?),
    }
    // A folder that holds other things, or that is somebody else's such as a mounted volume, keeps its mode.
    let is_ours = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|entry| entry.file_name().as_encoded_bytes().starts_with(DATABASE_FILE.as_bytes()))
    };
    if fs::read_dir(&folder)?.all(is_ours)
        && let Err(error) = make_private(&folder)
        && error.kind() != io::ErrorKind::PermissionDenied
    {
        return Err(error);
    }
    let url = file.to_str().and_then(|file| Url::from_file_path(file).ok());
    url.and_then(|url| Url::parse(&format!("sqlite://{}", url.path())).ok())
        .ok_or_else(|| io::Error::other("its path is not valid UTF-8"))
}

fn make_private(path: &Path) -> io::Result<()> {
    let mode = fs::metadata(path)?.permissions().mode();
    if mode & 0o077 == 0 { Ok(()) } else { fs::set_permissions(path, Permissions::from_mode(mode & 0o700)) }
}
