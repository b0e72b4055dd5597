//! The server's certificate.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use pgwire::api::auth::sasl::scram::ScramServerAuth;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub struct Tls {
    pub(super) acceptor: TlsAcceptor,
    /// Binds a login to this certificate, for clients that ask.
    pub(super) scram: ScramServerAuth,
}

impl Tls {
    /// Both files are PEM, and the first may hold a chain.
    pub fn load(certificate_file: &Path, key_file: &Path) -> Result<Self> {
        let read = |file: &Path| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        let pem = read(certificate_file)?;
        let chain = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        ensure!(!chain.is_empty(), "{} holds no PEM certificate", certificate_file.display());
        // The parser's own error can quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&read(key_file)?)
            .map_err(|_| anyhow!("{} holds no unencrypted PEM private key", key_file.display()))?;
        #[expect(deprecated, reason = "ring is the one provider that this build has")]
        let provider = rustls::crypto::ring::default_provider();
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .with_context(|| format!("cannot use {} with {}", certificate_file.display(), key_file.display()))?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        let mut scram = ScramServerAuth::new();
        if scram.configure_certificate(&pem).is_err() {
            tracing::warn!("channel binding is not offered, because of the certificate's signature algorithm");
        }
        Ok(Self { acceptor: Arc::new(config).into(), scram })
    }
}
