//! A `server.properties` file.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};
use kelpie_settings::{is_secret, parse_properties};

/// Far more than any `server.properties`. It stops a wrong path, such as a segment's, from being read whole.
const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub(super) fn read_config(path: &Path) -> anyhow::Result<Vec<(String, String)>> {
    let read = || {
        let mut contents = Vec::new();
        File::open(path)?.take(MAX_CONFIG_BYTES + 1).read_to_end(&mut contents)?;
        ensure!(contents.len() as u64 <= MAX_CONFIG_BYTES, "it is larger than {} MiB", MAX_CONFIG_BYTES >> 20);
        Ok(parse_properties(&contents)?)
    };
    read().with_context(|| format!("cannot read the settings in {path:?}"))
}

/// A warning, if every user of the machine can read a secret in the file.
pub(super) fn exposure(path: &Path, pairs: &[(String, String)]) -> Option<String> {
    let metadata = path.metadata().ok().filter(|it| it.is_file() && it.permissions().mode() & 0o004 != 0);
    let name = metadata.and(written_secret(pairs))?;
    Some(format!("{path:?} holds {name}, and every user of this machine can read it; use chmod o-r"))
}

/// The name of a secret that is written out, and not left to a provider.
pub(super) fn written_secret(pairs: &[(String, String)]) -> Option<&str> {
    pairs.iter().find(|(name, value)| is_secret(name) && !value.contains("${")).map(|(name, _)| name.as_str())
}
