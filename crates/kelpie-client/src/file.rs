//! Reading the small files that settings name.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Many times the size of a system's whole bundle of certificates.
const MAX_BYTES: u64 = 4 << 20;

/// Reads a config file, a key store or a token, and stops at a size that none of them reaches.
#[expect(clippy::disallowed_methods, reason = "settings and key stores are not on a simulated disk")]
pub fn read_small_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}
