//! The formats that a user can name.

use std::io;
use std::path::{Path, PathBuf};

use crate::binary::Malformed;
use crate::confinement::is_confined;
use crate::frame::Frame;
use crate::wanted::Wanted;
use crate::{avro, protobuf};

/// How the bytes of keys or of values are read.
#[derive(Debug, Clone, Default)]
pub struct Format(pub(crate) Kind);

#[derive(Debug, Clone, Default)]
pub(crate) enum Kind {
    /// By the registry if the bytes name a schema, or else as JSON, or else as text.
    #[default]
    Auto,
    Registry,
    Json,
    Text,
    Hex,
    /// Big-endian and signed, as Java's serializers write it.
    Integer,
    Local(Local),
}

/// A schema from a file, for payloads with or without a schema's id.
#[derive(Debug, Clone)]
pub(crate) enum Local {
    Avro(avro::Schema),
    Protobuf { schema: protobuf::Schema, named: Option<usize>, outermost: Option<usize> },
}

/// Why some text is not a [`Format`].
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum InvalidFormat {
    #[error("a format is auto, registry, json, text, hex, int, FILE.avsc, FILE.proto or FILE.proto#MESSAGE")]
    Unknown,
    #[error("a format here is auto, registry, json, text, hex or int, and cannot be a file")]
    Confined,
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("{} is not a schema: {}", .0.display(), .1)]
    Schema(PathBuf, String),
    #[error("{} has no message {}; it has {}", .0.display(), .1, .2)]
    Message(PathBuf, String, String),
}

impl Format {
    /// Reads a format's name, or the schema that it is the path of.
    pub fn parse(text: &str, read: fn(&Path) -> io::Result<String>) -> Result<Self, InvalidFormat> {
        let lowercase = text.trim().to_ascii_lowercase();
        Ok(Self(match &*lowercase {
            "auto" => Kind::Auto,
            "registry" | "avro" | "protobuf" => Kind::Registry,
            "json" => Kind::Json,
            "text" | "string" => Kind::Text,
            "hex" => Kind::Hex,
            "int" | "integer" | "long" | "short" | "int16" | "int32" | "int64" => Kind::Integer,
            _ if is_confined() => return Err(InvalidFormat::Confined),
            _ => Kind::Local(Local::open(text, read)?),
        }))
    }
}

impl Local {
    fn open(text: &str, read: fn(&Path) -> io::Result<String>) -> Result<Self, InvalidFormat> {
        let extension = |path: &str| Some(Path::new(path).extension()?.to_str()?.to_ascii_lowercase());
        let named = text.rsplit_once('#').filter(|(path, _)| extension(path).as_deref() == Some("proto"));
        let (path, message) = named.map_or((text, None), |(path, message)| (path, Some(message)));
        let is_avro = match extension(path).as_deref() {
            Some("avsc" | "json") => true,
            Some("proto") => false,
            _ => return Err(InvalidFormat::Unknown),
        };
        let path = Path::new(path);
        let contents = read(path).map_err(|error| InvalidFormat::Unreadable(path.into(), error))?;
        let invalid = |why| InvalidFormat::Schema(path.into(), why);
        if is_avro {
            return avro::Schema::parse([], &contents).map(Self::Avro).map_err(invalid);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (own_name, absolute) = (name.clone(), std::path::absolute(path).unwrap_or_else(|_| path.into()));
        // An import is relative to the root of a tree of files, which is one of the directories above this one.
        let sources = move |name: &str| match name == own_name {
            true => Some(contents.clone()),
            false => absolute.ancestors().skip(1).find_map(|directory| read(&directory.join(name)).ok()),
        };
        let schema = protobuf::compile(&name, Box::new(sources)).map_err(invalid)?;
        if schema.root_names().next().is_none() {
            return Err(invalid("it declares no message".into()));
        }
        let unknown = |name: &str| {
            InvalidFormat::Message(path.into(), name.into(), schema.root_names().collect::<Vec<_>>().join(", "))
        };
        let named = message.map(|name| schema.named(name).ok_or_else(|| unknown(name))).transpose()?;
        Ok(Self::Protobuf { named, outermost: schema.outermost(), schema })
    }

    pub(crate) fn decode(
        &self,
        bytes: &[u8],
        frame: Option<Frame<'_>>,
        wanted: &Wanted,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        match (self, frame) {
            (Self::Avro(schema), None) => schema.decode(bytes, wanted, out),
            // Bare Avro may begin with a zero too. Only the right reading is likely to end with the bytes.
            (Self::Avro(schema), Some(frame)) => schema.decode(frame.payload(), wanted, out).or_else(|error| {
                out.clear();
                schema.decode(bytes, wanted, out).map_err(|_| error)
            }),
            (Self::Protobuf { schema, named, .. }, Some(frame)) => decode_indexed(schema, *named, frame, wanted, out),
            (Self::Protobuf { schema, named, outermost }, None) => {
                let unnamed = Malformed::Other("may be any of the file's messages; name one, as in FILE.proto#MESSAGE");
                schema.decode(named.or(*outermost).ok_or(unnamed)?, bytes, wanted, out)
            }
        }
    }
}

/// Decodes the message that a frame's indexes lead to, unless the user has named another.
pub(crate) fn decode_indexed(
    schema: &protobuf::Schema,
    named: Option<usize>,
    mut frame: Frame<'_>,
    wanted: &Wanted,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let indexed = schema.indexed(&mut frame.after_id)?;
    let message = named.or(indexed).ok_or(Malformed::Other("names a message that its schema lacks"))?;
    schema.decode(message, frame.payload(), wanted, out)
}
