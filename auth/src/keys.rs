//! The gateway's own secrets: random, made at first start and never changed.

use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{SecureRandom, SystemRandom};
use rustls::crypto::CryptoProvider;
use sqlx::AnyConnection;

use crate::Error;

/// The key from which masking tokens are derived. `Debug` hides it.
#[derive(Clone)]
pub struct MaskingKey(pub(crate) [u8; 32]);

impl MaskingKey {
    /// A key that is kept nowhere, for a run that has no state. Its tokens match no other run's.
    pub fn random() -> Result<Self, Error> {
        random_bytes().map(Self)
    }

    pub fn expose(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Debug for MaskingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MaskingKey(<secret>)")
    }
}

/// The key for one purpose. Of two that are offered the first stays, so every gateway reads the same.
pub(crate) async fn load_or_create(connection: &mut AnyConnection, purpose: &str) -> Result<[u8; 32], Error> {
    sqlx::query("INSERT INTO scrim_key (purpose, secret) VALUES ($1, $2) ON CONFLICT DO NOTHING")
        .bind(purpose)
        .bind(BASE64_STANDARD.encode(random_bytes::<32>()?))
        .execute(&mut *connection)
        .await?;
    let stored = sqlx::query_scalar("SELECT secret FROM scrim_key WHERE purpose = $1").bind(purpose);
    let stored: String = stored.fetch_one(connection).await?;
    decode(&stored).ok_or_else(|| Error::Damaged(format!("the {purpose} key is unreadable")))
}

pub(crate) fn decode<const N: usize>(base64: &str) -> Option<[u8; N]> {
    BASE64_STANDARD.decode(base64).ok()?.try_into().ok()
}

pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::Random)?;
    Ok(bytes)
}

/// Also makes it the process's default, without which an HTTP client cannot be built.
pub fn crypto_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring is the one provider that this build has")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if it has been done before.
    provider.clone().install_default().ok();
    Arc::new(provider)
}
