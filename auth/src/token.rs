//! Issued tokens. One reads `scrim_<id>_<secret>`: the id finds its record, which holds a hash of the whole.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use crate::Error;
use crate::keys::random_bytes;
use crate::user::check_text;

const PREFIX: &str = "scrim_";
const MAX_LIFETIME: Duration = Duration::from_secs(3650 * 86_400);

/// Each check takes 19 MiB, so a burst of logins must take turns.
static CHECKS: Semaphore = Semaphore::const_new(2);

/// `Debug` hides the hash.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    pub id: String,
    pub user: String,
    pub label: String,
    /// In seconds from 1970, as is the next.
    pub issued: i64,
    pub expires: i64,
    pub(crate) hash: String,
}

impl Token {
    /// Also gives the text to log in with, which cannot be had again.
    pub(crate) fn new(user: &str, label: &str, lifetime: Duration) -> Result<(Self, String), Error> {
        check_text("the label", label)?;
        if !(Duration::from_secs(1)..=MAX_LIFETIME).contains(&lifetime) {
            return Err(Error::Invalid("a token lasts from one second to 3650 days".to_owned()));
        }
        let id = hex::encode(random_bytes::<8>()?);
        let text = format!("{PREFIX}{id}_{}", hex::encode(random_bytes::<32>()?));
        let hash = Argon2::default().hash_password(text.as_bytes()).map_err(|_| Error::Random)?.to_string();
        let issued = now();
        let expires = issued + lifetime.as_secs() as i64;
        Ok((Self { id, user: user.to_owned(), label: label.to_owned(), issued, expires, hash }, text))
    }

    /// `None` if the text is not an issued token's.
    pub fn id_in(text: &str) -> Option<&str> {
        Some(text.strip_prefix(PREFIX)?.split_once('_')?.0)
    }

    pub(crate) async fn matches(&self, text: &str) -> bool {
        let (hash, text, turn) = (self.hash.clone(), text.to_owned(), CHECKS.acquire().await);
        let check = move || {
            let _turn = turn;
            PasswordHash::new(&hash).is_ok_and(|hash| Argon2::default().verify_password(text.as_bytes(), &hash).is_ok())
        };
        tokio::task::spawn_blocking(check).await.unwrap_or(false)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("id", &self.id).field("user", &self.user).finish_non_exhaustive()
    }
}

/// In seconds from 1970.
pub(crate) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() as i64)
}
