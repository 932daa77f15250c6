//! The schemas of a registry that speaks Confluent's API, each fetched when a record first names it.

mod fetch;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub(crate) use self::fetch::Schema;
use self::fetch::Unavailable;
use crate::frame::SchemaId;

/// How long a failure stands. Without it each record would wait for a registry that is down, and with no end to it a
/// search that follows would never see the registry come back.
const FAILURE_LIFETIME: Duration = Duration::from_secs(10);
/// Bytes that only look as if they named schemas may name any number of them.
const MAX_SCHEMAS: usize = 10_000;

/// The way to a registry.
pub trait Registry: Debug + Send + Sync {
    /// The document at a path such as `/schemas/ids/7`, or `None` if there is none. It blocks.
    ///
    /// An error continues a sentence that begins with the registry.
    fn get(&self, path: &str) -> Result<Option<Vec<u8>>, String>;
}

/// A registry, and what it has said so far.
#[derive(Debug)]
pub struct Schemas {
    registry: Box<dyn Registry>,
    /// Locked during a fetch, so that threads which meet a new id together ask once.
    known: Mutex<Known>,
}

#[derive(Debug, Default)]
struct Known {
    schemas: HashMap<SchemaId, (Instant, Result<Arc<Schema>, Unavailable>)>,
    /// When the registry last gave no answer at all, and why.
    outage: Option<(Instant, Unavailable)>,
    has_given_any: bool,
}

/// Why bytes with a schema's id may mean something else to the users of another registry.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum Disagreement {
    #[error("the destination's registry has no such schema")]
    Missing,
    #[error("the destination's registry has another schema under that id")]
    Different,
    #[error("only the destination's registry is named; set schema.registry.url for the source, to compare the two")]
    NoSource,
    #[error("it cannot be compared, since for the {0}, {1}")]
    Unknown(&'static str, String),
}

impl Schemas {
    /// Nothing is asked yet.
    pub fn new(registry: impl Registry + 'static) -> Self {
        Self { registry: Box::new(registry), known: Mutex::default() }
    }

    /// A schema, or a sentence on why there is none.
    pub(crate) fn get(&self, id: SchemaId) -> Result<Arc<Schema>, String> {
        self.look_up(id).map_err(|unavailable| self.explain(&unavailable))
    }

    /// A server that is no registry lacks every schema too.
    fn explain(&self, unavailable: &Unavailable) -> String {
        let is_doubtful = matches!(unavailable, Unavailable::Missing) && !self.known.lock().has_given_any;
        format!("{unavailable}{}", if is_doubtful { ", or its URL is wrong" } else { "" })
    }

    /// Fails unless this registry gives an id the meaning that the source's does.
    pub fn agrees_with(&self, source: Option<&Self>, id: SchemaId) -> Result<(), Disagreement> {
        let expected = source.map(|source| source.get(id)).transpose();
        let expected = expected.map_err(|why| Disagreement::Unknown("source", why))?;
        match (self.look_up(id), expected) {
            (Err(Unavailable::Missing), _) => Err(Disagreement::Missing),
            (Err(why), _) => Err(Disagreement::Unknown("destination", why.to_string())),
            (Ok(_), None) => Err(Disagreement::NoSource),
            (Ok(own), Some(expected)) if own == expected => Ok(()),
            (Ok(_), Some(_)) => Err(Disagreement::Different),
        }
    }

    fn look_up(&self, id: SchemaId) -> Result<Arc<Schema>, Unavailable> {
        let known = &mut *self.known.lock();
        let stands = |since: &Instant| since.elapsed() < FAILURE_LIFETIME;
        if let Some((_, outcome)) = known.schemas.get(&id).filter(|(since, outcome)| outcome.is_ok() || stands(since)) {
            return outcome.clone();
        } else if let Some((_, why)) = known.outage.as_ref().filter(|(since, _)| stands(since)) {
            return Err(why.clone());
        }
        let outcome = fetch::schema(&*self.registry, id).map(Arc::new);
        if let Err(why @ Unavailable::Registry(_)) = &outcome {
            known.outage = Some((Instant::now(), why.clone()));
        }
        known.has_given_any |= outcome.is_ok();
        if known.schemas.len() == MAX_SCHEMAS {
            known.schemas.clear();
        }
        known.schemas.insert(id, (Instant::now(), outcome.clone()));
        outcome
    }
}
