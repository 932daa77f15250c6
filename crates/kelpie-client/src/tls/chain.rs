//! The rules for a chain of certificates (RFC 5280, section 6).
//!
//! webpki's cannot serve. They refuse what the usual recipes for Kafka make and Java takes, such as a peer's certificate
//! of version 1 or with `CA:TRUE`, and they let any trusted certificate sign others. Signatures are still libraries' work.

use std::rc::Rc;

use aws_lc_rs::signature::{
    RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, RsaParameters, UnparsedPublicKey, VerificationAlgorithm,
};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime};
use webpki::RawPublicKeyEntity;
use x509_parser::asn1_rs::Oid;
use x509_parser::oid_registry::OID_PKCS1_RSASSAPSS;
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509Certificate, X509Extension, X509Version};

use super::names::Name;
use super::refusal::Refusal;
use super::{constraints, pss};

const MIN_RSA_BITS: u32 = 2048;

/// The side of a connection that a certificate is shown by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Client,
    Server,
}

/// A peer's certificate, and after each certificate the one that it names as its issuer.
pub(super) struct Chain<'a>(Vec<Rc<X509Certificate<'a>>>);

impl<'a> Chain<'a> {
    pub(super) fn new(own: X509Certificate<'a>) -> Self {
        Self(vec![Rc::new(own)])
    }

    pub(super) fn with(&self, issuer: Rc<X509Certificate<'a>>) -> Self {
        Self(self.0.iter().cloned().chain([issuer]).collect())
    }

    pub(super) fn own(&self) -> &X509Certificate<'a> {
        &self.0[0]
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn contains(&self, other: &X509Certificate<'_>) -> bool {
        self.0.iter().any(|certificate| certificate.as_raw() == other.as_raw())
    }

    pub(super) fn next_issuer(&self) -> Name {
        Name::new(self.0[self.len() - 1].issuer())
    }

    /// Whether the chain is good, given that its last certificate is trusted.
    pub(super) fn validate(&self, side: Side, now: UnixTime) -> Result<(), Refusal> {
        self.0.windows(2).rev().try_for_each(|pair| check_signature(&pair[0], &pair[1]))?;
        check_dates(self.own(), now)?;
        // One that is itself trusted was chosen for this use, whatever it says.
        if self.len() == 1 {
            return Ok(());
        }
        (1..self.len()).try_for_each(|position| self.check_issuer(position, side, now))?;
        check_critical_extensions(self.own())?;
        check_key_usage(self.own(), side)?;
        check_extended_key_usage(self.own(), side)
    }

    /// Whether every CA may vouch for this host. A wildcard or a common name could otherwise reach past its constraints.
    pub(super) fn allows_host(&self, host: &str) -> bool {
        self.0[1..].iter().all(|issuer| constraints::check(issuer, &[GeneralName::DNSName(host)]).is_ok())
    }

    fn check_issuer(&self, position: usize, side: Side, now: UnixTime) -> Result<(), Refusal> {
        let issuer = &*self.0[position];
        let is_trusted = position == self.len() - 1;
        let basic = issuer.basic_constraints()?.map(|extension| extension.value);
        if !is_ca(issuer, is_trusted)? {
            return Err(Refusal::NotACa);
        }

        // A CA that issues itself a new key adds nothing to the length, and its own name is not constrained.
        let intermediates: Vec<_> = self.0[1..position].iter().filter(|it| !is_self_issued(it)).collect();
        if basic.and_then(|basic| basic.path_len_constraint).is_some_and(|most| intermediates.len() > most as usize) {
            return Err(Refusal::PathTooLong);
        }
        if issuer.name_constraints()?.is_some() {
            for certificate in intermediates.into_iter().chain([&self.0[0]]) {
                let mut names = constraints::names(certificate)?;
                // Java takes a common name for a host's, under the constraints that it heeds: those of intermediates.
                names.extend(constraints::host_in_common_name(certificate, &names).filter(|_| !is_trusted));
                constraints::check(issuer, &names)?;
            }
        }

        if !is_trusted {
            check_critical_extensions(issuer)?;
        }
        // A root stands for as long as it is in the trust store. Any other CA has only what its own issuer granted.
        if !(is_trusted && is_self_issued(issuer)) {
            check_dates(issuer, now)?;
            check_extended_key_usage(issuer, side)?;
        }
        Ok(())
    }
}

/// Whether a certificate may sign others.
pub(super) fn is_ca(certificate: &X509Certificate<'_>, is_trusted: bool) -> Result<bool, Refusal> {
    let basic = certificate.basic_constraints()?;
    Ok(basic.map_or_else(|| is_trusted && is_version_1_root(certificate), |basic| basic.value.ca)
        && certificate.key_usage()?.is_none_or(|usage| usage.value.key_cert_sign()))
}

fn is_self_issued(certificate: &X509Certificate<'_>) -> bool {
    Name::new(certificate.subject()) == Name::new(certificate.issuer())
}

/// Version 1 cannot say whether it is a CA. One that another has signed is what `openssl x509 -req` gives a client.
fn is_version_1_root(certificate: &X509Certificate<'_>) -> bool {
    // Such roots are old, and nothing rests on the strength of a root's own signature.
    let is_signed_with_sha1 = || {
        let key = &certificate.public_key().subject_public_key;
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, key)
            .verify(certificate.tbs_certificate.as_ref(), certificate.signature_value.as_ref())
            .is_ok()
    };
    certificate.version() == X509Version::V1
        && (check_signature(certificate, certificate).is_ok() || is_signed_with_sha1())
}

fn check_signature(certificate: &X509Certificate<'_>, issuer: &X509Certificate<'_>) -> Result<(), Refusal> {
    let message = certificate.tbs_certificate.as_ref();
    let signature = certificate.signature_value.as_ref();
    let stated = &certificate.signature.algorithm;
    let key = issuer.public_key();
    let is_good = if *stated == OID_PKCS1_RSASSAPSS {
        pss::parameters(certificate).ok_or(Refusal::WeakSignature)?.verify_sig(key.raw, message, signature).is_ok()
    } else {
        let is_named = |algorithm: &&dyn SignatureVerificationAlgorithm| {
            Oid::from_der(&algorithm.signature_alg_id()).is_ok_and(|(_, oid)| oid == *stated)
        };
        let supported = default_provider().signature_verification_algorithms.all;
        let algorithms: Vec<_> = supported.iter().copied().filter(is_named).collect();
        if algorithms.is_empty() {
            return Err(Refusal::WeakSignature);
        }
        is_signed_by(issuer, &algorithms, message, signature)
    };
    if is_good {
        Ok(())
    } else if RsaParameters::public_modulus_len(key.subject_public_key.as_ref()).is_ok_and(|bits| bits < MIN_RSA_BITS) {
        Err(Refusal::WeakSignature)
    } else {
        // This is what another CA of the same name leads to.
        Err(Refusal::UnknownIssuer)
    }
}

pub(super) fn is_signed_by(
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

fn check_dates(certificate: &X509Certificate<'_>, now: UnixTime) -> Result<(), Refusal> {
    let validity = certificate.validity();
    let now = now.as_secs().cast_signed();
    if now < validity.not_before.timestamp() {
        Err(Refusal::NotValidYet)
    } else if now > validity.not_after.timestamp() {
        Err(Refusal::Expired)
    } else {
        Ok(())
    }
}

fn check_critical_extensions(certificate: &X509Certificate<'_>) -> Result<(), Refusal> {
    let is_heeded = |extension: &X509Extension<'_>| match extension.parsed_extension() {
        ParsedExtension::BasicConstraints(_)
        | ParsedExtension::KeyUsage(_)
        | ParsedExtension::ExtendedKeyUsage(_)
        | ParsedExtension::SubjectAlternativeName(_)
        | ParsedExtension::NameConstraints(_)
        | ParsedExtension::CRLDistributionPoints(_) => true,
        // Any policy will do, so these matter only where a CA demands that there be one.
        ParsedExtension::CertificatePolicies(_)
        | ParsedExtension::PolicyMappings(_)
        | ParsedExtension::InhibitAnyPolicy(_) => true,
        ParsedExtension::PolicyConstraints(constraints) => constraints.require_explicit_policy.is_none(),
        _ => false,
    };
    let mut critical = certificate.iter_extensions().filter(|extension| extension.critical);
    if critical.all(is_heeded) { Ok(()) } else { Err(Refusal::CriticalExtension) }
}

fn check_key_usage(certificate: &X509Certificate<'_>, side: Side) -> Result<(), Refusal> {
    // Many servers' certificates were made for RSA key exchange, and OpenSSL lets those sign a handshake too.
    let may_sign = certificate.key_usage()?.is_none_or(|usage| {
        usage.value.digital_signature() || (side == Side::Server && usage.value.key_encipherment())
    });
    let has_right_type = certificate.iter_extensions().all(|extension| match (extension.parsed_extension(), side) {
        (ParsedExtension::NSCertType(kind), Side::Client) => kind.ssl_client(),
        (ParsedExtension::NSCertType(kind), Side::Server) => kind.ssl_server(),
        _ => true,
    });
    if may_sign && has_right_type { Ok(()) } else { Err(Refusal::WrongUsage) }
}

fn check_extended_key_usage(certificate: &X509Certificate<'_>, side: Side) -> Result<(), Refusal> {
    let is_allowed = certificate.extended_key_usage()?.is_none_or(|usage| match side {
        Side::Client => usage.value.any || usage.value.client_auth,
        Side::Server => usage.value.any || usage.value.server_auth,
    });
    if is_allowed { Ok(()) } else { Err(Refusal::WrongUsage) }
}
