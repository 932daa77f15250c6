//! Avro's binary encoding, read with the schema that wrote it.
//!
//! `apache-avro` builds a tree for each record, wraps unions and leaves logical types raw. This writes JSON as it reads.

mod decode;
mod schema;
#[cfg(test)]
mod tests;

pub(crate) use self::schema::Schema;
