//! Declarations as data, so that a test can compare them with Kafka's specs.

use std::ops::RangeInclusive;

use crate::Message;
pub use crate::codec::{Field, Type};

/// One message's declaration.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MessageSchema {
    /// Its name in Kafka's specs.
    pub name: &'static str,
    /// The versions that it covers.
    pub versions: RangeInclusive<i16>,
    /// The first flexible version.
    pub flexible_since: Option<i16>,
    /// A [`Type::Struct`].
    pub body: Type,
}

impl MessageSchema {
    /// The declaration of `M`.
    pub fn of<M: Message>() -> Self {
        Self { name: M::NAME, versions: M::VERSIONS, flexible_since: M::FLEXIBLE_SINCE, body: M::schema() }
    }
}
