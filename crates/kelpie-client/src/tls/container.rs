//! Opening any of the containers that people keep certificates and private keys in.
//!
//! A container is told by its content, since a declared type is often wrong: `keytool` has long written PKCS#12 into
//! files that everybody names `.jks`.

use std::iter::successors;

use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::sign::CertifiedKey;

use super::names::Name;
use super::store::{Store, StoreError, StoredKey, parse};
use super::{jks, pem, pkcs12};

impl Store {
    pub(crate) fn open(bytes: &[u8], password: Option<&str>) -> Result<Self, StoreError> {
        if bytes.starts_with(&jks::MAGIC) {
            jks::read(bytes, password)
        } else if let Some(text) = pem::text(bytes) {
            pem::read(&text)
        } else if parse(&bytes.into()).is_some() {
            Ok(Self { certificates: vec![bytes.to_vec().into()], keys: vec![] })
        } else {
            pkcs12::read(bytes, password.unwrap_or_default())
        }
    }

    /// The first key, with its certificate and as many of that one's issuers as are here.
    pub(crate) fn identity(self, key_password: &str) -> Result<CertifiedKey, StoreError> {
        let key = match self.keys.into_iter().next().ok_or(StoreError::NoKey)? {
            StoredKey::Plain(key) => key,
            StoredKey::Encrypted(key) => pkcs12::decrypt_key(&key, key_password)?,
            StoredKey::Jks(key) => jks::decrypt_key(&key, key_password)?,
            StoredKey::Traditional => return Err(StoreError::Cipher),
        };
        let key = any_supported_type(&key).map_err(|_| StoreError::KeyKind)?;
        let public_key = key.public_key().ok_or(StoreError::KeyKind)?;
        let all: Vec<_> = self.certificates.iter().filter_map(parse).collect();
        let own = all.iter().find(|certificate| certificate.public_key().raw == public_key.as_ref());
        let own = own.ok_or(if all.is_empty() { StoreError::NoCertificate } else { StoreError::Mismatch })?;
        let chain = successors(Some(own), |child| {
            let issuer = Name::new(child.issuer());
            all.iter().find(|parent| Name::new(parent.subject()) == issuer && parent.subject() != child.subject())
        });
        // Certificates that issue each other would make the chain endless.
        let chain = chain.take(all.len()).map(|certificate| certificate.as_raw().to_vec().into()).collect();
        Ok(CertifiedKey::new(chain, key.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_container_causes_a_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let starts: [&[u8]; _] = [
            b"",
            b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x01\0\0\0\x01",
            b"\xfe\xed\xfe\xed",
            b"-----BEGIN A-----",
            b"\x30",
        ];
        for _ in 0..5_000 {
            let mut bytes = starts[random.usize(..starts.len())].to_vec();
            bytes.extend((0..random.usize(..64)).map(|_| [0, 0, 0, 1, 2, b'-', 0x30, 0xff][random.usize(..8)]));
            let password = random.bool().then_some("password");
            assert!(Store::open(&bytes, password).and_then(|store| store.identity("")).is_err());
        }
    }
}
