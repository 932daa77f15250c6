//! Certificates that are signed with RSA-PSS.
//!
//! webpki knows only a salt as long as the digest, which is not OpenSSL's default, and no key that is for PSS alone.

use aws_lc_rs::signature::{
    RSA_PSS_2048_8192_SHA256, RSA_PSS_2048_8192_SHA384, RSA_PSS_2048_8192_SHA512, RsaParameters, RsaPssSaltLength,
};
use x509_parser::oid_registry::{OID_NIST_HASH_SHA256, OID_NIST_HASH_SHA384, OID_NIST_HASH_SHA512};
use x509_parser::prelude::X509Certificate;
use x509_parser::signature_algorithm::SignatureAlgorithm;

/// How to verify a certificate's signature, if that is by PSS with one supported digest for both message and mask.
pub(super) fn parameters(certificate: &X509Certificate<'_>) -> Option<RsaParameters> {
    let Ok(SignatureAlgorithm::RSASSA_PSS(stated)) = SignatureAlgorithm::try_from(&certificate.signature) else {
        return None;
    };
    let digest = stated.hash_algorithm_oid();
    let mask = stated.mask_gen_algorithm().ok()?;
    let supported = [
        (OID_NIST_HASH_SHA256, &RSA_PSS_2048_8192_SHA256),
        (OID_NIST_HASH_SHA384, &RSA_PSS_2048_8192_SHA384),
        (OID_NIST_HASH_SHA512, &RSA_PSS_2048_8192_SHA512),
    ];
    let (_, parameters) = supported.into_iter().find(|(oid, _)| oid == digest && *oid == mask.hash)?;
    Some(parameters.copy_with_pss_salt_length(RsaPssSaltLength::Custom(stated.salt_length().try_into().ok()?)))
}
