//! Certificates and private keys, whichever container they came in.

use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::prelude::X509Certificate;

/// Why a container is of no use. The text continues a sentence that begins with its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// It is in no known format, or cut short.
    #[error("is not a whole PEM, PKCS#12 or JKS file")]
    Malformed,
    /// Its password is wrong or missing.
    #[error("cannot be opened with the password given")]
    StorePassword,
    /// The password of the key in it is wrong or missing.
    #[error("has a key that cannot be decrypted; check ssl.key.password")]
    KeyPassword,
    /// It is encrypted in a way that only OpenSSL still reads.
    #[error("is encrypted with an unsupported cipher; `openssl pkcs8 -topk8` converts a key")]
    Cipher,
    /// It has no certificate.
    #[error("holds no certificate")]
    NoCertificate,
    /// It has no private key.
    #[error("holds no private key")]
    NoKey,
    /// Its key is of a kind that cannot sign.
    #[error("has a key that is not RSA of 2,048 bits or more, ECDSA or Ed25519")]
    KeyKind,
    /// None of the certificates is for its key.
    #[error("has a key that belongs to none of its certificates")]
    Mismatch,
}

/// What a container holds. Keys stay as they were stored, since a trust store's are never needed.
#[derive(Default)]
pub(crate) struct Store {
    pub(crate) certificates: Vec<CertificateDer<'static>>,
    pub(super) keys: Vec<StoredKey>,
}

pub(super) enum StoredKey {
    Plain(PrivateKeyDer<'static>),
    /// PKCS#8's `EncryptedPrivateKeyInfo`.
    Encrypted(Vec<u8>),
    /// The same, with the cipher of JKS.
    Jks(Vec<u8>),
    /// Encrypted as OpenSSL did before PKCS#8.
    Traditional,
}

pub(super) fn parse<'a>(der: &'a CertificateDer<'_>) -> Option<X509Certificate<'a>> {
    x509_parser::parse_x509_certificate(der).ok().map(|(_, certificate)| certificate)
}
