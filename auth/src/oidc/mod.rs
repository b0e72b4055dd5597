//! Bearer tokens of an OpenID Connect issuer: signed JWTs, checked here against the issuer's published `keys`.
//! What their `claims` mean is the operator's to say.

mod claims;
mod keys;
mod open;

pub use claims::ClaimMapping;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, Validation};
use keys::Keys;
use serde_json::Value;

use crate::{Credential, Error, Principal, Refusal};

pub struct Issuer {
    url: String,
    audience: String,
    mapping: ClaimMapping,
    keys: Keys,
}

impl Issuer {
    /// `url` is as the tokens' `iss` has it. The issuer is not contacted before a login needs it.
    pub fn new(url: String, audience: String, mapping: ClaimMapping) -> Result<Self, Error> {
        mapping.validate()?;
        if audience.is_empty() {
            return Err(Error::Invalid("the OIDC audience is empty".to_owned()));
        }
        if let Some(claim) = open::telling_claim(&url)
            && !mapping.required.keys().any(|claim| open::can_tell_users_apart(claim))
        {
            return Err(Error::Invalid(format!(
                "anyone can get a token from {url}, so say who may log in: --oidc-require-claim {claim}=VALUE"
            )));
        }
        Ok(Self { keys: Keys::new(&url)?, url, audience, mapping })
    }

    pub async fn check(&self, token: &str) -> Result<Principal, Refusal> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| "the token is malformed")?;
        // With these, whoever knows the key can sign, and an issuer's keys are public.
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err("the token is not signed with a private key");
        }
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&open::spellings(&self.url));
        validation.set_audience(&[&self.audience]);
        // This has the library's minute of leeway, for an issuer whose clock is ahead. Expiry has none.
        validation.validate_nbf = true;
        let mut outcome = Err("the issuer has no key for the token");
        for key in self.keys.candidates(&header).await? {
            outcome = jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(|error| refusal(error.kind()));
            if !matches!(outcome, Err(WRONG_SIGNATURE)) {
                break;
            }
        }
        let claims = outcome?.claims;
        let (name, access) = self.mapping.read(&claims)?;
        let credential = Credential::Oidc { access, expires: claims["exp"].as_f64().unwrap_or(0.0) as i64 };
        if credential.has_expired() { Err(EXPIRED) } else { Ok(Principal { name, credential }) }
    }
}

const WRONG_SIGNATURE: Refusal = "the token's signature is wrong";
const EXPIRED: Refusal = "the token has expired";

fn refusal(kind: &ErrorKind) -> Refusal {
    match kind {
        ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => WRONG_SIGNATURE,
        ErrorKind::ExpiredSignature => EXPIRED,
        ErrorKind::ImmatureSignature => "the token is not valid yet",
        ErrorKind::InvalidIssuer => "the token is another issuer's",
        ErrorKind::InvalidAudience => "the token is for another audience",
        ErrorKind::MissingRequiredClaim(_) => "the token lacks exp, iss or aud",
        _ => "the token is malformed",
    }
}
