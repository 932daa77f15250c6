//! The levels of a node's loggers, as settings (KIP-412). They are in no record, and last until the node stops.

use kelpie_host::loggers::{self, LevelFilter, ROOT};
use kelpie_metadata::records::ConfigRecord;
use kelpie_settings::{Described, Source};
use kelpie_wire::messages::alter_configs::ResourceResult;
use kelpie_wire::messages::incremental_alter_configs::{
    Alteration, DELETE, IncrementalAlterConfigsRequest, Resource, SET,
};
use kelpie_wire::{ErrorCode, NodeId};

use crate::refusal::Refusal;

/// A failure that stops a node is printed at any level.
const LEVELS: [(&str, LevelFilter); 6] = [
    ("DEBUG", LevelFilter::DEBUG),
    ("ERROR", LevelFilter::ERROR),
    ("FATAL", LevelFilter::OFF),
    ("INFO", LevelFilter::INFO),
    ("TRACE", LevelFilter::TRACE),
    ("WARN", LevelFilter::WARN),
];

/// A logger, and its new level if it is to have its own.
type Change = (&'static str, Option<LevelFilter>);

/// The answers for the loggers in a request, each with its place there.
#[derive(Debug)]
pub struct LoggerResults(Vec<(usize, ResourceResult)>);

impl LoggerResults {
    /// Puts them among the answers to the rest of the request.
    pub fn add_to(self, results: &mut Vec<ResourceResult>) {
        let mut others = std::mem::take(results).into_iter();
        for (place, result) in self.0 {
            results.extend(others.by_ref().take(place.saturating_sub(results.len())));
            results.push(result);
        }
        results.extend(others);
    }
}

/// Takes the loggers out of a request, and changes them. `authorize` checks that its client may alter the cluster's settings.
pub fn alter_loggers(
    request: &mut IncrementalAlterConfigsRequest,
    node: NodeId,
    authorize: impl Fn() -> Result<(), ErrorCode>,
) -> LoggerResults {
    let mut results = Vec::new();
    for (place, resource) in std::mem::take(&mut request.resources).into_iter().enumerate() {
        if resource.resource_type != ConfigRecord::BROKER_LOGGER {
            request.resources.push(resource);
            continue;
        }
        let changes = authorize().map_err(Refusal::denied).and_then(|()| plan(&resource, node));
        for &(logger, level) in changes.iter().flatten().filter(|_| !request.validate_only) {
            tracing::info!(logger, level = level.map_or(ROOT, name_of), "changing the level of a logger");
            loggers::set(logger, level);
        }
        let (error_code, error_message) = Refusal::fields(changes.as_ref().err());
        let Resource { resource_type, resource_name, .. } = resource;
        results.push((place, ResourceResult { error_code, error_message, resource_type, resource_name }));
    }
    LoggerResults(results)
}

fn plan(resource: &Resource, node: NodeId) -> Result<Vec<Change>, Refusal> {
    if resource.resource_name.parse() != Ok(node.0) {
        let name = &resource.resource_name;
        return Err(Refusal::invalid_request(format!("Unexpected broker id, expected {node}, but received {name}")));
    }
    let (mut changes, mut refusals) = (Vec::<Change>::new(), Vec::new());
    for alteration in &resource.configs {
        match change(alteration) {
            Ok((logger, _)) if changes.iter().any(|(earlier, _)| *earlier == logger) => {
                return Err(Refusal::invalid_request("Error due to duplicate config keys"));
            }
            Ok(change) => changes.push(change),
            Err(refusal) => refusals.push(refusal),
        }
    }
    let Some(first) = refusals.first() else { return Ok(changes) };
    Err(Refusal::new(first.code, Vec::from_iter(refusals.iter().map(|refusal| &*refusal.message)).join("; ")))
}

fn change(Alteration { name, config_operation, value }: &Alteration) -> Result<Change, Refusal> {
    let invalid = |message: String| Refusal::new(ErrorCode::INVALID_CONFIG, message);
    let logger = loggers::names().find(|known| name == known);
    let logger = logger.ok_or_else(|| invalid(format!("Logger {name} does not exist!")))?;
    match (*config_operation, value.as_deref().unwrap_or("null")) {
        (SET, wanted) => match LEVELS.iter().find(|(known, _)| *known == wanted) {
            Some(&(_, level)) => Ok((logger, Some(level))),
            None => Err(invalid(format!(
                "Cannot set the log level of {logger} to {wanted} as it is not a supported log level. Valid log levels \
                 are {}",
                LEVELS.map(|(known, _)| known).join(", ")
            ))),
        },
        (DELETE, _) if logger == ROOT => {
            Err(Refusal::invalid_request("Removing the log level of the root logger is not allowed"))
        }
        (DELETE, _) => Ok((logger, None)),
        _ => Err(Refusal::invalid_request(format!("The level of {logger} can only be set or deleted."))),
    }
}

pub(super) fn describe() -> Vec<Described> {
    let levels = loggers::levels();
    let all = [(ROOT, levels.root())].into_iter().chain(levels.parts());
    all.map(|(logger, level)| Described::text(logger, name_of(level), Source::Logger)).collect()
}

fn name_of(level: LevelFilter) -> &'static str {
    LEVELS.iter().find(|(_, known)| *known == level).map_or("", |(name, _)| name)
}
