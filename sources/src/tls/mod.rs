//! TLS to a source, as strict as its connection asks.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use scrim_catalog::{Tls, TlsMode};

/// `given` are certificates to trust in place of the system's. The error is a reason that names no path.
pub fn client_config(tls: &Tls, given: Vec<CertificateDer<'static>>) -> Result<ClientConfig, &'static str> {
    let certificates = |file| CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut roots = None;
    if matches!(tls.mode, TlsMode::VerifyCa | TlsMode::VerifyFull) {
        let trusted = match &tls.root_certificate {
            Some(file) => certificates(file).map_err(|_| "its root certificate cannot be read")?,
            None if !given.is_empty() => given,
            None => rustls_native_certs::load_native_certs().certs,
        };
        roots.insert(RootCertStore::empty()).add_parsable_certificates(trusted);
    }
    let provider = Arc::new(provider());
    let verifier = Verifier { roots, checks_name: tls.mode == TlsMode::VerifyFull, provider: provider.clone() };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|_| "TLS is not available")?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    match (&tls.client_certificate, &tls.client_key) {
        (Some(certificate), Some(key)) => {
            let chain = certificates(certificate).map_err(|_| "its client certificate cannot be read")?;
            let key = PrivateKeyDer::from_pem_file(key).map_err(|_| "its client key cannot be read as PEM")?;
            builder.with_client_auth_cert(chain, key).map_err(|_| "its client certificate and key do not match")
        }
        (None, None) => Ok(builder.with_no_client_auth()),
        _ => Err("it needs both a client certificate and a client key"),
    }
}

#[expect(deprecated, reason = "sqlx and pgwire use ring, and the other provider needs cmake to build")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug)]
struct Verifier {
    /// `None` if any certificate will do.
    roots: Option<RootCertStore>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(own)?;
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                roots,
                chain,
                now,
                self.provider.signature_verification_algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
