//! What a filter may not do in a [confined](crate::confine) process.

use super::InvalidJq;
use crate::confinement::is_confined;

/// What reads the environment, a file or stdin in jq. Of these, jaq's libraries give us `env` and the two that read the
/// machine's time zone. There is no way to a function but by its name, so one that is left out cannot be reached.
const AMBIENT: [&str; 7] = ["env", "$ENV", "localtime", "strflocaltime", "input", "inputs", "input_filename"];
/// jaq's parser recurses, and how much the stack takes depends on the build.
const MAX_NESTING: usize = 128;

pub(super) fn forbids(name: &str) -> bool {
    is_confined() && AMBIENT.contains(&name)
}

/// It counts the brackets in strings too, of which no sensible filter leaves so many open.
pub(super) fn check_nesting(text: &str) -> Result<(), InvalidJq> {
    let mut depths = text.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'(' | b'[' | b'{' => *depth += 1,
            b')' | b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    if is_confined() && depths.any(|depth| depth > MAX_NESTING) {
        return Err(InvalidJq(format!("its brackets are nested more than {MAX_NESTING} deep")));
    }
    Ok(())
}
