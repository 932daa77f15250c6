//! Deciding whether a broker's certificate is good.
//!
//! The web's rules reject three kinds of certificate that the usual recipes for Kafka produce, and that Java and
//! OpenSSL accept: one that is itself in the trust store, X.509 v1 (from `openssl x509 -req`), and one that names its
//! host only in its common name. They are accepted here too, but only under roots that the user has named.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use webpki::RawPublicKeyEntity;
use x509_parser::prelude::{GeneralName, X509Certificate, X509Version};

use super::store::parse;

/// What is checked of a broker's certificate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Checks {
    IssuerAndName,
    Issuer,
    Nothing,
}

/// The certificates that are trusted.
pub(crate) enum Roots {
    System,
    Named(Vec<CertificateDer<'static>>),
}

impl Roots {
    pub(crate) fn load(&self) -> Vec<CertificateDer<'static>> {
        match self {
            // What cannot be read is left out, and shows as an unknown CA if it was needed.
            Self::System => rustls_native_certs::load_native_certs().certs,
            Self::Named(certificates) => certificates.clone(),
        }
    }
}

/// Judges the certificate of the other side.
#[derive(Debug)]
pub struct Verifier {
    checks: Checks,
    anchors: RootCertStore,
    /// The roots that the user has named. Empty where the system's are used.
    named: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(crate) fn new(roots: Roots, checks: Checks) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.load());
        let named = match roots {
            Roots::System => vec![],
            Roots::Named(certificates) => certificates,
        };
        Self { checks, anchors, named, algorithms: aws_lc_rs::default_provider().signature_verification_algorithms }
    }

    /// The roots, if the user has named them.
    pub fn named_roots(&self) -> Option<&RootCertStore> {
        (!self.named.is_empty()).then_some(&self.anchors)
    }

    /// The verdict on a certificate that is itself trusted, or is v1 and straight from a root. `None` for any other.
    pub fn judge_without_chain(&self, der: &CertificateDer<'_>, now: UnixTime) -> Option<Result<(), Error>> {
        let certificate = parse(der)?;
        (self.named.iter().any(|root| root == der) || self.signed_v1(&certificate))
            .then(|| check_dates(&certificate, now))
    }

    fn check_issuer(&self, der: &CertificateDer<'_>, chain: &[CertificateDer<'_>], now: UnixTime) -> Result<(), Error> {
        if let Some(verdict) = self.judge_without_chain(der, now) {
            return verdict;
        }
        let certificate = parse(der).ok_or(CertificateError::BadEncoding)?;
        if certificate.version() == X509Version::V1 || certificate.subject() == certificate.issuer() {
            return Err(CertificateError::UnknownIssuer.into());
        }
        let parsed = ParsedCertificate::try_from(der)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, &self.anchors, chain, now, self.algorithms.all)
    }

    /// Whether this is a v1 certificate straight from a named root. It has no extensions that could be overlooked.
    fn signed_v1(&self, certificate: &X509Certificate<'_>) -> bool {
        let (signed, signature) = (certificate.tbs_certificate.as_ref(), certificate.signature_value.as_ref());
        certificate.version() == X509Version::V1
            && self.named.iter().filter_map(parse).any(|root| {
                root.subject() == certificate.issuer()
                    && may_sign_any_name(&root)
                    && is_signed_by(&root, self.algorithms.all, signed, signature)
            })
    }

    fn check_name(&self, der: &CertificateDer<'_>, expected: &ServerName<'_>) -> Result<(), Error> {
        if ParsedCertificate::try_from(der).is_ok_and(|parsed| verify_server_name(&parsed, expected).is_ok()) {
            return Ok(());
        }
        let certificate = parse(der).ok_or(CertificateError::BadEncoding)?;
        let (mut hosts, addresses) = alternative_names(&certificate);
        if hosts.is_empty() {
            hosts.extend(certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok()));
            // Name constraints do not bind a common name, so it must not be a way around them.
            let is_allowed = !self.named.is_empty() && self.anchors.roots.iter().all(|r| r.name_constraints.is_none());
            if let ServerName::DnsName(host) = expected
                && is_allowed
                && hosts.iter().any(|pattern| matches_host(pattern, host.as_ref()))
            {
                return Ok(());
            }
        }
        let presented = hosts.into_iter().map(String::from).chain(addresses.iter().map(IpAddr::to_string)).collect();
        Err(CertificateError::NotValidForNameContext { expected: expected.to_owned(), presented }.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.checks != Checks::Nothing {
            self.check_issuer(end_entity, intermediates, now)?;
        }
        if self.checks == Checks::IssuerAndName {
            self.check_name(end_entity, server_name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    // Both of these work from the bare key, because rustls's own parse the certificate and so refuse v1.

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(der).ok_or(CertificateError::BadEncoding)?;
        let mut candidates = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        if candidates.any(|(_, algorithms)| is_signed_by(&certificate, algorithms, message, signed.signature())) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(der).ok_or(CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &certificate.public_key().raw.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn is_signed_by(
    signer: &X509Certificate<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = SubjectPublicKeyInfoDer::from(signer.public_key().raw);
    RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
        algorithms.iter().any(|&algorithm| key.verify_signature(algorithm, message, signature).is_ok())
    })
}

fn may_sign_any_name(root: &X509Certificate<'_>) -> bool {
    matches!(root.name_constraints(), Ok(None))
}

fn check_dates(certificate: &X509Certificate<'_>, now: UnixTime) -> Result<(), Error> {
    let (validity, now) = (certificate.validity(), now.as_secs().cast_signed());
    if now < validity.not_before.timestamp() {
        Err(CertificateError::NotValidYet.into())
    } else if now > validity.not_after.timestamp() {
        Err(CertificateError::Expired.into())
    } else {
        Ok(())
    }
}

fn alternative_names<'a>(certificate: &'a X509Certificate<'_>) -> (Vec<&'a str>, Vec<IpAddr>) {
    let (mut hosts, mut addresses) = (vec![], vec![]);
    let extension = certificate.subject_alternative_name().ok().flatten();
    for name in extension.into_iter().flat_map(|extension| &extension.value.general_names) {
        match *name {
            GeneralName::DNSName(host) => hosts.push(host),
            GeneralName::IPAddress(bytes) => {
                addresses.extend(<[u8; 4]>::try_from(bytes).map(IpAddr::from));
                addresses.extend(<[u8; 16]>::try_from(bytes).map(IpAddr::from));
            }
            _ => {}
        }
    }
    (hosts, addresses)
}

/// A leading `*` stands for exactly one label.
fn matches_host(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest),
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_one_label() {
        for (pattern, host, expected) in [
            ("Kafka.example", "kafka.EXAMPLE", true),
            ("*.example", "kafka.example", true),
            ("*.example", "a.kafka.example", false),
            ("*.example", "example", false),
            ("kafka.example", "kafka.example.org", false),
        ] {
            assert_eq!(matches_host(pattern, host), expected, "{pattern} and {host}");
        }
    }
}
