//! Every record with the same key, in whichever partition, with what changed from one to the next.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use kelpie_client::TopicPartition;
use kelpie_ops::replay::Query;
use kelpie_ops::search::{Event, Quota, Request, Search};
use kelpie_ops::{Render, Selection};
use kelpie_records::fields::{self, Changes, Path};
use kelpie_records::{Conditions, Entry, Filter, Part, Session, Trouble};
use kelpie_wire::Bytes;
use kelpie_wire::batch::Moment;
use kelpie_words::duration;
use tokio::time::timeout;

use super::reading::{self, Found, TRANSACTION_WAIT};
use crate::places;
use crate::problem::Problem;
use crate::screens::topic::records::{before, is_before, read_position};
use crate::selection;
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::Markup;
use crate::web::zone::Zone;

const VERSIONS: usize = 20;
const MAX_CHANGES: usize = 12;
/// A larger value is listed, and not compared.
const MAX_COMPARED_BYTES: usize = 1 << 20;
/// A longer key would not fit in a link.
const MAX_KEY_BYTES: usize = 4096;
/// Without an index, the whole topic is read. The topic's own page can do that for longer, and shows how far it is.
const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Template)]
#[template(path = "history.html")]
struct History<'a> {
    zone: &'a Zone,
    found: &'a Found,
    /// Newest first. `None` if the time ran out.
    versions: Option<Vec<Version>>,
    older: Option<Link>,
    search: Link,
    command: String,
}

struct Version {
    source: TopicPartition,
    moment: Moment,
    difference: Difference,
}

enum Difference {
    First,
    Tombstone,
    AfterTombstone,
    NotCompared,
    Changed(Changes),
}

/// Renders a value as its JSON, a tombstone as [`TOMBSTONE`], and what cannot be compared as nothing.
#[derive(Debug)]
struct Comparable;

const TOMBSTONE: &[u8] = b"\0";

impl Render for Comparable {
    fn render(&self, session: &mut Session<'_>, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Trouble> {
        match &entry.record.value {
            None => out.extend(TOMBSTONE),
            Some(value) if value.len() > MAX_COMPARED_BYTES => {}
            Some(_) => out.extend(reading::json(session, entry, Part::Value).unwrap_or_default().bytes()),
        }
        Ok(())
    }
}

pub(crate) async fn part(visit: Visit) -> Result<Markup, Problem> {
    let found = Found::read(&visit).await?;
    let key = found.bytes(Part::Key).filter(|key| key.len() <= MAX_KEY_BYTES);
    let key =
        key.ok_or_else(|| Problem::failed(format!("only a key of up to {MAX_KEY_BYTES} bytes is searched for")))?;
    // In these two formats, two keys are equal only if their bytes are.
    let (format, key) = match str::from_utf8(key) {
        Ok(text) if !text.contains(char::is_control) => ("text", text.to_owned()),
        _ => ("hex", key.iter().map(|byte| format!("{byte:02x}")).collect()),
    };
    let link = found.selection.link.without(&["partition"]).with("key", &key).with("key-format", format);
    let same_key = selection::Selection::read(&found.source.topic, &link, &visit.clock())?;
    let wheres = read_position(&visit.link)?.map(is_before).into_iter().collect();
    let decoder = reading::decoder(&visit, Some(format))?;
    let filter = Filter::new(&Conditions { key: Some(key), wheres, ..Conditions::default() }, &decoder);
    let selection = Selection { filter: filter.map_err(Problem::failed)?.into(), decoder: decoder.into() };
    let matches = timeout(TIME_LIMIT, search(&visit, &same_key, selection)).await.ok().transpose()?;
    let versions = matches.as_deref().map(versions);
    let oldest = versions.iter().flatten().last().filter(|_| matches.is_some_and(|all| all.len() > VERSIONS));
    let own = visit.link.at(places::record(&found.source, found.moment()).path());
    let older = oldest.map(|it| before(&own, (it.moment.timestamp.0, it.source.partition, it.moment.offset.0)));
    let command = same_key.command("search").with_flag("json").shown(visit.advice());
    Ok(Markup::of(&History { zone: &visit.zone, found: &found, versions, older, search: same_key.link, command }))
}

type Match = (TopicPartition, Moment, Bytes);

/// Oldest first, with one more than is shown, for the oldest to be compared with.
async fn search(visit: &Visit, place: &selection::Selection, selection: Selection) -> Result<Vec<Match>, Problem> {
    let request = Request {
        queries: vec![Query::of(place.target.clone())],
        selection,
        render: Arc::new(Comparable),
        quota: Quota::Last(VERSIONS as u32 + 1),
        lateness: None,
        transaction_wait: TRANSACTION_WAIT,
        closes_at: None,
    };
    let (mut search, _) = Search::start(visit.client(), request).await?;
    let mut matches = Vec::new();
    while let Some(events) = search.step().await? {
        for event in events {
            match event {
                Event::Match(source, moment, value) => matches.push((source, moment, value)),
                Event::Skipped(it) => {
                    return Err(Problem::failed(format!(
                        "offset {} of {} cannot be read",
                        it.moment.offset, it.source
                    )));
                }
                Event::Notice(_) => {}
            }
        }
    }
    Ok(matches)
}

fn versions(matches: &[Match]) -> Vec<Version> {
    let version = |(index, (source, moment, value)): (usize, &Match)| {
        let earlier = index.checked_sub(1).map(|index| &matches[index].2[..]);
        Version { source: source.clone(), moment: *moment, difference: Difference::between(earlier, value) }
    };
    matches.iter().enumerate().rev().take(VERSIONS).map(version).collect()
}

impl Difference {
    fn between(earlier: Option<&[u8]>, later: &[u8]) -> Self {
        match (earlier, later) {
            (_, TOMBSTONE) => Self::Tombstone,
            (None, _) => Self::First,
            (Some(TOMBSTONE), _) => Self::AfterTombstone,
            (Some([]), _) | (_, []) => Self::NotCompared,
            (Some(earlier), later) => {
                let [earlier, later] = [earlier, later].map(String::from_utf8_lossy);
                Self::Changed(fields::changes(Path::value(), &earlier, &later, MAX_CHANGES))
            }
        }
    }
}
