//! Several values in one input. They are parted by a mark and have no lengths, so a mutation may resize any of them.

use std::iter;

const MARK: &[u8] = b"\xfe|\xfd";

pub(crate) fn split(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    iter::from_fn(move || {
        let all = rest?;
        let end = all.windows(MARK.len()).position(|window| window == MARK);
        rest = end.map(|end| &all[end + MARK.len()..]);
        Some(&all[..end.unwrap_or(all.len())])
    })
}

pub(crate) fn join(pieces: &[Vec<u8>]) -> Vec<u8> {
    pieces.join(MARK)
}
