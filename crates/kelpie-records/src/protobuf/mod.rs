//! Protobuf's binary encoding, read with a `.proto` file.
//!
//! The JSON has the file's own names for fields, and numbers for 64-bit integers. A field that proto3 leaves out for
//! being zero is shown, so that `.cents == 0` finds it. A field that the file lacks is shown under its number.

mod compile;
mod decode;
mod schema;
#[cfg(test)]
mod tests;
mod well_known;
mod wire;

pub(crate) use self::compile::compile;
pub(crate) use self::schema::Schema;
