//! SCRAM-SHA-256 verifiers (RFC 5802 and 7677): enough to check a login, and not enough to make one.

use std::fmt;
use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::{digest, hmac, pbkdf2};

use crate::Error;
use crate::keys::{decode, random_bytes};

/// PostgreSQL's count. Clients repeat this work at each login.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
const MAX_PASSWORD_BYTES: usize = 1024;

/// `Debug` hides its parts, which would let a password be guessed offline.
#[derive(Clone, PartialEq, Eq)]
pub struct Verifier {
    pub iterations: NonZeroU32,
    pub salt: [u8; 16],
    pub stored_key: [u8; 32],
    pub server_key: [u8; 32],
}

impl Verifier {
    /// The password need not be UTF-8, as in PostgreSQL.
    pub fn new(password: &[u8]) -> Result<Self, Error> {
        let flaw = match password {
            [] => "is empty".to_owned(),
            _ if password.len() > MAX_PASSWORD_BYTES => format!("is longer than {MAX_PASSWORD_BYTES} bytes"),
            _ if password.contains(&0) => "holds a NUL byte, which clients cannot send".to_owned(),
            _ => return Ok(Self::derive(password, random_bytes()?)),
        };
        Err(Error::Invalid(format!("the password {flaw}")))
    }

    fn derive(password: &[u8], salt: [u8; 16]) -> Self {
        // PostgreSQL and its clients use the raw bytes of a password that SASLprep rejects or empties.
        let prepared = str::from_utf8(password).ok().and_then(|text| stringprep::saslprep(text).ok());
        let password = prepared.as_deref().filter(|text| !text.is_empty()).map_or(password, str::as_bytes);
        let mut salted = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, &salt, password, &mut salted);
        let salted = hmac::Key::new(hmac::HMAC_SHA256, &salted);
        Self {
            iterations: ITERATIONS,
            salt,
            stored_key: leading(digest::digest(&digest::SHA256, hmac::sign(&salted, b"Client Key").as_ref())),
            server_key: leading(hmac::sign(&salted, b"Server Key")),
        }
    }

    /// One that no password matches, with a salt that is as steady as a real user's.
    pub(crate) fn decoy(key: &hmac::Key, user: &str) -> Self {
        let part = |label: &str| hmac::sign(key, format!("{label}:{user}").as_bytes());
        Self {
            iterations: ITERATIONS,
            salt: leading(part("salt")),
            stored_key: leading(part("stored")),
            server_key: leading(part("server")),
        }
    }

    pub(crate) fn to_stored(&self) -> String {
        let [salt, stored, server] =
            [&self.salt[..], &self.stored_key, &self.server_key].map(|bytes| BASE64_STANDARD.encode(bytes));
        format!("SCRAM-SHA-256${}:{salt}${stored}:{server}", self.iterations)
    }

    pub(crate) fn from_stored(text: &str) -> Option<Self> {
        let (parameters, keys) = text.strip_prefix("SCRAM-SHA-256$")?.split_once('$')?;
        let ((iterations, salt), (stored_key, server_key)) = (parameters.split_once(':')?, keys.split_once(':')?);
        Some(Self {
            iterations: iterations.parse().ok()?,
            salt: decode(salt)?,
            stored_key: decode(stored_key)?,
            server_key: decode(server_key)?,
        })
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Verifier(<secret>)")
    }
}

/// The first bytes of a SHA-256 output.
fn leading<const N: usize>(output: impl AsRef<[u8]>) -> [u8; N] {
    const { assert!(N <= digest::SHA256_OUTPUT_LEN) };
    std::array::from_fn(|index| output.as_ref()[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each was made by PostgreSQL 15 for `CREATE ROLE ... PASSWORD`.
    const FROM_POSTGRES: &[(&str, &str)] = &[
        (
            "plain words",
            "SCRAM-SHA-256$4096:Bwqd15N8mxk8htIpG4fJ0Q==$\
             IrsR7AHKwLQmhwatm+0Mi5E+fVrDxUobmxOvH6qnyuY=:7l/uX9EcLlcNrE/Ht69UYNr8UvCBWPrZio6Yft+lshQ=",
        ),
        (
            "\u{2168}\u{ad}\u{a0}x",
            "SCRAM-SHA-256$4096:DBb+OhWDBJEYZeegv9vjpg==$\
             6TGW3Mw8omvCqEeCwxmctTFBGSmuyli1ryCQhvlk468=:NcWuGGmEEXajH2ge43kxV6yKUVFlPiqRF0V8kC6ltyk=",
        ),
        (
            "bell\u{7}\u{2168}",
            "SCRAM-SHA-256$4096:OKd4Qjk0DUqG2VGNkzu9VQ==$\
             Q8m9j80DPmukVI+AQ7LZ/XPj2HdqiL8MbkcHLyfBbmM=:0L+WRl/isZKswUhNRBHW+noH/m2Eo9lVhNG0CoTjWF8=",
        ),
        (
            "\u{ad}",
            "SCRAM-SHA-256$4096:V3Wkr69EuZQFmMK4ysWLKQ==$\
             iM5ZZxrR2Rl1KDxPXZ248sk09gGQrlHu5Ed4i931jAs=:OqZzTSZyxUTxdl3y8TBdKJSQdt3M6+F1UGJ5gXPFThQ=",
        ),
    ];

    #[test]
    fn verifiers_are_those_that_postgres_makes() {
        for (password, stored) in FROM_POSTGRES {
            let salt = Verifier::from_stored(stored).unwrap().salt;
            assert_eq!(Verifier::derive(password.as_bytes(), salt).to_stored(), *stored, "{password:?}");
        }
    }
}
