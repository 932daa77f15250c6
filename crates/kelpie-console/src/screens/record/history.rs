//! Every record with the same key, in whichever partition, with what changed from one to the next.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use kelpie_ops::Selection;
use kelpie_ops::replay::Query;
use kelpie_ops::search::{Event, Quota, Request, Search};
use kelpie_records::{Conditions, Filter, Part};
use kelpie_words::duration;
use tokio::time::timeout;

use super::reading::{self, Found, TRANSACTION_WAIT};
use super::versions::{Comparable, Difference, Newest, Version};
use crate::places;
use crate::problem::Problem;
use crate::screens::position::Position;
use crate::selection;
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::Markup;
use crate::web::zone::Zone;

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
    let decoder = reading::decoder(&visit, Some(format))?;
    let filter = Filter::new(&Conditions { key: Some(key), ..Conditions::default() }, &decoder);
    let selection = Selection { filter: filter.map_err(Problem::failed)?.into(), decoder: decoder.into() };
    let search = search(&visit, &same_key, selection, Newest::before(Position::limit_of(&visit.link)?));
    let newest = timeout(TIME_LIMIT, search).await.ok().transpose()?;
    let own = visit.link.at(places::record(&found.source, found.moment()).path());
    let older = newest.as_ref().and_then(Newest::end_of_page).map(|position| position.next_page(&own));
    let versions = newest.as_ref().map(Newest::versions);
    let command = same_key.command("search").with_flag("json").shown(visit.advice());
    Ok(Markup::of(&History { zone: &visit.zone, found: &found, versions, older, search: same_key.link, command }))
}

async fn search(
    visit: &Visit,
    place: &selection::Selection,
    selection: Selection,
    mut newest: Newest,
) -> Result<Newest, Problem> {
    let request = Request {
        queries: vec![Query::of(place.target.clone())],
        selection,
        render: Arc::new(Comparable),
        quota: Quota::All,
        lateness: None,
        transaction_wait: TRANSACTION_WAIT,
        closes_at: None,
    };
    let (mut search, _) = Search::start(visit.client(), request).await?;
    while let Some(events) = search.step().await? {
        for event in events {
            match event {
                Event::Match(source, moment, value) => newest.add(source, moment, &value),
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
    Ok(newest)
}
