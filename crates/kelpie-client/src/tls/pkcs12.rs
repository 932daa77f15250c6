//! PKCS#12 stores, and encrypted PKCS#8 keys.

use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error;
use pkcs5::ObjectIdentifier;
use pkcs5::der::{self, AnyRef, Encode, Tag, TagNumber};
use rustls::pki_types::PrivateKeyDer;

use super::store::{Store, StoreError, StoredKey};

pub(super) fn read(bytes: &[u8], password: &str) -> Result<Store, StoreError> {
    let archive = Pkcs12Archive::from_pkcs12(bytes, password).map_err(|error| match error {
        Error::MacError(_) | Error::UnpadError | Error::Pkcs5Error(_) => StoreError::StorePassword,
        Error::UnsupportedEncryptionScheme | Error::UnsupportedMacAlgorithm => StoreError::Cipher,
        _ => StoreError::Malformed,
    })?;
    let key = |der: &[u8]| StoredKey::Plain(PrivateKeyDer::Pkcs8(der.to_vec().into()));
    Ok(Store {
        certificates: archive.certs.iter().map(|bag| bag.cert.as_der().to_vec().into()).collect(),
        keys: archive.keys.iter().map(|bag| key(bag.key.as_der())).collect(),
    })
}

/// Decrypts a key as the only content of a store. Unlike readers of PKCS#8, that of PKCS#12 knows the triple DES
/// that Kafka's Java client long required of keys, and limits the work that a file can demand.
pub(super) fn decrypt_key(encrypted: &[u8], password: &str) -> Result<PrivateKeyDer<'static>, StoreError> {
    let store = store_around(encrypted).map_err(|_| StoreError::Malformed)?;
    match read(&store, password).map(|mut store| store.keys.pop()) {
        Ok(Some(StoredKey::Plain(key))) => Ok(key),
        Err(StoreError::Cipher) => Err(StoreError::Cipher),
        _ => Err(StoreError::KeyPassword),
    }
}

/// A `PFX` without a MAC (RFC 7292, section 4).
fn store_around(encrypted_key: &[u8]) -> der::Result<Vec<u8>> {
    const DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
    const SHROUDED_KEY_BAG: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.10.1.2");
    const EXPLICIT: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };
    const VERSION: u8 = 3;
    let wrap = |tag, content: &[u8]| AnyRef::new(tag, content)?.to_der();
    let typed =
        |kind: ObjectIdentifier, value: &[u8]| wrap(Tag::Sequence, &[kind.to_der()?, wrap(EXPLICIT, value)?].concat());
    let list_of_one = |item: &[u8]| typed(DATA, &wrap(Tag::OctetString, &wrap(Tag::Sequence, item)?)?);
    let safes = list_of_one(&list_of_one(&typed(SHROUDED_KEY_BAG, encrypted_key)?)?)?;
    wrap(Tag::Sequence, &[VERSION.to_der()?, safes].concat())
}
