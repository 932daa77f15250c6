//! `#[derive(Message)]`, which turns a plain struct into a Kafka message. `kelpie-wire` re-exports it.

mod declaration;
mod expand;

use proc_macro::TokenStream;

/// Writes a struct's decoder, encoder, `Default` and schema from its fields, in their order.
///
/// A whole message says `#[message(versions = 1..=11, flexible = 6)]`, and leaves `flexible` out if no version is.
/// A struct nested in one needs no such attribute: it is read in the version of the message around it.
///
/// | `#[field(...)]` | Meaning |
/// |---|---|
/// | `since = 2`, `until = 12` | The first and last version that has the field. Other versions skip it. |
/// | `tag = 0` | A tagged field, which is sent only when it differs from its default. |
/// | `default = -1` | The value when the field is absent, in place of its type's own default. |
/// | `null_since = 10` | For an `Option`: earlier versions refuse null, and write `None` as empty. |
#[proc_macro_derive(Message, attributes(message, field))]
pub fn derive_message(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    match declaration::Declaration::parse(&input) {
        Ok(declaration) => expand::expand(&declaration).into(),
        Err(error) => error.into_compile_error().into(),
    }
}
