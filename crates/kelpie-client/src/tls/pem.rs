//! PEM, also as it looks inside a properties file, where its line breaks have become spaces or `\n`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustls::pki_types::PrivateKeyDer;

use super::store::{Store, StoreError, StoredKey};

const BEGIN: &str = "-----BEGIN ";

/// The bytes as text, if they are PEM.
pub(super) fn text(bytes: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(bytes);
    text.contains(BEGIN).then(|| text.replace("\\r", "").replace("\\n", "\n"))
}

pub(super) fn read(text: &str) -> Result<Store, StoreError> {
    let mut store = Store::default();
    for block in text.split(BEGIN).skip(1) {
        let (label, rest) = block.split_once("-----").ok_or(StoreError::Malformed)?;
        let (body, _) = rest.split_once("-----END ").ok_or(StoreError::Malformed)?;
        let der = || BASE64_STANDARD.decode(body.replace(char::is_whitespace, "")).map_err(|_| StoreError::Malformed);
        match label {
            _ if body.contains("Proc-Type:") => store.keys.push(StoredKey::Traditional),
            "CERTIFICATE" => store.certificates.push(der()?.into()),
            "ENCRYPTED PRIVATE KEY" => store.keys.push(StoredKey::Encrypted(der()?)),
            "PRIVATE KEY" => store.keys.push(StoredKey::Plain(PrivateKeyDer::Pkcs8(der()?.into()))),
            "RSA PRIVATE KEY" => store.keys.push(StoredKey::Plain(PrivateKeyDer::Pkcs1(der()?.into()))),
            "EC PRIVATE KEY" => store.keys.push(StoredKey::Plain(PrivateKeyDer::Sec1(der()?.into()))),
            _ => {}
        }
    }
    Ok(store)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_breaks_may_take_any_form() {
        for line_break in ["\n", "\r\n", " ", "", "\\n", "\\r\\n"] {
            let lines = ["subject=a", "-----BEGIN CERTIFICATE-----", "AQID", "BA==", "-----END CERTIFICATE-----"];
            let store = read(&text(lines.join(line_break).as_bytes()).unwrap()).unwrap();
            assert_eq!(store.certificates, [vec![1, 2, 3, 4].into()], "{line_break:?}");
        }
    }

    #[test]
    fn a_block_without_its_end_is_refused() {
        assert_eq!(read("-----BEGIN CERTIFICATE-----\nAQID").err(), Some(StoreError::Malformed));
    }
}
