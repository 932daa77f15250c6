//! A message made from its declaration, with every field present: each number is 1, each text `a`, each array has one
//! element. So the records that are made this way all refer to one another.

use kelpie_wire::schema::{MessageSchema, Type};

pub(crate) fn is_flexible(schema: &MessageSchema, version: i16) -> bool {
    schema.flexible_since.is_some_and(|since| version >= since)
}

pub(crate) fn message(schema: &MessageSchema, version: i16) -> Vec<u8> {
    value(&schema.body, version, is_flexible(schema, version))
}

fn value(ty: &Type, version: i16, is_flexible: bool) -> Vec<u8> {
    let one = |bytes: usize| 1_u128.to_be_bytes()[16 - bytes..].to_vec();
    let one_of = |bytes, item: &[u8]| [&if is_flexible { vec![2] } else { one(bytes) }, item].concat();
    let nested = |ty| value(ty, version, is_flexible);
    match ty {
        Type::Primitive("bool" | "int8") => one(1),
        Type::Primitive("int16" | "uint16") => one(2),
        Type::Primitive("int32" | "uint32") => one(4),
        Type::Primitive("int64" | "float64") => one(8),
        Type::Primitive("uuid") => one(16),
        Type::Primitive("string") => one_of(2, b"a"),
        Type::Primitive("bytes" | "records") => one_of(4, b"a"),
        Type::Primitive(other) => panic!("there is no sample of {other}"),
        Type::Array(element) => one_of(4, &nested(element)),
        Type::Nullable(inner) if matches!(**inner, Type::Struct(_)) => [one(1), nested(inner)].concat(),
        Type::Nullable(inner) => nested(inner),
        Type::Struct(fields) => {
            let (mut bytes, mut tagged) = (Vec::new(), Vec::new());
            for field in fields.iter().filter(|field| field.versions.contains(&version)) {
                let value = nested(&field.ty);
                match field.tag {
                    None => bytes.extend(value),
                    Some(tag) => tagged.push([vec![tag as u8, value.len() as u8], value].concat()),
                }
            }
            if is_flexible {
                bytes.push(tagged.len() as u8);
                bytes.extend(tagged.concat());
            }
            bytes
        }
    }
}
