//! How much each part of the process logs. It may be changed while the process runs, and is forgotten when that ends.

use std::collections::BTreeMap;

use parking_lot::Mutex;
pub use tracing::level_filters::LevelFilter;

/// The logger whose level the others have, unless they are given their own.
pub const ROOT: &str = "root";

/// The others. Each is the name of a crate, with a dot for its underscore.
const PARTS: [&str; 11] = [
    "kelpie.broker",
    "kelpie.client",
    "kelpie.controller",
    "kelpie.groups",
    "kelpie.log",
    "kelpie.network",
    "kelpie.node",
    "kelpie.replicas",
    "kelpie.security",
    "kelpie.tier",
    "kelpie.transactions",
];

type Filter = Box<dyn Fn(&Levels) + Send>;

static IN_FORCE: Mutex<(Levels, Option<Filter>)> = Mutex::new((Levels::new(LevelFilter::INFO), None));

/// The level of every logger.
#[derive(Debug, Clone)]
pub struct Levels {
    root: LevelFilter,
    parts: BTreeMap<&'static str, LevelFilter>,
}

impl Levels {
    /// All at one level.
    pub const fn new(root: LevelFilter) -> Self {
        Self { root, parts: BTreeMap::new() }
    }

    /// That of [`ROOT`].
    pub fn root(&self) -> LevelFilter {
        self.root
    }

    /// The name and the level of each logger but the root.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, LevelFilter)> {
        PARTS.into_iter().map(|name| (name, self.parts.get(name).copied().unwrap_or(self.root)))
    }
}

/// The names of the loggers.
pub fn names() -> impl Iterator<Item = &'static str> {
    [ROOT].into_iter().chain(PARTS)
}

/// Sets the first levels. `filter` is told of each later change.
pub fn install(levels: Levels, filter: impl Fn(&Levels) + Send + 'static) {
    *IN_FORCE.lock() = (levels, Some(Box::new(filter)));
}

/// Those in force.
pub fn levels() -> Levels {
    IN_FORCE.lock().0.clone()
}

/// Gives a logger a level or, for `None`, has it follow the root again.
pub fn set(name: &'static str, level: Option<LevelFilter>) {
    let (levels, filter) = &mut *IN_FORCE.lock();
    match level {
        Some(level) if name == ROOT => levels.root = level,
        Some(level) => _ = levels.parts.insert(name, level),
        None => _ = levels.parts.remove(name),
    }
    filter.iter().for_each(|filter| filter(levels));
}
