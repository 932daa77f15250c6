//! Reads a crate's sources: its modules, and the names that each defines, imports and mentions.
//!
//! Code under `#[cfg(test)]` is left out. Macros are not expanded, but the paths among their tokens count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Ident, Item, Lit, Meta, UseTree, Visibility};

/// The segments of a path, such as `["crate", "log", "Segment"]`.
pub(crate) type Segments = Vec<String>;

/// The names of the modules that lead from the crate's root to one of them.
pub(crate) type ModuleName = Vec<String>;

/// Gives a file's text, if there is such a file.
pub(crate) type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<String>;

pub(crate) struct ModuleTree {
    pub(crate) modules: BTreeMap<ModuleName, Module>,
}

#[derive(Default)]
pub(crate) struct Module {
    /// What it defines, apart from its child modules and what its macros expand to.
    pub(crate) items: BTreeSet<String>,
    /// Those within functions too.
    pub(crate) imports: Vec<Import>,
    /// The paths in its code.
    pub(crate) mentions: BTreeSet<Segments>,
}

/// One leaf of a `use`.
pub(crate) struct Import {
    pub(crate) path: Segments,
    /// The name that it brings into scope. `None` for a glob.
    pub(crate) name: Option<String>,
    pub(crate) is_reexport: bool,
}

impl ModuleTree {
    pub(crate) fn load(root: &Path, read: ReadFile<'_>) -> Self {
        let mut tree = Self { modules: BTreeMap::new() };
        tree.load_file(ModuleName::new(), root, true, read);
        tree
    }

    /// The children of a `mod.rs`, and of a file that acts as one, are beside it. Other files have a directory for theirs.
    fn load_file(&mut self, name: ModuleName, file: &Path, is_mod_rs: bool, read: ReadFile<'_>) {
        let text = read(file).unwrap_or_else(|| panic!("cannot read {}", file.display()));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("cannot parse {}: {error}", file.display()));
        let children = if is_mod_rs { file.with_file_name("") } else { file.with_extension("") };
        if !is_for_tests(&syntax.attrs) {
            self.load_items(&name, &syntax.items, file, &children, read);
        }
    }

    fn load_items(&mut self, name: &ModuleName, items: &[Item], file: &Path, children: &Path, read: ReadFile<'_>) {
        let module = self.modules.entry(name.clone()).or_default();
        let mut declarations = Vec::new();
        for item in items {
            let (attributes, defined) = header(item);
            match item {
                _ if is_for_tests(attributes) => {}
                Item::Mod(declaration) => declarations.push(declaration),
                _ => {
                    module.items.extend(defined.map(Ident::to_string));
                    module.visit_item(item);
                }
            }
        }
        for declaration in declarations {
            let child = [name.as_slice(), &[declaration.ident.to_string()]].concat();
            let directory = children.join(declaration.ident.to_string());
            if let Some((_, items)) = &declaration.content {
                self.load_items(&child, items, file, &directory, read);
            } else if let Some(path) = path_attribute(&declaration.attrs) {
                self.load_file(child, &file.with_file_name("").join(path), true, read);
            } else if read(&directory.join("mod.rs")).is_some() {
                self.load_file(child, &directory.join("mod.rs"), true, read);
            } else {
                self.load_file(child, &directory.with_extension("rs"), false, read);
            }
        }
    }
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree, is_reexport: bool) {
        let mut extend = |segment: &Ident| {
            if segment != "self" || path.is_empty() {
                path.push(segment.to_string());
            }
        };
        let name = match tree {
            UseTree::Path(step) => {
                extend(&step.ident);
                return self.import(path, &step.tree, is_reexport);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree, is_reexport));
            }
            UseTree::Name(leaf) => {
                extend(&leaf.ident);
                path.last().cloned()
            }
            UseTree::Rename(leaf) => {
                extend(&leaf.ident);
                Some(leaf.rename.to_string())
            }
            UseTree::Glob(_) => None,
        };
        self.imports.push(Import { path, name, is_reexport });
    }

    /// Takes each run of names with `::` between them for a path.
    fn mention_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        // How many colons have followed the last name.
        let mut colons = 0;
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' && (colons > 0 || mark.spacing() == Spacing::Joint) => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => path.push(name.to_string()),
                other => {
                    self.mentions.insert(std::mem::take(&mut path));
                    match other {
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        TokenTree::Group(group) => self.mention_tokens(group.stream()),
                        TokenTree::Punct(_) | TokenTree::Literal(_) => {}
                    }
                }
            }
            colons = 0;
        }
        self.mentions.insert(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        if !is_for_tests(header(item).0) {
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_for_tests(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_field(&mut self, field: &syn::Field) {
        if !is_for_tests(&field.attrs) {
            visit::visit_field(self, field);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if item.leading_colon.is_none() {
            self.import(Segments::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.mention_tokens(call.tokens.clone());
    }

    /// `pub(in crate::a)` uses nothing of `a`.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// An item's attributes, and the name that it defines.
fn header(item: &Item) -> (&[Attribute], Option<&Ident>) {
    match item {
        Item::Const(item) => (&item.attrs, Some(&item.ident)),
        Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        Item::Impl(item) => (&item.attrs, None),
        Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        Item::Mod(item) => (&item.attrs, None),
        Item::Static(item) => (&item.attrs, Some(&item.ident)),
        Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        Item::Type(item) => (&item.attrs, Some(&item.ident)),
        Item::Union(item) => (&item.attrs, Some(&item.ident)),
        Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    let mut conditions = lists.filter(|list| list.path.is_ident("cfg")).map(|list| list.tokens.to_string());
    conditions.any(|condition| condition == "test" || condition.replace(' ', "").starts_with("all(test,"))
}

fn path_attribute(attributes: &[Attribute]) -> Option<PathBuf> {
    attributes.iter().find_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("path") => match &pair.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }) => Some(path.value().into()),
            _ => None,
        },
        _ => None,
    })
}
