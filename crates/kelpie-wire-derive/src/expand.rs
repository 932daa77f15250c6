//! The code that a declaration stands for.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::declaration::{Declaration, Field};

pub(crate) fn expand(declaration: &Declaration) -> TokenStream {
    let Declaration { name, fields, .. } = declaration;
    let names = fields.iter().map(|field| &field.name);
    let defaults = fields.iter().map(Field::default_value);
    let schemas = fields.iter().map(Field::schema);
    let (decode, encode, message) = (decode(fields), encode(fields), message(declaration));
    quote! {
        #[automatically_derived]
        impl Default for #name {
            #[inline]
            fn default() -> Self {
                Self { #(#names: #defaults,)* }
            }
        }

        #[automatically_derived]
        impl ::kelpie_wire::Wire for #name {
            #[inline]
            fn decode(reader: &mut ::kelpie_wire::Reader<'_>) -> ::core::result::Result<Self, ::kelpie_wire::DecodeError> {
                #decode
            }

            #[inline]
            fn encode(&self, writer: &mut ::kelpie_wire::Writer) {
                #encode
            }

            fn schema() -> ::kelpie_wire::schema::Type {
                ::kelpie_wire::schema::Type::Struct(vec![#(#schemas),*])
            }
        }

        #[automatically_derived]
        impl ::kelpie_wire::Struct for #name {}

        #message
    }
}

fn message(Declaration { name, versions, flexible, fields }: &Declaration) -> Option<TokenStream> {
    let (versions, flexible) = (versions.as_ref()?, option(*flexible));
    let throttle = fields.iter().any(|field| field.name == "throttle_time_ms").then(|| {
        quote! {
            fn throttle_time_ms(&mut self) -> Option<&mut i32> {
                Some(&mut self.throttle_time_ms)
            }
        }
    });
    Some(quote! {
        #[automatically_derived]
        impl ::kelpie_wire::Message for #name {
            const NAME: &'static str = stringify!(#name);
            const VERSIONS: ::core::ops::RangeInclusive<i16> = #versions;
            const FLEXIBLE_SINCE: Option<i16> = #flexible;
            #throttle
        }
    })
}

fn decode(fields: &[Field]) -> TokenStream {
    let initializers = fields.iter().map(|field| {
        let (name, present, read, default) = (&field.name, field.is_present(), field.read(), field.default_value());
        match field.tag {
            None => quote!(#name: if #present { #read } else { #default }),
            Some(_) => quote!(#name: #default),
        }
    });
    let arms = tagged(fields).into_iter().map(|(tag, field)| {
        let (name, present, read) = (&field.name, field.is_present(), field.read());
        quote! {
            #tag if #present => message.#name = #read,
            #tag => return Err(::kelpie_wire::DecodeError::TagTooEarly { tag, version }),
        }
    });
    quote! {
        let version = reader.version();
        let mut message = Self { #(#initializers,)* };
        reader.tagged_fields(|tag, reader| {
            match tag {
                #(#arms)*
                _ => {}
            }
            Ok(())
        })?;
        Ok(message)
    }
}

fn encode(fields: &[Field]) -> TokenStream {
    let plain = fields.iter().filter(|field| field.tag.is_none()).map(|field| {
        let (present, write) = (field.is_present(), field.write());
        quote!(if #present { #write; })
    });
    let (conditions, writes): (Vec<_>, Vec<_>) = tagged(fields)
        .into_iter()
        .map(|(tag, field)| {
            let (name, present, default, write) =
                (&field.name, field.is_present(), field.default_value(), field.write());
            (quote!(#present && self.#name != #default), quote!(writer.tagged_field(#tag, |writer| #write)))
        })
        .unzip();
    quote! {
        let version = writer.version();
        #(#plain)*
        if writer.is_flexible() {
            writer.unsigned_varint(0 #(+ u32::from(#conditions))*);
            #(if #conditions { #writes; })*
        }
    }
}

/// The tagged fields, in the order in which they must be sent.
fn tagged(fields: &[Field]) -> Vec<(u32, &Field)> {
    let mut tagged: Vec<_> = fields.iter().filter_map(|field| Some((field.tag?, field))).collect();
    tagged.sort_by_key(|(tag, _)| *tag);
    tagged
}

fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}

impl Field {
    fn is_present(&self) -> TokenStream {
        match (self.since, self.until) {
            (0, i16::MAX) => quote!(true),
            (since, until) => quote!((#since..=#until).contains(&version)),
        }
    }

    fn default_value(&self) -> TokenStream {
        let ty = &self.ty;
        self.default.as_ref().map_or_else(|| quote!(<#ty as Default>::default()), |default| quote!((#default)))
    }

    fn read(&self) -> TokenStream {
        let read = quote!(::kelpie_wire::Wire::decode(reader)?);
        match self.null_since {
            None => read,
            Some(since) => quote!(if version >= #since { #read } else { Some(#read) }),
        }
    }

    fn write(&self) -> TokenStream {
        let name = &self.name;
        match self.null_since {
            None => quote!(writer.put(&self.#name)),
            Some(since) => quote! {
                if version >= #since { writer.put(&self.#name) } else { writer.put_or_empty(&self.#name) }
            },
        }
    }

    fn schema(&self) -> TokenStream {
        let Self { name, ty, since, until, .. } = self;
        let (null_since, tag, default) = (self.null_since.unwrap_or(0), option(self.tag), self.default_value());
        quote! {
            ::kelpie_wire::schema::Field::of::<#ty>(stringify!(#name), #since..=#until, #null_since, #tag, &#default)
        }
    }
}
