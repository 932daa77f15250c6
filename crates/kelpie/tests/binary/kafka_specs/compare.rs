//! Where a declaration and a spec disagree. They are compared a version at a time, as the wire sees them.

use std::collections::BTreeMap;
use std::fmt::Debug;

use kelpie_wire::schema::{Field, MessageSchema, Type};

use super::spec::{Spec, SpecField, Versions};

/// Tagged fields from here on are Kelpie's own, and in no spec.
const FIRST_OWN_TAG: u32 = 10_000;

/// How many of a spec's tagged fields a declaration must have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tags {
    All,
    /// One that is left out is skipped when read and never written, which is the same as leaving it at its default.
    OnlyThoseUsed,
}

/// A line for each difference, with the versions that have it. A declaration may leave whole versions out.
pub(crate) fn differences(declared: &MessageSchema, spec: &Spec, tags: Tags) -> Vec<String> {
    let mut versions_with = BTreeMap::<String, Vec<i16>>::new();
    for version in declared.versions.clone() {
        let mut check = Check { version, all_versions: &declared.versions, tags, found: Vec::new() };
        let is_flexible = declared.flexible_since.is_some_and(|since| version >= since);
        check.same(declared.name, "exists", true, spec.versions.contains(&version));
        check.same(declared.name, "flexible", is_flexible, spec.flexible.contains(&version));
        check.fields(declared.name, fields_of(&declared.body), &spec.fields, false);
        check.found.into_iter().for_each(|difference| versions_with.entry(difference).or_default().push(version));
    }
    versions_with.into_iter().map(|(difference, versions)| format!("{difference} in {versions:?}")).collect()
}

struct Check<'a> {
    version: i16,
    all_versions: &'a Versions,
    tags: Tags,
    found: Vec<String>,
}

impl Check<'_> {
    fn same<T: PartialEq + Debug>(&mut self, path: &str, aspect: &str, declared: T, specified: T) -> bool {
        if declared != specified {
            self.found.push(format!("{path}: {aspect} is {declared:?}, and Kafka has {specified:?}"));
        }
        declared == specified
    }

    /// `may_be_absent` says that the struct as a whole can be left out, which leaves its fields at their defaults.
    fn fields(&mut self, path: &str, declared: &[Field], specified: &[SpecField], may_be_absent: bool) {
        let mut declared: Vec<_> = declared.iter().filter(|field| field.versions.contains(&self.version)).collect();
        declared.retain(|field| field.tag < Some(FIRST_OWN_TAG));
        let mut specified: Vec<_> = specified.iter().filter(|field| field.versions.contains(&self.version)).collect();
        if self.tags == Tags::OnlyThoseUsed {
            specified.retain(|field| field.tag.is_none() || declared.iter().any(|ours| ours.tag == field.tag));
        }
        let ours: Vec<_> = declared.iter().map(|field| field.name.trim_start_matches("r#").replace('_', "")).collect();
        let theirs: Vec<_> = specified.iter().map(|field| field.name.to_lowercase()).collect();
        if self.same(path, "the list of fields", ours, theirs) {
            for (declared, specified) in declared.into_iter().zip(specified) {
                self.field(&format!("{path}.{}", declared.name), declared, specified, may_be_absent);
            }
        }
    }

    fn field(&mut self, path: &str, declared: &Field, specified: &SpecField, parent_may_be_absent: bool) {
        let is_nullable = matches!(declared.ty, Type::Nullable(_)) && self.version >= declared.null_since;
        self.same(path, "the type", &type_name(&declared.ty), &specified.ty);
        self.same(path, "nullable", is_nullable, specified.nullable.contains(&self.version));
        self.same(path, "the tag", declared.tag, specified.tag.filter(|_| specified.tagged.contains(&self.version)));

        // A default that can never take effect is free to be whatever suits the code.
        let may_be_absent = parent_may_be_absent
            || declared.tag.is_some()
            || self.all_versions.clone().any(|version| !declared.versions.contains(&version));
        let default = specified.encoded_default();
        if may_be_absent && let Some(default) = &default {
            self.same(path, "the default", &declared.default, default);
        }
        let takes_defaults = may_be_absent && default.is_none();
        self.fields(path, fields_of(&declared.ty), &specified.fields, takes_defaults);
    }
}

fn type_name(ty: &Type) -> String {
    match ty {
        Type::Primitive(name) => (*name).to_owned(),
        Type::Array(element) => format!("[]{}", type_name(element)),
        Type::Struct(_) => "struct".to_owned(),
        Type::Nullable(inner) => type_name(inner),
    }
}

fn fields_of(ty: &Type) -> &[Field] {
    match ty {
        Type::Primitive(_) => &[],
        Type::Struct(fields) => fields,
        Type::Array(inner) | Type::Nullable(inner) => fields_of(inner),
    }
}
