//! Names in arguments that may be any text, such as those of users and client ids.

use kelpie_wire::Str;

/// The longest string that a request can carry.
const MAX_BYTES: usize = i16::MAX as usize;

/// An empty name is most likely a variable that was not set.
pub(super) fn name(text: &str) -> Result<Str, &'static str> {
    (1..=MAX_BYTES).contains(&text.len()).then(|| text.into()).ok_or("a name has 1 to 32,767 bytes")
}
