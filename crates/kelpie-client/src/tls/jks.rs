//! Java's own key store format, the default of `keytool` until Java 8.
//!
//! ```text
//! store        magic, version: u32, count: u32, entries, SHA-1(password, "Mighty Aphrodite", all before)
//! entry        kind: u32, alias: text, created: u64, then
//!                kind 1   key: blob, count: u32, certificates
//!                kind 2   certificate
//! certificate  type: text, DER: blob
//! ```
//!
//! Numbers are big-endian, a text has a u16 length and a blob a u32 length, and a password is hashed as UTF-16.

use std::iter::successors;

use aws_lc_rs::digest::{Digest, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};
use pkcs5::der::{self, AnyRef, Decode};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::store::{Store, StoreError, StoredKey};

pub(super) const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const VERSION: u32 = 2;
const PRIVATE_KEY: u32 = 1;
const TRUSTED_CERTIFICATE: u32 = 2;

/// As in Java, certificates can be read without the password, which only vouches for them.
pub(super) fn read(bytes: &[u8], password: Option<&str>) -> Result<Store, StoreError> {
    let (content, checksum) = bytes.split_last_chunk::<SHA1_OUTPUT_LEN>().ok_or(StoreError::Malformed)?;
    let store = Cursor(content).store().ok_or(StoreError::Malformed)?;
    match password {
        Some(password) if hash(password, &[b"Mighty Aphrodite", content]).as_ref() != checksum => {
            Err(StoreError::StorePassword)
        }
        _ => Ok(store),
    }
}

/// A key is stored as a salt, the key XORed with a chain of hashes that starts from the salt, and a checksum.
pub(super) fn decrypt_key(stored: &[u8], password: &str) -> Result<PrivateKeyDer<'static>, StoreError> {
    let data = encrypted_data(stored).map_err(|_| StoreError::Malformed)?;
    let (salt, rest) = data.split_first_chunk::<SHA1_OUTPUT_LEN>().ok_or(StoreError::Malformed)?;
    let (encrypted, checksum) = rest.split_last_chunk::<SHA1_OUTPUT_LEN>().ok_or(StoreError::Malformed)?;
    let hashes = successors(Some(hash(password, &[salt])), |previous| Some(hash(password, &[previous.as_ref()])));
    let key: Vec<_> = hashes.flat_map(|hash| hash.as_ref().to_vec()).zip(encrypted).map(|(a, b)| a ^ b).collect();
    if hash(password, &[&key]).as_ref() != checksum {
        return Err(StoreError::KeyPassword);
    }
    Ok(PrivateKeyDer::Pkcs8(key.into()))
}

fn encrypted_data(encrypted_private_key_info: &[u8]) -> der::Result<&[u8]> {
    AnyRef::from_der(encrypted_private_key_info)?.sequence(|fields| {
        let _algorithm = AnyRef::decode(fields)?;
        Ok(AnyRef::decode(fields)?.value())
    })
}

fn hash(password: &str, parts: &[&[u8]]) -> Digest {
    let input: Vec<_> = password.encode_utf16().flat_map(u16::to_be_bytes).chain(parts.concat()).collect();
    digest(&SHA1_FOR_LEGACY_USE_ONLY, &input)
}

/// The bytes that are yet to be read.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn store(mut self) -> Option<Store> {
        let mut store = Store::default();
        self.take(MAGIC.len())?;
        self.number().filter(|&version| version == VERSION)?;
        for _ in 0..self.number()? {
            let kind = self.number()?;
            let _alias = self.text()?;
            let _created = self.take(size_of::<u64>())?;
            let certificates = match kind {
                PRIVATE_KEY => {
                    store.keys.push(StoredKey::Jks(self.blob()?.to_vec()));
                    self.number()?
                }
                TRUSTED_CERTIFICATE => 1,
                _ => return None,
            };
            for _ in 0..certificates {
                store.certificates.push(self.certificate()?);
            }
        }
        Some(store)
    }

    fn certificate(&mut self) -> Option<CertificateDer<'static>> {
        let _kind = self.text()?;
        Some(self.blob()?.to_vec().into())
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = u16::from_be_bytes(self.take(2)?.try_into().ok()?);
        self.take(length.into())
    }

    fn blob(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.take(length.try_into().ok()?)
    }

    fn number(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(self.take(4)?.try_into().ok()?))
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}
