//! One datum, from bytes to JSON.

use super::schema::{Layout, Meaning, Schema, Type};
use crate::binary::{self, Malformed};
use crate::wanted::Wanted;
use crate::{json, readable};

/// Nulls and empty records take no bytes, so the length of a datum does not bound the work of reading it.
const MAX_VALUES: u32 = 32 << 20;

impl Schema {
    pub(crate) fn decode(&self, bytes: &[u8], wanted: &Wanted, out: &mut Vec<u8>) -> Result<(), Malformed> {
        let mut reader = Reader { types: &self.types, bytes, out, values: 0 };
        reader.value(self.root, Some(wanted), 0)?;
        if reader.bytes.is_empty() { Ok(()) } else { Err(Malformed::Leftover) }
    }

    /// Confluent's serializers write a datum of this schema as it is, without its length.
    pub(crate) fn is_plain_bytes(&self) -> bool {
        self.types[self.root] == Type::Bytes(None, Layout::Plain)
    }
}

struct Reader<'a> {
    types: &'a [Type],
    bytes: &'a [u8],
    out: &'a mut Vec<u8>,
    values: u32,
}

/// A value that is not `wanted` is only checked.
impl<'a> Reader<'a> {
    fn value(&mut self, index: usize, wanted: Option<&Wanted>, depth: usize) -> Result<(), Malformed> {
        self.values += 1;
        if depth > json::MAX_DEPTH {
            return Err(Malformed::TooDeep);
        } else if self.values > MAX_VALUES || self.out.len() > json::MAX_BYTES {
            return Err(Malformed::TooLarge);
        }
        match &self.types[index] {
            Type::Union(branches) => {
                let branch = self.choose(branches, "names a branch that its union lacks")?;
                self.value(*branch, wanted, depth + 1)
            }
            Type::Record(fields) => self.within(wanted, b"{}", |reader| {
                fields.iter().try_for_each(|(name, field)| reader.member(name, *field, wanted, depth))
            }),
            Type::Map(values) => self.within(wanted, b"{}", |reader| {
                reader.blocks(|reader| {
                    let key = reader.sized()?;
                    let name = wanted.map(|_| json::quote(&String::from_utf8_lossy(key))).unwrap_or_default();
                    reader.member(&name, *values, wanted, depth)
                })
            }),
            Type::Array(items) => self.within(wanted, b"[]", |reader| {
                reader.blocks(|reader| {
                    reader.write(wanted, json::separate);
                    reader.value(*items, wanted.and(Some(&Wanted::All)), depth + 1)
                })
            }),
            scalar => self.scalar(scalar, wanted),
        }
    }

    fn scalar(&mut self, declared: &'a Type, wanted: Option<&Wanted>) -> Result<(), Malformed> {
        match *declared {
            Type::Boolean => match binary::take_array(&mut self.bytes)? {
                [byte @ (0 | 1)] => self.write(wanted, |out| json::write(out, &(byte == 1))),
                _ => return Err(Malformed::Other("has a boolean that is neither 0 nor 1")),
            },
            Type::Float => {
                let float = f32::from_le_bytes(binary::take_array(&mut self.bytes)?);
                self.write(wanted, |out| json::write_float(out, float));
            }
            Type::Double => {
                let float = f64::from_le_bytes(binary::take_array(&mut self.bytes)?);
                self.write(wanted, |out| json::write_float(out, float));
            }
            Type::Integer(meaning) => {
                let number = binary::read_signed(&mut self.bytes)?;
                self.write(wanted, |out| write_integer(out, number, meaning));
            }
            Type::String => {
                let bytes = self.sized()?;
                self.write(wanted, |out| json::write_bytes(out, bytes));
            }
            Type::Bytes(size, layout) => {
                let bytes = if let Some(size) = size { binary::take(&mut self.bytes, size)? } else { self.sized()? };
                self.write(wanted, |out| write_laid_out(out, bytes, layout));
            }
            Type::Enum(ref symbols) => {
                let symbol = self.choose(symbols, "names a symbol that its enum lacks")?;
                self.write(wanted, |out| out.extend_from_slice(symbol));
            }
            _ => self.write(wanted, |out| out.extend_from_slice(b"null")),
        }
        Ok(())
    }

    fn member(&mut self, name: &[u8], index: usize, of: Option<&Wanted>, depth: usize) -> Result<(), Malformed> {
        let wanted = of.and_then(|wanted| wanted.member(name));
        self.write(wanted, |out| json::begin_member(out, name));
        self.value(index, wanted, depth + 1)
    }

    fn within(
        &mut self,
        wanted: Option<&Wanted>,
        &[opening, closing]: &[u8; 2],
        read: impl FnOnce(&mut Self) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        self.write(wanted, |out| out.push(opening));
        read(self)?;
        self.write(wanted, |out| out.push(closing));
        Ok(())
    }

    /// Reads the items of an array or a map. A negative count is followed by the block's size.
    fn blocks(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Malformed>) -> Result<(), Malformed> {
        loop {
            let count = binary::read_signed(&mut self.bytes)?;
            match count {
                0 => return Ok(()),
                ..0 => _ = binary::read(&mut self.bytes)?,
                _ => {}
            }
            (0..count.unsigned_abs()).try_for_each(|_| item(self))?;
        }
    }

    fn choose<T>(&mut self, choices: &'a [T], otherwise: &'static str) -> Result<&'a T, Malformed> {
        let index = usize::try_from(binary::read_signed(&mut self.bytes)?).ok();
        index.and_then(|index| choices.get(index)).ok_or(Malformed::Other(otherwise))
    }

    fn sized(&mut self) -> Result<&'a [u8], Malformed> {
        let length = binary::read_signed(&mut self.bytes)?;
        binary::take(&mut self.bytes, length)
    }

    #[inline(always)]
    fn write(&mut self, wanted: Option<&Wanted>, write: impl FnOnce(&mut Vec<u8>)) {
        if wanted.is_some() {
            write(self.out);
        }
    }
}

fn write_integer(out: &mut Vec<u8>, number: i64, meaning: Meaning) {
    match meaning {
        Meaning::Number => json::write(out, &number),
        Meaning::Date => readable::date(out, number),
        Meaning::TimeOfDay(precision) => readable::time_of_day(out, number, precision),
        Meaning::Timestamp(precision) => readable::timestamp(out, number.into(), precision, "Z"),
        Meaning::LocalTimestamp(precision) => readable::timestamp(out, number.into(), precision, ""),
    }
}

fn write_laid_out(out: &mut Vec<u8>, bytes: &[u8], layout: Layout) {
    match (layout, bytes.as_array(), bytes.as_chunks().0) {
        (Layout::Decimal { scale }, ..) => readable::decimal(out, bytes, scale),
        (Layout::Uuid, Some(bytes), _) => json::write(out, &readable::uuid(bytes)),
        (Layout::Duration, _, &[months, days, milliseconds]) => {
            let [months, days, milliseconds] = [months, days, milliseconds].map(u32::from_le_bytes);
            json::write_display(
                out,
                format_args!(r#"{{"months":{months},"days":{days},"milliseconds":{milliseconds}}}"#),
            );
        }
        _ => json::write_bytes(out, bytes),
    }
}
