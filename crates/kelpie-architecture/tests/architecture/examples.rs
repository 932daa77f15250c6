//! The checks themselves, tried on made-up crates.

use std::path::Path;

use crate::cycles::{self, Cycle};
use crate::layers::Layers;
use crate::modules::ModuleTree;
use crate::workspace::{Dependency, Package};

fn cycles_in(files: &[(&str, &str)]) -> Vec<Cycle> {
    let read = |path: &Path| files.iter().find(|(name, _)| path == Path::new(name)).map(|(_, text)| text.to_string());
    cycles::find(&ModuleTree::load(Path::new("lib.rs"), &read))
}

fn summaries(source: &str) -> Vec<String> {
    cycles_in(&[("lib.rs", source)]).iter().map(Cycle::summary).collect()
}

#[test]
fn a_cycle_is_found_however_the_import_is_written() {
    for way_back in [
        "use crate::a::A;",
        "use super::{a::{self}};",
        "use crate::a::A as Other;",
        "use crate::a::*;",
        "use crate::Exported;",
        "use super::*; fn f(_: Exported) {}",
        "pub use crate::a::A;",
        "use crate::a::MadeByMacro;",
        "fn f() { use crate::a::A; }",
        "fn f(_: Vec<crate::a::A>) {}",
        "fn f() { println!(\"{}\", Some(crate::a::A::new())); }",
        "fn f() { fields!(name: crate::a::A); }",
        "macro_rules! m { () => { $crate::a::A } }",
        "mod inner { use super::super::a::A; }",
        "#[cfg(not(test))] use crate::a::A;",
    ] {
        let source = format!(
            "pub use a::A as Exported; mod a {{ use crate::b::B; struct A; }} mod b {{ struct B; {way_back} }}"
        );
        assert_eq!(summaries(&source), ["a -> b -> a"], "{way_back}");
    }
}

#[test]
fn tests_other_crates_and_local_names_make_no_cycle() {
    for harmless in [
        "#[cfg(test)] use crate::a::A;",
        "#[cfg(all(test, unix))] mod tests { use crate::a::A; }",
        "impl B { #[cfg(test)] fn f(_: crate::a::A) {} }",
        "use other::a::A;",
        "use a::A;",
        "use super::*; fn f(a: u8) -> u8 { a }",
        "use crate::a::Foreign;",
        "/// See [`crate::a::A`].\n fn f() {}",
    ] {
        let source =
            format!("mod a {{ use crate::b::B; pub use other::Foreign; struct A; }} mod b {{ struct B; {harmless} }}");
        assert_eq!(summaries(&source), [""; 0], "{harmless}");
    }
}

#[test]
fn a_parent_and_its_children_may_use_each_other_except_at_the_root() {
    let family = "use self::child::Child; struct Parent(Child); mod child { use super::Parent; struct Child; }";
    assert_eq!(summaries(&format!("mod parent {{ {family} }}")), [""; 0]);
    assert_eq!(summaries(family), ["crate -> child -> crate"]);

    let exported = family.replacen("use", "pub use", 1);
    assert_eq!(summaries(&exported), ["crate -> child -> crate"]);
    assert_eq!(summaries(&exported.replace("Parent(Child)", "Parent")), [""; 0]);
}

#[test]
fn a_report_follows_the_circle_through_the_files() {
    let cycles = cycles_in(&[
        ("lib.rs", "mod outer; #[cfg(test)] mod absent;"),
        ("outer/mod.rs", "mod a; mod b; #[path = \"linux.rs\"] mod c; pub use self::b::*;"),
        ("outer/a.rs", "mod deep; struct A;"),
        ("outer/a/deep.rs", "use crate::outer::B;"),
        ("outer/b.rs", "struct B(super::c::C);"),
        ("outer/linux.rs", "use super::a::A; struct C;"),
    ]);
    let expected = "outer::a -> outer::b -> outer::c -> outer::a
    outer::a::deep uses B
    outer::b uses C
    outer::c uses A
";
    assert_eq!(Vec::from_iter(cycles.iter().map(Cycle::to_string)), [expected]);
}

#[test]
fn each_rule_of_the_layers_is_enforced() {
    let layers = Layers {
        top_to_bottom: &["simulator", "commands", "broker", "wire", "fake-disk"],
        restricted: &[("commands", &["wire"])],
        for_tests_only: &["simulator", "fake-disk"],
    };
    for (user, used, is_shipped, expected) in [
        ("broker", "wire", true, None),
        ("commands", "wire", true, None),
        ("broker", "fake-disk", false, None),
        ("simulator", "fake-disk", true, None),
        ("wire", "broker", false, Some("wire depends on broker, which is above it")),
        ("commands", "broker", true, Some("commands depends on broker, which is not among the few that it may use")),
        ("broker", "fake-disk", true, Some("broker depends on fake-disk, which is for tests only")),
        ("new", "wire", true, Some("new is missing from the table of layers")),
    ] {
        let dependencies = vec![Dependency { name: used.into(), is_shipped }];
        let violations = layers.violations(&[Package { name: user.into(), dependencies, roots: Vec::new() }]);
        assert_eq!(violations, expected.as_slice());
    }
}
