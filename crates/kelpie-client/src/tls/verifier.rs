//! Deciding whether the other side's certificate is good. Every connection to a broker, a node or an identity provider,
//! and every one from a client, is judged here.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};
use x509_parser::prelude::{GeneralName, X509Certificate, X509Version};

use super::chain::{Chain, Side, is_signed_by};
use super::refusal::Refusal;
use super::store::parse;
use super::trust::TrustStore;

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
    fn load(&self) -> Vec<CertificateDer<'static>> {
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
    trusted: TrustStore,
    /// Whether the user has named what is trusted, and so it is not the system's roots.
    is_private: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(crate) fn new(roots: &Roots, checks: Checks) -> Self {
        Self {
            checks,
            trusted: TrustStore::new(roots.load()),
            is_private: matches!(roots, Roots::Named(_)),
            algorithms: aws_lc_rs::default_provider().signature_verification_algorithms,
        }
    }

    /// The subjects of the certificates that the user has named as trusted. None for the system's roots.
    pub fn named_subjects(&self) -> Vec<DistinguishedName> {
        if self.is_private { self.trusted.subjects() } else { vec![] }
    }

    /// Those of the certificates that the user has named as trusted which may sign others.
    pub fn named_cas(&self) -> Vec<CertificateDer<'static>> {
        if self.is_private { self.trusted.cas() } else { vec![] }
    }

    /// Judges a client's certificate, with the others that it sent.
    pub fn verify_client(
        &self,
        own: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        self.trusted.chain(own, others, Side::Client, now)?;
        Ok(())
    }

    fn check_name(&self, chain: &Chain<'_>, expected: &ServerName<'_>) -> Result<(), Error> {
        let (mut hosts, addresses) = alternative_names(chain.own())?;
        // The usual recipes for Kafka name the host there alone. Public CAs never do.
        if hosts.is_empty() && self.is_private {
            hosts.extend(chain.own().subject().iter_common_name().filter_map(|name| name.as_str().ok()));
        }
        match expected {
            ServerName::IpAddress(address) if addresses.contains(&IpAddr::from(*address)) => Ok(()),
            ServerName::DnsName(host) if hosts.iter().any(|pattern| matches_host(pattern, host.as_ref())) => {
                if chain.allows_host(host.as_ref()) { Ok(()) } else { Err(Refusal::NameNotAllowed.into()) }
            }
            _ => {
                let presented = hosts.into_iter().map(String::from).chain(addresses.iter().map(IpAddr::to_string));
                let expected = expected.to_owned();
                let presented = presented.collect();
                Err(CertificateError::NotValidForNameContext { expected, presented }.into())
            }
        }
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
            let chain = self.trusted.chain(end_entity, intermediates, Side::Server, now)?;
            // No public CA issues version 1, so that takes a CA that the user has named.
            if !self.is_private && chain.own().version() == X509Version::V1 {
                return Err(Refusal::UnknownIssuer.into());
            }
            if self.checks == Checks::IssuerAndName {
                self.check_name(&chain, server_name)?;
            }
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

fn alternative_names<'a>(certificate: &'a X509Certificate<'_>) -> Result<(Vec<&'a str>, Vec<IpAddr>), Refusal> {
    let mut hosts = vec![];
    let mut addresses = vec![];
    let extension = certificate.subject_alternative_name()?;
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
    Ok((hosts, addresses))
}

/// A `*` in the first label stands for any part of that label, as in Java and OpenSSL.
fn matches_host(pattern: &str, host: &str) -> bool {
    let pattern = pattern.to_ascii_lowercase();
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    let by_wildcard = || {
        let (first, domain) = pattern.split_once('.')?;
        let (label, rest) = host.split_once('.')?;
        let (start, end) = first.split_once('*')?;
        Some(domain == rest && label.strip_prefix(start)?.ends_with(end))
    };
    pattern == host || by_wildcard() == Some(true)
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
            ("*", "kafka", false),
            ("kafka-*.example", "kafka-1.example.", true),
            ("kafka-*.example", "other-1.example", false),
            ("kafka.*", "kafka.example", false),
            ("kafka.example", "kafka.example.org", false),
        ] {
            assert_eq!(matches_host(pattern, host), expected, "{pattern} and {host}");
        }
    }
}
