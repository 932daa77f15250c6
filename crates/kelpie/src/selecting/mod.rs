//! What `search`, `replay` and `timeline` share: the arguments that select records, and the words for what is left out.

mod filters;
mod omissions;
mod range;

pub(crate) use self::filters::{FilterOptions, FormatOptions};
pub(crate) use self::omissions::{LATE, Omissions, note_caveats, note_shown_raw, notice};
pub(crate) use self::range::{PlaceOptions, RangeOptions};
