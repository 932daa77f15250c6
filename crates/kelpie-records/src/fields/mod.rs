//! The fields of a record, one by one: where each is, how to filter by it, and how records differ in them.
//!
//! All of it works on compact JSON text, so no number is rounded.

mod changes;
mod contrast;
mod field;
mod leaves;
mod path;
#[cfg(test)]
mod tests;

pub use self::changes::{Change, Changes, changes};
pub use self::contrast::{Contrast, Difference, Side};
pub use self::field::{Field, Filter};
pub use self::leaves::{children, leaves};
pub use self::path::Path;

/// A container that lies deeper is taken whole. Each level costs another pass over the text within it.
const MAX_DEPTH: usize = 32;
/// A longer name or value makes no filter, since that would have to fit into a URL.
const MAX_OPERAND_BYTES: usize = 200;

/// At most so many characters, of which the last is `…` if any were left out.
pub fn cut(text: &str, max_chars: usize) -> String {
    let mut starts = text.char_indices().skip(max_chars.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some((end, _)), Some(_)) => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}
