//! Judges a server's certificate. webpki does that for those of the web, and `legacy` for the forms that only
//! databases still have.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::legacy::{Legacy, Revoked};

#[derive(Debug)]
pub struct Roots {
    store: RootCertStore,
    /// Those that the operator named. The system's vouch for no legacy form.
    own: Vec<CertificateDer<'static>>,
}

impl Roots {
    pub fn own(certificates: Vec<CertificateDer<'static>>) -> Self {
        Self { store: store(certificates.clone()), own: certificates }
    }

    pub fn of_system() -> Self {
        Self { store: store(rustls_native_certs::load_native_certs().certs), own: Vec::new() }
    }
}

fn store(certificates: Vec<CertificateDer<'static>>) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    store
}

#[derive(Debug)]
pub struct Verifier {
    /// `None` if any certificate will do.
    pub roots: Option<Roots>,
    pub revoked: Vec<Revoked>,
    pub checks_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let is_revoked = |der| Legacy::parse(der).is_none_or(|certificate| certificate.is_among(&self.revoked));
        if !self.revoked.is_empty() && chain.iter().chain([own]).any(is_revoked) {
            return Err(CertificateError::Revoked.into());
        }
        let (parsed, legacy) = (ParsedCertificate::try_from(own), Legacy::parse(own).filter(|_| !roots.own.is_empty()));
        let parsed = || parsed.as_ref().map_err(Clone::clone);
        if !legacy.as_ref().is_some_and(|legacy| legacy.is_trusted(&roots.own, self.algorithms.all, now)) {
            verify_server_cert_signed_by_trust_anchor(parsed()?, &roots.store, chain, now, self.algorithms.all)?;
        }
        if self.checks_name && !legacy.is_some_and(|legacy| legacy.has_common_name(name)) {
            verify_server_name(parsed()?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(legacy) = beyond_webpki(certificate) else {
            return verify_tls12_signature(message, certificate, signed, &self.algorithms);
        };
        let mut of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        match of_scheme.any(|(_, algorithms)| legacy.has_signed(message, signed.signature(), algorithms)) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match beyond_webpki(certificate).and_then(|legacy| legacy.public_key()) {
            Some(key) => verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms),
            None => verify_tls13_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn beyond_webpki<'a>(certificate: &'a CertificateDer) -> Option<Legacy<'a>> {
    ParsedCertificate::try_from(certificate).err().and_then(|_| Legacy::parse(certificate))
}
