//! Follows a path, through imports and re-exports, to the module that defines what it names.

use crate::modules::{ModuleName, ModuleTree};

/// What a path names, within the crate.
pub(crate) enum Target {
    Module(ModuleName),
    ItemOf(ModuleName),
}

/// What a name means in a module.
enum Lookup {
    Found(Target),
    OtherCrate,
    Unknown,
}

/// `None` for a path into another crate, and for a local name.
pub(crate) fn resolve(tree: &ModuleTree, from: &ModuleName, path: &[String]) -> Option<Target> {
    Resolver { tree, in_progress: Vec::new() }.path(from, path, false)
}

struct Resolver<'a> {
    tree: &'a ModuleTree,
    /// Globs can lead in a circle, and `use name::name` leads back to itself.
    in_progress: Vec<(ModuleName, String)>,
}

impl Resolver<'_> {
    /// A function and a module may share a name. `wants_module` says which the last segment means.
    fn path(&mut self, from: &ModuleName, path: &[String], wants_module: bool) -> Option<Target> {
        let mut module = from.clone();
        for (position, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => match self.name(&module, name, wants_module || position + 1 < path.len()) {
                    Lookup::Found(Target::Module(inner)) => module = inner,
                    Lookup::Found(item) => return Some(item),
                    // The code compiles, so one of the module's macros defines it.
                    Lookup::Unknown if position > 0 => return Some(Target::ItemOf(module)),
                    Lookup::Unknown | Lookup::OtherCrate => return None,
                },
            }
        }
        Some(Target::Module(module))
    }

    fn name(&mut self, module: &ModuleName, name: &str, wants_module: bool) -> Lookup {
        let child = [module.as_slice(), &[name.to_owned()]].concat();
        let is_child = self.tree.modules.contains_key(&child);
        if is_child && wants_module {
            return Lookup::Found(Target::Module(child));
        }
        if self.tree.modules[module].items.contains(name) {
            return Lookup::Found(Target::ItemOf(module.clone()));
        }
        if is_child {
            return Lookup::Found(Target::Module(child));
        }
        let question = (module.clone(), name.to_owned());
        if self.in_progress.contains(&question) {
            return Lookup::Unknown;
        }
        self.in_progress.push(question);
        let lookup = self.imported(module, name, wants_module);
        self.in_progress.pop();
        lookup
    }

    fn imported(&mut self, module: &ModuleName, name: &str, wants_module: bool) -> Lookup {
        let imports = &self.tree.modules[module].imports;
        if let Some(import) = imports.iter().find(|import| import.name.as_deref() == Some(name)) {
            return self.path(module, &import.path, wants_module).map_or(Lookup::OtherCrate, Lookup::Found);
        }
        for glob in imports.iter().filter(|import| import.name.is_none()) {
            if let Some(Target::Module(source)) = self.path(module, &glob.path, true) {
                match self.name(&source, name, wants_module) {
                    Lookup::Unknown => {}
                    known => return known,
                }
            }
        }
        Lookup::Unknown
    }
}
