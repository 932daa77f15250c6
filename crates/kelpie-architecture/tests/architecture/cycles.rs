//! Finds the cycles of imports among the modules that one parent declares.
//!
//! A module stands for all that is inside it. A parent and its children are one unit and may use each other, except at
//! the crate's root: what `lib.rs` itself defines counts as one more module beside those that it declares.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use crate::modules::{ModuleName, ModuleTree};
use crate::resolve::{Target, resolve};

/// For each module, the siblings that it uses, and the evidence for each.
type Graph = BTreeMap<ModuleName, BTreeMap<ModuleName, BTreeSet<String>>>;

/// Each module uses the next, and the last uses the first.
pub(crate) struct Cycle(Vec<Step>);

struct Step {
    module: ModuleName,
    evidence: BTreeSet<String>,
}

/// Enough cycles to show every import that is part of one, the shortest first.
pub(crate) fn find(tree: &ModuleTree) -> Vec<Cycle> {
    let graph = graph(tree);
    let mut shown = BTreeSet::new();
    let mut cycles = Vec::new();
    for (user, used) in graph.iter().flat_map(|(user, uses)| uses.keys().map(move |used| (user, used))) {
        if shown.contains(&(user, used)) {
            continue;
        }
        let Some(way_back) = shortest_path(&graph, used, user) else { continue };
        let modules = [vec![user], way_back].concat();
        let edges = || modules.windows(2).map(|pair| (pair[0], pair[1]));
        shown.extend(edges());
        let step = |(user, used): (&ModuleName, _)| Step { module: user.clone(), evidence: graph[user][used].clone() };
        cycles.push(Cycle(edges().map(step).collect()));
    }
    cycles.sort_by_key(|cycle| cycle.0.len());
    cycles
}

fn graph(tree: &ModuleTree) -> Graph {
    let mut graph = Graph::new();
    for (user, module) in &tree.modules {
        // The root's re-exports are the crate's interface, and not code that depends on anything.
        let imports = module.imports.iter().filter(|import| !(user.is_empty() && import.is_reexport));
        let imports = imports.map(|import| (&import.path, true));
        for (path, is_import) in imports.chain(module.mentions.iter().map(|path| (path, false))) {
            let used = match resolve(tree, user, path) {
                Some(Target::ItemOf(used)) => used,
                Some(Target::Module(used)) if is_import && !used.is_empty() => used,
                // In code, a module's bare name is a variable's.
                _ => continue,
            };
            if let Some((from, to)) = siblings(user, &used) {
                let evidence = format!("{} uses {}", display(user), subject(path));
                graph.entry(from).or_default().entry(to).or_default().insert(evidence);
            }
        }
    }
    graph
}

/// The two children of one parent that hold these modules. `None` if one module holds the other.
fn siblings(user: &[String], used: &[String]) -> Option<(ModuleName, ModuleName)> {
    let shared = user.iter().zip(used).take_while(|(left, right)| left == right).count();
    let child = |module: &[String]| match module {
        [] => Some(ModuleName::new()),
        _ => module.get(..=shared).map(<[String]>::to_vec),
    };
    child(user).zip(child(used)).filter(|(from, to)| from != to)
}

/// With both of its ends.
fn shortest_path<'a>(graph: &'a Graph, start: &'a ModuleName, goal: &ModuleName) -> Option<Vec<&'a ModuleName>> {
    let mut seen = BTreeSet::from([start]);
    let mut paths = VecDeque::from([vec![start]]);
    while let Some(path) = paths.pop_front() {
        let end = *path.last()?;
        if end == goal {
            return Some(path);
        }
        for next in graph.get(end).into_iter().flat_map(BTreeMap::keys).filter(|&next| seen.insert(next)) {
            paths.push_back([path.as_slice(), &[next]].concat());
        }
    }
    None
}

/// `Log` for `crate::log::Log::open`, and `open` for `log::open`.
fn subject(path: &[String]) -> &str {
    let type_name = path.iter().find(|segment| segment.starts_with(char::is_uppercase));
    type_name.or(path.last()).map_or("", String::as_str)
}

fn display(module: &[String]) -> String {
    if module.is_empty() { "crate".to_owned() } else { module.join("::") }
}

impl Cycle {
    /// Such as `a -> b -> a`.
    pub(crate) fn summary(&self) -> String {
        let names = Vec::from_iter(self.0.iter().chain(&self.0[..1]).map(|step| display(&step.module)));
        names.join(" -> ")
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_EXAMPLES: usize = 4;
        writeln!(formatter, "{}", self.summary())?;
        for Step { evidence, .. } in &self.0 {
            let examples = Vec::from_iter(evidence.iter().take(MAX_EXAMPLES).map(String::as_str));
            let more = if evidence.len() > MAX_EXAMPLES { "; and more" } else { "" };
            writeln!(formatter, "    {}{more}", examples.join("; "))?;
        }
        Ok(())
    }
}
