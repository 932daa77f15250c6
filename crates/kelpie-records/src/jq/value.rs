//! Between jq's values and JSON. jaq's own writer would give `NaN`, byte strings and keys that are no strings.

use jaq_json::{Num, Val};

use crate::json::{self, Decimal};

/// Below this, a float that is whole is written without a fraction, as jq does.
const WHOLE_FLOATS: f64 = 1e17;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    AsGiven,
    /// With members in the order of their names, and no zeros at the end of a fraction.
    Canonical,
}

pub(super) fn parse(compact: &[u8]) -> Val {
    jaq_json::read::parse_single(compact).expect("decoders write JSON")
}

/// Whether two pieces of compact JSON mean the same.
pub(crate) fn are_equal(one: &[u8], other: &[u8]) -> bool {
    one == other || parse(one) == parse(other)
}

pub(super) fn write(out: &mut Vec<u8>, value: &Val, spelling: Spelling) {
    match value {
        Val::Null => out.extend_from_slice(b"null"),
        Val::Bool(boolean) => json::write(out, boolean),
        Val::Num(number) => write_number(out, number, spelling),
        Val::TStr(bytes) | Val::BStr(bytes) => json::write_bytes(out, bytes),
        Val::Arr(items) => {
            out.push(b'[');
            for item in items.iter() {
                json::separate(out);
                write(out, item, spelling);
            }
            out.push(b']');
        }
        Val::Obj(members) => {
            let mut members: Vec<_> = members.iter().collect();
            if spelling == Spelling::Canonical {
                members.sort();
            }
            out.push(b'{');
            for (name, member) in members {
                let name =
                    if let Val::TStr(name) = name { String::from_utf8_lossy(name) } else { name.to_string().into() };
                json::begin_member(out, &json::quote(&name));
                write(out, member, spelling);
            }
            out.push(b'}');
        }
    }
}

fn write_number(out: &mut Vec<u8>, number: &Num, spelling: Spelling) {
    match *number {
        _ if spelling == Spelling::Canonical
            && let Some(exact) = Decimal::parse(&number.to_string()) =>
        {
            json::write_display(out, exact);
        }
        Num::Int(integer) => json::write(out, &integer),
        Num::BigInt(ref integer) => json::write_display(out, integer),
        Num::Float(float) if float.fract() == 0.0 && float.abs() < WHOLE_FLOATS => json::write(out, &(float as i64)),
        Num::Float(float) => json::write(out, &float),
        // One from the filter itself may have leading zeros, which JSON forbids.
        Num::Dec(ref digits) if json::is_compact(digits) => json::write_display(out, digits),
        Num::Dec(ref digits) => write_number(out, &Num::from_dec_str(digits), spelling),
    }
}
