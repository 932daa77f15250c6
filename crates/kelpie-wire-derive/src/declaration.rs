//! What a struct and its attributes declare.

use syn::meta::ParseNestedMeta;
use syn::{Attribute, Data, DeriveInput, Error, Expr, Ident, LitInt, Result, Type};

pub(crate) struct Declaration {
    pub(crate) name: Ident,
    /// Absent on a struct that is nested in a message.
    pub(crate) versions: Option<Expr>,
    pub(crate) flexible: Option<i16>,
    pub(crate) fields: Vec<Field>,
}

pub(crate) struct Field {
    pub(crate) name: Ident,
    pub(crate) ty: Type,
    pub(crate) since: i16,
    pub(crate) until: i16,
    pub(crate) null_since: Option<i16>,
    pub(crate) tag: Option<u32>,
    pub(crate) default: Option<Expr>,
}

impl Declaration {
    pub(crate) fn parse(input: &DeriveInput) -> Result<Self> {
        let Data::Struct(data) = &input.data else {
            return Err(Error::new_spanned(input, "a message is a struct"));
        };
        let fields = data.fields.iter().map(Field::parse).collect::<Result<_>>()?;
        let mut declaration = Self { name: input.ident.clone(), versions: None, flexible: None, fields };
        each_argument(&input.attrs, "message", |key, argument| {
            match key {
                "versions" => declaration.versions = Some(argument.value()?.parse()?),
                "flexible" => declaration.flexible = Some(literal(argument)?.base10_parse()?),
                _ => return Err(argument.error("expected `versions` or `flexible`")),
            }
            Ok(())
        })?;
        Ok(declaration)
    }
}

impl Field {
    fn parse(input: &syn::Field) -> Result<Self> {
        let name = input.ident.clone().ok_or_else(|| Error::new_spanned(input, "a message's fields have names"))?;
        let ty = input.ty.clone();
        let mut field = Self { name, ty, since: 0, until: i16::MAX, null_since: None, tag: None, default: None };
        each_argument(&input.attrs, "field", |key, argument| {
            match key {
                "since" => field.since = literal(argument)?.base10_parse()?,
                "until" => field.until = literal(argument)?.base10_parse()?,
                "null_since" => field.null_since = Some(literal(argument)?.base10_parse()?),
                "tag" => field.tag = Some(literal(argument)?.base10_parse()?),
                "default" => field.default = Some(argument.value()?.parse()?),
                _ => return Err(argument.error("expected `since`, `until`, `null_since`, `tag` or `default`")),
            }
            Ok(())
        })?;
        Ok(field)
    }
}

fn each_argument(
    attributes: &[Attribute],
    name: &str,
    mut visit: impl FnMut(&str, &ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident(name)) {
        attribute.parse_nested_meta(|argument| visit(&argument.path.require_ident()?.to_string(), &argument))?;
    }
    Ok(())
}

fn literal(argument: &ParseNestedMeta) -> Result<LitInt> {
    argument.value()?.parse()
}
