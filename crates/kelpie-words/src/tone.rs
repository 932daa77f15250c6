//! How much a piece of text should stand out.

/// What a piece of text is to the reader. Colour only repeats what the words say, since a pipe gets none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    /// Nothing out of the ordinary.
    Plain,
    /// What names or sums up the rest.
    Heading,
    /// What needs a look.
    Warning,
    /// What is broken, or could not be learnt.
    Failure,
    /// What was searched for.
    Found,
    /// What stands around the part that matters.
    Aside,
}
