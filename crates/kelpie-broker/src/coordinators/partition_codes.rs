//! Matching another broker's answers to the partitions that it was asked about.

use kelpie_host::collections::HashMap;
use kelpie_wire::{ErrorCode, Str};

/// The code for each of the partitions, in their order. One that was left out counts as lost on the way.
pub(super) fn codes_in_order<'a>(
    partitions: &[(Str, i32)],
    answers: impl Iterator<Item = ((&'a Str, i32), ErrorCode)>,
) -> Vec<ErrorCode> {
    let codes: HashMap<_, _> = answers.collect();
    let code = |(topic, index): &(Str, i32)| codes.get(&(topic, *index)).copied();
    partitions.iter().map(|partition| code(partition).unwrap_or(ErrorCode::NETWORK_EXCEPTION)).collect()
}
