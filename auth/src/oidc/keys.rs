//! An issuer's public keys: found through its discovery document, kept for a while, and read again when it rotates.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::{AlgorithmParameters, Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Header};
use reqwest::redirect::Policy;
use serde_json::Value;
use tokio::sync::Mutex;
use url::{Host, Url};

use crate::{Error, Refusal, crypto_provider};

/// A key that the issuer has withdrawn is accepted for this long at most, while the issuer answers.
const FRESH_FOR: Duration = Duration::from_secs(300);
const USABLE_FOR: Duration = Duration::from_secs(3600);
/// Anyone can present a token with an unknown key, and must not thereby flood the issuer.
const MIN_FETCH_GAP: Duration = Duration::from_secs(1);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 1 << 20;

pub(super) struct Keys(Arc<Shared>);

struct Shared {
    issuer: String,
    client: reqwest::Client,
    known: RwLock<Option<(Vec<Jwk>, Instant)>>,
    /// When the last fetch ended. Held during one.
    fetched: Mutex<Option<Instant>>,
}

impl Keys {
    pub fn new(issuer: &str) -> Result<Self, Error> {
        let url = safe_url(issuer).filter(|url| url.query().is_none() && url.fragment().is_none());
        let url = url.ok_or_else(|| Error::Invalid("the OIDC issuer must be an https:// URL with no query".into()))?;
        crypto_provider();
        // A redirect or a proxy could take a request in the clear away from this machine.
        let builder = reqwest::Client::builder().redirect(Policy::none()).timeout(FETCH_TIMEOUT);
        let client = if url.scheme() == "http" { builder.no_proxy() } else { builder.https_only(true) }.build();
        let client =
            client.map_err(|error| Error::Invalid(format!("cannot call the OIDC issuer: {}", cause(&error))))?;
        let (known, fetched) = Default::default();
        Ok(Self(Arc::new(Shared { issuer: issuer.to_owned(), client, known, fetched })))
    }

    /// The keys that may have signed a token.
    pub async fn candidates(&self, header: &Header) -> Result<Vec<DecodingKey>, Refusal> {
        if let Some(keys) = self.0.matching(header, FRESH_FOR).filter(|keys| !keys.is_empty()) {
            return Ok(keys);
        }
        // As a task, so that a login which gives up does not abandon the fetch that others wait for.
        tokio::spawn(self.0.clone().refresh(Instant::now())).await.ok();
        self.0.matching(header, USABLE_FOR).ok_or("the issuer's keys cannot be read")
    }
}

impl Shared {
    fn matching(&self, header: &Header, max_age: Duration) -> Option<Vec<DecodingKey>> {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner);
        let (keys, _) = known.as_ref().filter(|(_, read)| read.elapsed() < max_age)?;
        let fits = |key: &&Jwk| {
            (header.kid.is_none() || key.common.key_id == header.kid)
                && key.common.key_algorithm.is_none_or(|own| own.to_string().parse().ok() == Some(header.alg))
        };
        Some(keys.iter().filter(fits).filter_map(|key| DecodingKey::from_jwk(key).ok()).collect())
    }

    async fn refresh(self: Arc<Self>, asked: Instant) {
        let mut fetched = self.fetched.lock().await;
        match *fetched {
            Some(ended) if ended > asked => return,
            Some(ended) => tokio::time::sleep_until((ended + MIN_FETCH_GAP).into()).await,
            None => {}
        }
        match self.fetch().await {
            Ok(keys) => *self.known.write().unwrap_or_else(PoisonError::into_inner) = Some((keys, Instant::now())),
            Err(cause) => tracing::error!(?cause, "cannot read the OIDC issuer's keys"),
        }
        *fetched = Some(Instant::now());
    }

    async fn fetch(&self) -> Result<Vec<Jwk>, String> {
        let about =
            self.get(&format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'))).await?;
        if about["issuer"] != self.issuer {
            return Err(format!("its discovery document names the issuer {}", about["issuer"]));
        }
        let url = about["jwks_uri"].as_str().and_then(safe_url).ok_or("its jwks_uri is not an https:// URL")?;
        let set = self.get(url.as_str()).await?;
        let signs = |key: &Jwk| {
            key.common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature)
                && !matches!(key.algorithm, AlgorithmParameters::OctetKey(_))
        };
        // One key of a kind that the library lacks must not spoil the rest.
        let keys = set["keys"].as_array().ok_or("its key set has no keys")?;
        Ok(keys.iter().filter_map(|key| serde_json::from_value(key.clone()).ok()).filter(signs).collect())
    }

    async fn get(&self, url: &str) -> Result<Value, String> {
        let (mut reply, mut body) = (self.client.get(url).send().await.map_err(|error| cause(&error))?, Vec::new());
        if !reply.status().is_success() {
            return Err(format!("{url} answered {}", reply.status()));
        }
        while let Some(chunk) = reply.chunk().await.map_err(|error| cause(&error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(format!("{url} sent more than 1 MiB"));
            }
        }
        serde_json::from_slice(&body).map_err(|_| format!("{url} did not send JSON"))
    }
}

/// Keys that came in the clear over a network could be anyone's.
fn safe_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| url.username().is_empty() && url.password().is_none())?;
    let is_local = match url.host()? {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    (url.scheme() == "https" || url.scheme() == "http" && is_local).then_some(url)
}

/// The outermost message says only that a request failed.
fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}
