//! The types of fields, in the terms of Kafka's specs.

use std::ops::RangeInclusive;

use super::{Wire, Writer};

/// The type of a field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Type {
    /// By its name in the specs: `int32`, `string`, `records`.
    Primitive(&'static str),
    /// Any number of elements.
    Array(Box<Type>),
    /// Fields, in order.
    Struct(Vec<Field>),
    /// A value or null. A number whose absence is written as -1 is a plain primitive.
    Nullable(Box<Type>),
}

/// One field's declaration.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    /// The spec's name, in snake case.
    pub name: &'static str,
    /// Its type.
    pub ty: Type,
    /// The versions that have it.
    pub versions: RangeInclusive<i16>,
    /// The first version in which a [`Type::Nullable`] may be null.
    pub null_since: i16,
    /// Its tag, if it is a tagged field.
    pub tag: Option<u32>,
    /// Its default, as a flexible version encodes it.
    pub default: Vec<u8>,
}

impl Field {
    /// The declaration of a field of type `T`.
    pub fn of<T: Wire>(
        name: &'static str,
        versions: RangeInclusive<i16>,
        null_since: i16,
        tag: Option<u32>,
        default: &T,
    ) -> Self {
        let mut writer = Writer::flexible();
        writer.put(default);
        let name = name.trim_start_matches("r#");
        Self { name, ty: T::schema(), versions, null_since, tag, default: writer.finish().bytes }
    }
}
