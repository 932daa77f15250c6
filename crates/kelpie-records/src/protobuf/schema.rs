//! Descriptors, as a table of messages that refer to each other by their places in it.

use std::collections::BTreeMap;

use prost_reflect::{FieldDescriptor, FileDescriptor, Kind as Declared, MessageDescriptor};

use crate::binary::{self, Malformed};
use crate::json;

#[derive(Debug, Clone)]
pub(crate) struct Schema {
    /// In the order of their names.
    pub(super) messages: Vec<Message>,
    /// Those at the top of the file itself, in its order.
    roots: Vec<usize>,
    /// Whether message indexes count the messages that stand for maps, as they do in a descriptor and not in text.
    counts_map_entries: bool,
}

/// Two are equal if they give all bytes the same meaning.
impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.messages == other.messages && self.roots == other.roots
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Message {
    pub(super) name: String,
    /// In the order of their numbers.
    pub(super) fields: Vec<Field>,
    children: Vec<usize>,
    is_map_entry: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Field {
    pub(super) number: u32,
    /// A JSON string, with its quotes.
    pub(super) name: Vec<u8>,
    pub(super) kind: Kind,
    pub(super) shape: Shape,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// If it is absent, it is zero.
    Implicit,
    /// It may be absent. The number is that of the first field in its `oneof`, or else its own.
    Optional(u32),
    List,
    Map,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Kind {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Zigzag,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    /// A string too.
    Bytes,
    /// Each number's name, as a JSON string.
    Enum(BTreeMap<i32, Vec<u8>>),
    Message(usize),
}

impl Schema {
    pub(super) fn of(file: &FileDescriptor, counts_map_entries: bool) -> Self {
        let mut all: Vec<_> = file.parent_pool().all_messages().collect();
        all.sort_by(|one, other| one.full_name().cmp(other.full_name()));
        let place = |message: MessageDescriptor| all.partition_point(|it| it.full_name() < message.full_name());
        let message = |message: &MessageDescriptor| Message {
            name: message.full_name().to_owned(),
            fields: message.fields().map(|field| Field::of(&field, place)).collect(),
            children: message.child_messages().map(place).collect(),
            is_map_entry: message.is_map_entry(),
        };
        Self {
            messages: all.iter().map(message).collect(),
            roots: file.messages().map(place).collect(),
            counts_map_entries,
        }
    }

    /// The message with this name, with or without its package.
    pub(crate) fn named(&self, name: &str) -> Option<usize> {
        let has_short_name = |&root: &usize| self.messages[root].name.rsplit('.').next() == Some(name);
        let exact = self.messages.binary_search_by(|message| (*message.name).cmp(name)).ok();
        exact.or_else(|| self.roots.iter().copied().find(has_short_name))
    }

    pub(crate) fn root_names(&self) -> impl Iterator<Item = &str> {
        self.roots.iter().map(|&root| &*self.messages[root].name)
    }

    /// The one message in the file that is no field of another.
    pub(crate) fn outermost(&self) -> Option<usize> {
        let is_in_another = |root: usize| {
            let mut others = self.messages.iter().enumerate().filter(|&(index, _)| index != root);
            others.any(|(_, other)| other.fields.iter().any(|field| field.kind == Kind::Message(root)))
        };
        match self.roots.iter().filter(|&&root| self.roots.len() == 1 || !is_in_another(root)).collect::<Vec<_>>()[..] {
            [&root] => Some(root),
            _ => None,
        }
    }

    /// Reads the indexes that follow a schema's id, and gives the message that they lead to, if the file has it.
    pub(crate) fn indexed(&self, bytes: &mut &[u8]) -> Result<Option<usize>, Malformed> {
        let count = binary::read_signed(bytes)?;
        let mut message = if count == 0 { self.roots.first().copied() } else { None };
        let mut choices = &self.roots[..];
        for _ in 0..count {
            let index = usize::try_from(binary::read_signed(bytes)?).unwrap_or(usize::MAX);
            let is_declared = |choice: &&usize| !self.messages[**choice].is_map_entry;
            let among_all = choices.get(index).filter(is_declared);
            let among_declared = choices.iter().filter(is_declared).nth(index);
            let chosen =
                if self.counts_map_entries { among_all.or(among_declared) } else { among_declared.or(among_all) };
            message = chosen.copied();
            choices = message.map_or(&[], |message| &self.messages[message].children);
        }
        Ok(message)
    }
}

impl Field {
    fn of(field: &FieldDescriptor, place: impl Fn(MessageDescriptor) -> usize) -> Self {
        let first_in_oneof = field.containing_oneof().and_then(|oneof| oneof.fields().map(|it| it.number()).min());
        let shape = match (field.is_map(), field.is_list(), field.supports_presence()) {
            (true, ..) => Shape::Map,
            (_, true, _) => Shape::List,
            (_, _, true) => Shape::Optional(first_in_oneof.unwrap_or(field.number())),
            _ => Shape::Implicit,
        };
        let kind = match field.kind() {
            Declared::Double => Kind::Double,
            Declared::Float => Kind::Float,
            Declared::Int32 => Kind::Int32,
            Declared::Int64 => Kind::Int64,
            Declared::Uint32 => Kind::Uint32,
            Declared::Uint64 => Kind::Uint64,
            Declared::Sint32 | Declared::Sint64 => Kind::Zigzag,
            Declared::Fixed32 => Kind::Fixed32,
            Declared::Fixed64 => Kind::Fixed64,
            Declared::Sfixed32 => Kind::Sfixed32,
            Declared::Sfixed64 => Kind::Sfixed64,
            Declared::Bool => Kind::Bool,
            Declared::String | Declared::Bytes => Kind::Bytes,
            Declared::Message(message) => Kind::Message(place(message)),
            Declared::Enum(declared) => {
                let mut names = BTreeMap::new();
                declared.values().for_each(|it| _ = names.entry(it.number()).or_insert_with(|| json::quote(it.name())));
                Kind::Enum(names)
            }
        };
        Self { number: field.number(), name: json::quote(field.name()), kind, shape }
    }
}
