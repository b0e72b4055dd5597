//! The state: opening it, and reading and adding users.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsStr;
use std::fmt;
use std::time::Duration;

use ring::hmac;
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyPool, ConnectOptions, Connection};

use crate::location::Backend;
use crate::user::is_possible_name;
use crate::{Error, MaskingKey, NewUser, User, Verifier, keys, schema};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_CONNECTIONS: u32 = 4;

const SERVICE: &str = "service";
const WORKSPACE: &str = "workspace";

/// One statement reads a user with its grants, so that no login sees half of a change.
macro_rules! select_users {
    ($filter:literal) => {
        concat!(
            "SELECT u.name, u.verifier, u.is_admin, COALESCE(g.kind, ''), COALESCE(g.name, '')
             FROM scrim_user u LEFT JOIN scrim_grant g ON g.user_name = u.name ",
            $filter
        )
    };
}

type UserRow = (String, String, i64, String, String);

/// A handle on the state. Clones share its connections.
#[derive(Clone)]
pub struct State {
    backend: Backend,
    pool: AnyPool,
    masking_key: MaskingKey,
    decoy_key: hmac::Key,
}

impl State {
    /// Opens a folder or a `postgres://` URL, and creates there whatever is missing.
    pub async fn open(location: impl AsRef<OsStr>) -> Result<Self, Error> {
        sqlx::any::install_default_drivers();
        let (backend, options) = Backend::locate(location.as_ref())?;
        // Not from the pool, which retries a refused connection and then reports only that time ran out.
        let mut connection = tokio::time::timeout(CONNECT_TIMEOUT, options.connect())
            .await
            .map_err(|_| Error::Database(format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs())))??;
        backend.configure(&mut connection).await?;

        let mut transaction = backend.begin_write(&mut connection).await?;
        schema::migrate(&mut transaction).await?;
        let masking_key = MaskingKey(keys::load_or_create(&mut transaction, "masking").await?);
        let decoy_key = hmac::Key::new(hmac::HMAC_SHA256, &keys::load_or_create(&mut transaction, "decoy").await?);
        transaction.commit().await?;
        connection.close().await?;

        let pool = AnyPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .acquire_timeout(CONNECT_TIMEOUT)
            .after_connect(move |connection, _| Box::pin(backend.configure(connection)))
            .connect_lazy_with(options);
        Ok(Self { backend, pool, masking_key, decoy_key })
    }

    pub fn masking_key(&self) -> &MaskingKey {
        &self.masking_key
    }

    /// What to run SCRAM against for a name that is no user's. It is the same on every gateway and after a restart.
    pub fn decoy_verifier(&self, name: &str) -> Verifier {
        Verifier::decoy(&self.decoy_key, name)
    }

    /// Adds the user with all of its grants, or nothing.
    pub async fn add_user(&self, user: NewUser) -> Result<(), Error> {
        user.validate()?;
        let verifier = Verifier::new(&user.password)?;
        let mut connection = self.pool.acquire().await?;
        let mut transaction = self.backend.begin_write(&mut connection).await?;
        let added =
            sqlx::query("INSERT INTO scrim_user (name, verifier, is_admin) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
                .bind(&user.name)
                .bind(verifier.to_stored())
                .bind(i64::from(user.admin))
                .execute(&mut *transaction)
                .await?;
        if added.rows_affected() == 0 {
            transaction.rollback().await?;
            return Err(Error::UserExists(user.name));
        }
        for (kind, names) in [(SERVICE, &user.grants), (WORKSPACE, &user.workspaces)] {
            for name in names {
                sqlx::query(
                    "INSERT INTO scrim_grant (user_name, kind, name) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
                )
                .bind(&user.name)
                .bind(kind)
                .bind(name)
                .execute(&mut *transaction)
                .await?;
            }
        }
        Ok(transaction.commit().await?)
    }

    /// The user of exactly this name, as stored at this moment.
    pub async fn user(&self, name: &str) -> Result<Option<User>, Error> {
        if !is_possible_name(name) {
            return Ok(None);
        }
        let rows = sqlx::query_as(select_users!("WHERE u.name = $1")).bind(name).fetch_all(&self.pool).await?;
        Ok(assemble(rows)?.pop())
    }

    /// Every user, sorted by name.
    pub async fn users(&self) -> Result<Vec<User>, Error> {
        assemble(sqlx::query_as(select_users!("")).fetch_all(&self.pool).await?)
    }

    /// Says goodbye to the database. Every change is durable without it.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

/// The pool's own `Debug` is left out, since its options hold the URL.
impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").field("backend", &self.backend).finish_non_exhaustive()
    }
}

/// Sorts here, because the two databases collate differently.
fn assemble(mut rows: Vec<UserRow>) -> Result<Vec<User>, Error> {
    rows.sort_unstable();
    let mut users = BTreeMap::new();
    for (name, verifier, is_admin, kind, granted) in rows {
        let user = match users.entry(name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let name = new.key().clone();
                let verifier = Verifier::from_stored(&verifier)
                    .ok_or_else(|| Error::Damaged(format!("the verifier of user {name:?} is unreadable")))?;
                new.insert(User { name, verifier, grants: Vec::new(), workspaces: Vec::new(), admin: is_admin == 1 })
            }
        };
        match kind.as_str() {
            SERVICE => user.grants.push(granted),
            WORKSPACE => user.workspaces.push(granted),
            // The one row of a user with no grants.
            _ => {}
        }
    }
    Ok(users.into_values().collect())
}
