//! TLS to a source, as strict as its connection asks.

mod legacy;
mod verifier;

use std::path::Path;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use scrim_catalog::{Tls, TlsMode};
use verifier::{Roots, Verifier};

/// `given` are certificates to trust in place of the system's. The error is a reason that names no path.
pub fn client_config(tls: &Tls, given: Vec<CertificateDer<'static>>) -> Result<ClientConfig, &'static str> {
    let roots = match &tls.root_certificate {
        _ if tls.mode < TlsMode::VerifyCa => None,
        Some(file) => Some(Roots::own(read_all(file).ok_or("its root certificate cannot be read")?)),
        None if !given.is_empty() => Some(Roots::own(given)),
        None => Some(Roots::of_system()),
    };
    let lists = tls.revocation_list.as_deref().map(|file| read_all(file).and_then(|lists| legacy::revoked(&lists)));
    let revoked = lists.map(|revoked| revoked.ok_or("its revocation list cannot be read")).transpose()?;
    let provider = Arc::new(provider());
    let verifier = Verifier {
        roots,
        revoked: revoked.unwrap_or_default(),
        checks_name: tls.mode == TlsMode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|_| "TLS is not available")?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    match (&tls.client_certificate, &tls.client_key) {
        (Some(certificate), Some(key)) => {
            let chain = read_all(certificate).ok_or("its client certificate cannot be read")?;
            // The JDBC driver's keys are DER.
            let as_der = || PrivateKeyDer::try_from(std::fs::read(key).ok()?).ok();
            let key = PrivateKeyDer::from_pem_file(key).ok().or_else(as_der).ok_or("its client key cannot be read")?;
            builder.with_client_auth_cert(chain, key).map_err(|_| "its client certificate and key do not match")
        }
        (None, None) => Ok(builder.with_no_client_auth()),
        _ => Err("it needs both a client certificate and a client key"),
    }
}

/// `None` unless the PEM file has at least one.
fn read_all<T: PemObject>(file: &Path) -> Option<Vec<T>> {
    T::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>).ok().filter(|all| !all.is_empty())
}

#[expect(deprecated, reason = "sqlx and pgwire use ring, and the other provider needs cmake to build")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// 128 bits that nobody can guess.
pub fn random_hex() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    provider().secure_random.fill(&mut bytes).map_err(|_| std::io::Error::other("there are no random numbers"))?;
    Ok(hex::encode(bytes))
}
