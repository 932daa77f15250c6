//! One message, from bytes to JSON.

use super::schema::{Field, Kind, Schema, Shape};
use super::well_known::{self, Style};
use super::wire::{self, Occurrence, Raw, WRONG_TYPE};
use crate::binary::{self, Malformed};
use crate::json;
use crate::wanted::Wanted;

impl Schema {
    pub(crate) fn decode(
        &self,
        message: usize,
        bytes: &[u8],
        wanted: &Wanted,
        out: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        Writer { schema: self, out }.message(message, bytes, wanted, 0)
    }
}

struct Writer<'a> {
    schema: &'a Schema,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    fn message(&mut self, index: usize, bytes: &[u8], wanted: &Wanted, depth: usize) -> Result<(), Malformed> {
        if depth > json::MAX_DEPTH {
            return Err(Malformed::TooDeep);
        } else if self.out.len() > json::MAX_BYTES {
            return Err(Malformed::TooLarge);
        }
        let message = &self.schema.messages[index];
        let mut occurrences = wire::split(bytes)?;
        keep_last_of_each_oneof(&message.fields, &mut occurrences);
        occurrences.sort_by_key(|&(number, _)| number);
        let depth = depth + 1;
        match (Style::of(&message.name), &message.fields[..]) {
            (Style::Scalar(write), _) => write(self.out, &occurrences),
            (Style::Wrapper, [field]) => self.field(field, of(field.number, &occurrences), wanted, depth),
            (Style::Value, fields) => match fields.iter().skip(1).find(|it| !of(it.number, &occurrences).is_empty()) {
                Some(field) => self.field(field, of(field.number, &occurrences), wanted, depth),
                None => {
                    self.out.extend_from_slice(b"null");
                    Ok(())
                }
            },
            (Style::Any, _) if let Some((inner, bytes)) = well_known::unpack(self.schema, &occurrences) => {
                self.out.push(b'{');
                self.member(br#""@type""#, wanted, |writer, _| {
                    json::write(writer.out, &writer.schema.messages[inner].name);
                    Ok(())
                })?;
                self.member(br#""value""#, wanted, |writer, wanted| writer.message(inner, bytes, wanted, depth))?;
                self.out.push(b'}');
                Ok(())
            }
            (_, fields) => self.object(fields, &occurrences, wanted, depth),
        }
    }

    fn object(
        &mut self,
        fields: &[Field],
        all: &[Occurrence<'_>],
        wanted: &Wanted,
        depth: usize,
    ) -> Result<(), Malformed> {
        self.out.push(b'{');
        for field in fields {
            let own = of(field.number, all);
            let is_shown = wanted.member(&field.name).is_some() && !matches!(field.shape, Shape::Optional(_));
            if is_shown || !own.is_empty() {
                self.member(&field.name, wanted, |writer, wanted| writer.field(field, own, wanted, depth))?;
            }
        }
        for own in all.chunk_by(|one, other| one.0 == other.0) {
            let number = own[0].0;
            if fields.binary_search_by_key(&number, |field| field.number).is_err() {
                self.member(&json::quote(&number.to_string()), wanted, |writer, _| {
                    write_unknown(writer.out, own);
                    Ok(())
                })?;
            }
        }
        self.out.push(b'}');
        Ok(())
    }

    /// A member that is not wanted is read all the same, so that it is checked, and then taken back.
    fn member(
        &mut self,
        name: &[u8],
        of: &Wanted,
        write: impl FnOnce(&mut Self, &Wanted) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let start = self.out.len();
        let wanted = of.member(name);
        json::begin_member(self.out, name);
        write(self, wanted.unwrap_or(const { &Wanted::NO_MEMBERS }))?;
        if wanted.is_none() {
            self.out.truncate(start);
        }
        Ok(())
    }

    fn field(&mut self, field: &Field, own: &[Occurrence<'_>], wanted: &Wanted, depth: usize) -> Result<(), Malformed> {
        match (field.shape, &field.kind, own) {
            (Shape::List, kind, _) => self.list(kind, own, depth),
            (Shape::Map, &Kind::Message(entry), _) => self.map(entry, own, wanted, depth),
            // The parts of a message are merged, which is to read them as one.
            (_, &Kind::Message(message), [_, _, ..]) => {
                let parts: Vec<_> = own.iter().map(|&(_, raw)| as_bytes(raw)).collect::<Result<_, _>>()?;
                self.message(message, &parts.concat(), wanted, depth)
            }
            (_, kind, _) => self.value(kind, own.last().map_or(kind.zero(), |&(_, raw)| raw), wanted, depth),
        }
    }

    fn list(&mut self, kind: &Kind, own: &[Occurrence<'_>], depth: usize) -> Result<(), Malformed> {
        self.out.push(b'[');
        let mut item = |raw| {
            json::separate(self.out);
            self.value(kind, raw, &Wanted::All, depth)
        };
        for &(_, raw) in own {
            match (raw, kind.packed_as()) {
                (Raw::Bytes(mut packed), Some(wire_type)) => {
                    while !packed.is_empty() {
                        item(wire::read(wire_type, &mut packed)?)?;
                    }
                }
                _ => item(raw)?,
            }
        }
        self.out.push(b']');
        Ok(())
    }

    fn map(&mut self, entry: usize, own: &[Occurrence<'_>], wanted: &Wanted, depth: usize) -> Result<(), Malformed> {
        let [key, value] = &self.schema.messages[entry].fields[..] else { return Err(WRONG_TYPE) };
        self.out.push(b'{');
        for &(_, raw) in own {
            let mut halves = wire::split(as_bytes(raw)?)?;
            halves.sort_by_key(|&(number, _)| number);
            let start = self.out.len();
            self.field(key, of(key.number, &halves), &Wanted::All, depth)?;
            let name = match self.out.split_off(start) {
                quoted if quoted.starts_with(b"\"") => quoted,
                other => json::quote(&String::from_utf8_lossy(&other)),
            };
            self.member(&name, wanted, |writer, wanted| writer.field(value, of(value.number, &halves), wanted, depth))?;
        }
        self.out.push(b'}');
        Ok(())
    }

    fn value(&mut self, kind: &Kind, raw: Raw<'_>, wanted: &Wanted, depth: usize) -> Result<(), Malformed> {
        let out = &mut *self.out;
        match (kind, raw) {
            _ if out.len() > json::MAX_BYTES => return Err(Malformed::TooLarge),
            (&Kind::Message(message), Raw::Bytes(bytes)) => return self.message(message, bytes, wanted, depth),
            (Kind::Bytes, Raw::Bytes(bytes)) => json::write_bytes(out, bytes),
            (Kind::Double, Raw::Fixed64(bits)) => json::write_float(out, f64::from_bits(bits)),
            (Kind::Float, Raw::Fixed32(bits)) => json::write_float(out, f32::from_bits(bits)),
            (Kind::Int32, Raw::Varint(bits)) => json::write(out, &(bits as i32)),
            (Kind::Uint32, Raw::Varint(bits)) => json::write(out, &(bits as u32)),
            (Kind::Int64, Raw::Varint(bits)) | (Kind::Sfixed64, Raw::Fixed64(bits)) => json::write(out, &(bits as i64)),
            (Kind::Uint64, Raw::Varint(bits)) | (Kind::Fixed64, Raw::Fixed64(bits)) => json::write(out, &bits),
            (Kind::Zigzag, Raw::Varint(bits)) => json::write(out, &binary::unzigzag(bits)),
            (Kind::Fixed32, Raw::Fixed32(bits)) => json::write(out, &bits),
            (Kind::Sfixed32, Raw::Fixed32(bits)) => json::write(out, &(bits as i32)),
            (Kind::Bool, Raw::Varint(bits)) => json::write(out, &(bits != 0)),
            (Kind::Enum(names), Raw::Varint(bits)) => match names.get(&(bits as i32)) {
                Some(name) => out.extend_from_slice(name),
                None => json::write(out, &(bits as i32)),
            },
            _ => return Err(WRONG_TYPE),
        }
        Ok(())
    }
}

/// The appearances of one field, among those of all in the order of their numbers.
fn of<'a, 'b>(number: u32, sorted: &'a [Occurrence<'b>]) -> &'a [Occurrence<'b>] {
    let rest = &sorted[sorted.partition_point(|it| it.0 < number)..];
    &rest[..rest.partition_point(|it| it.0 == number)]
}

fn as_bytes(raw: Raw<'_>) -> Result<&[u8], Malformed> {
    if let Raw::Bytes(bytes) = raw { Ok(bytes) } else { Err(WRONG_TYPE) }
}

fn keep_last_of_each_oneof(fields: &[Field], occurrences: &mut Vec<Occurrence<'_>>) {
    let oneof = |number| match fields[fields.binary_search_by_key(&number, |field| field.number).ok()?].shape {
        Shape::Optional(first) => Some(first),
        _ => None,
    };
    // Only a field that is not the first of its `oneof` can have a rival.
    if occurrences.iter().any(|&(number, _)| oneof(number).is_some_and(|first| first != number)) {
        let winners = occurrences.iter().filter_map(|&(number, _)| Some((oneof(number)?, number)));
        let winners: std::collections::BTreeMap<_, _> = winners.collect();
        occurrences.retain(|&(number, _)| oneof(number).is_none_or(|first| winners[&first] == number));
    }
}

fn write_unknown(out: &mut Vec<u8>, own: &[Occurrence<'_>]) {
    let write = |out: &mut Vec<u8>, raw| match raw {
        Raw::Varint(bits) | Raw::Fixed64(bits) => json::write(out, &bits),
        Raw::Fixed32(bits) => json::write(out, &bits),
        Raw::Bytes(bytes) => json::write_bytes(out, bytes),
    };
    if let [(_, raw)] = own {
        return write(out, *raw);
    }
    out.push(b'[');
    for &(_, raw) in own {
        json::separate(out);
        write(out, raw);
    }
    out.push(b']');
}
