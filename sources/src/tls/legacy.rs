//! The certificates that the databases' own manuals make, which OpenSSL takes and webpki does not: those of version 1,
//! those that are their own authority, and those whose host is only in the common name.

use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
    UnixTime,
};
use x509_cert::crl::CertificateList;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::{Certificate, Version};

type Algorithms<'a> = &'a [&'a dyn SignatureVerificationAlgorithm];

pub struct Legacy<'a> {
    der: &'a [u8],
    certificate: Certificate,
}

#[derive(Debug)]
pub struct Revoked {
    issuer: Name,
    serial_number: SerialNumber,
}

/// The lists are the operator's own file, so their signatures add nothing.
pub fn revoked(lists: &[CertificateRevocationListDer]) -> Option<Vec<Revoked>> {
    let mut revoked = Vec::new();
    for list in lists {
        let list: CertificateList = CertificateList::from_der(list).ok()?;
        let (issuer, entries) = (list.tbs_cert_list.issuer, list.tbs_cert_list.revoked_certificates);
        let entries = entries.into_iter().flatten();
        revoked.extend(entries.map(|entry| Revoked { issuer: issuer.clone(), serial_number: entry.serial_number }));
    }
    Some(revoked)
}

impl<'a> Legacy<'a> {
    pub fn parse(der: &'a CertificateDer) -> Option<Self> {
        Some(Self { der, certificate: Certificate::from_der(der).ok()? })
    }

    pub fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'static>> {
        self.certificate.tbs_certificate().subject_public_key_info().to_der().ok().map(Into::into)
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithms: Algorithms) -> bool {
        let key = self.certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes();
        algorithms.iter().any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
    }

    pub fn is_among(&self, revoked: &[Revoked]) -> bool {
        let own = self.certificate.tbs_certificate();
        revoked.iter().any(|it| it.issuer == *own.issuer() && it.serial_number == *own.serial_number())
    }

    /// Whether it is one of the roots itself, or is of version 1 and signed by one of them.
    pub fn is_trusted(&self, roots: &[CertificateDer], algorithms: Algorithms, now: UnixTime) -> bool {
        let own = self.certificate.tbs_certificate();
        let has_issued = |root: Legacy| {
            let signature = self.certificate.signature().raw_bytes();
            root.certificate.tbs_certificate().subject() == own.issuer()
                && root.is_valid(now)
                && own.to_der().is_ok_and(|signed| root.has_signed(&signed, signature, algorithms))
        };
        self.is_valid(now)
            && (roots.iter().any(|root| **root == *self.der)
                || own.version() == Version::V1 && roots.iter().filter_map(Legacy::parse).any(has_issued))
    }

    fn is_valid(&self, now: UnixTime) -> bool {
        let validity = self.certificate.tbs_certificate().validity();
        let [start, end] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
        (start..=end).contains(&now.as_secs())
    }

    /// The common name counts only where there is no alternative name. A `*` stands for one label.
    pub fn has_common_name(&self, host: &ServerName) -> bool {
        let own = self.certificate.tbs_certificate();
        let (Ok(None), Ok(Some(name))) = (own.get_extension::<SubjectAltName>(), own.subject().common_name()) else {
            return false;
        };
        let (name, text) = (name.value(), host.to_str());
        let domain = text.split_once('.').map(|(_, domain)| domain).filter(|_| matches!(host, ServerName::DnsName(_)));
        name.eq_ignore_ascii_case(&text)
            || name.strip_prefix("*.").zip(domain).is_some_and(|(own, domain)| own.eq_ignore_ascii_case(domain))
    }
}
