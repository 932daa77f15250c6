//! Choosing where a selection goes, and counting it. Only a count that is whole can be confirmed.

use askama::Template;
use axum::response::Response;
use kelpie_client::{Bound, Client, TopicPartition};
use kelpie_ops::{TopicIdentity, topic_name, topics};
use kelpie_wire::Str;

use crate::layout::{Page, Reply};
use crate::places::below;
use crate::problem::Problem;
use crate::screens::search::{Purpose, Search};
use crate::selection::{Command, Selection};
use crate::transfers::{Destination, Order, Transfer};
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::{Markup, amount};

const SAMPLE_ROWS: usize = 5;

/// Each format's parameter and description, the command that writes it, and its file's extension.
const FORMATS: [(&str, &str, [&str; 2], &str); 3] = [
    ("json", "JSON Lines, decoded", ["search", "--json"], "jsonl"),
    ("csv", "CSV, for a spreadsheet", ["search", "--csv"], "csv"),
    ("dump", "A dump that kelpie produce can restore", ["replay", "--json"], "jsonl"),
];
const PARTITIONERS: [(&str, &str); 5] = [
    ("", "As the source's keys show"),
    ("murmur2", "By key, as Java does"),
    ("crc32", "By key, as librdkafka does"),
    ("fnv1a", "By key, as sarama does"),
    ("keep", "Keep each record's partition"),
];

#[derive(Template)]
#[template(path = "review.html")]
struct Review<'a> {
    link: &'a Link,
    selection: &'a Selection,
    is_redrive: bool,
    /// The command, or what is wrong with the destination. `None` until one is named.
    command: Option<Result<String, Problem>>,
}

#[derive(Template)]
#[template(path = "confirmation.html")]
struct Confirmation<'a> {
    cluster: &'a str,
    destination: &'a Destination,
    counted: u64,
    /// What it is confirmed under, unless there is nothing to take.
    name: Option<String>,
}

pub(crate) async fn export(visit: Visit) -> Result<Reply, Problem> {
    let selection = read(&visit)?;
    topics::find(visit.client(), selection.topic()).await?;
    let command = Some(to_file(&visit, &selection).map(|(command, _)| command.shown(visit.advice())));
    let review = Review { link: &visit.link, selection: &selection, is_redrive: false, command };
    Ok(Page::new(format!("Export {}", selection.topic()), &review).into())
}

pub(crate) async fn redrive(visit: Visit) -> Result<Reply, Problem> {
    visit.ensure_writable()?;
    let selection = read(&visit)?;
    topics::find(visit.client(), selection.topic()).await?;
    let command = match visit.link.get("to") {
        Some(_) => Some(to_topic(&visit, &selection).await.map(|(command, _)| command.shown(visit.advice()))),
        None => None,
    };
    let review = Review { link: &visit.link, selection: &selection, is_redrive: true, command };
    Ok(Page::new(format!("Redrive {}", selection.topic()), &review).into())
}

pub(crate) async fn count_export(visit: Visit) -> Result<Response, Problem> {
    let selection = read(&visit)?;
    let chosen = to_file(&visit, &selection)?;
    count(visit, selection, chosen).await
}

pub(crate) async fn count_redrive(visit: Visit) -> Result<Response, Problem> {
    visit.ensure_writable()?;
    let selection = read(&visit)?;
    let chosen = to_topic(&visit, &selection).await?;
    count(visit, selection, chosen).await
}

fn read(visit: &Visit) -> Result<Selection, Problem> {
    Selection::read(&visit.topic()?, &visit.link, &visit.clock())
}

fn to_file(visit: &Visit, selection: &Selection) -> Result<(Command, Destination), Problem> {
    let format = FORMATS.into_iter().find(|(name, ..)| visit.link.get("format").is_none_or(|own| own == *name));
    let (.., [command, option], extension) = format.ok_or_else(|| Problem::invalid("there is no such format"))?;
    Ok((selection.command(command, &[option]), Destination::File(extension)))
}

async fn to_topic(visit: &Visit, selection: &Selection) -> Result<(Command, Destination), Problem> {
    let topic: Str = topic_name(visit.link.get("to").unwrap_or_default()).map_err(Problem::invalid)?;
    if topic == *selection.topic() {
        return Err(Problem::invalid(format!("topic {topic} cannot be copied onto itself")));
    }
    topics::find(visit.client(), &topic).await?;
    let mut command = selection.command("replay", &[]).with("to-topic", &topic);
    if let Some(name) = visit.link.get("partitioner") {
        command = command.with("partitioner", name);
    }
    if visit.link.get("new-timestamps").is_some() {
        command = command.with_flag("new-timestamps");
    }
    Ok((command, Destination::Topic(topic)))
}

async fn count(visit: Visit, selection: Selection, chosen: (Command, Destination)) -> Result<Response, Problem> {
    let (command, destination) = chosen;
    let (source, ends) = ends(visit.client(), &selection).await?;
    let counting = selection.command("search", &[]).with("ends", &ends);
    let order = Order {
        source,
        destination,
        command: command.shown(visit.advice()),
        arguments: command.with("ends", &ends).arguments(),
        origin: selection.link.clone(),
    };
    let search = Search::start(&visit, selection, (counting, Purpose::Count), SAMPLE_ROWS, Vec::new())?;
    Ok(search.respond(move |findings| {
        let (console, counted) = (&visit.console, findings.progress.matches);
        let name = (counted > 0).then(|| console.transfers.put(Transfer::new(order.clone(), counted)));
        Markup::of(&Confirmation { cluster: &console.cluster.name, destination: &order.destination, counted, name })
    }))
}

/// The topic as it is now, and where each of the selected partitions ends.
async fn ends(client: &Client, selection: &Selection) -> Result<(TopicIdentity, String), Problem> {
    let (source, layout) = TopicIdentity::find(client, selection.topic()).await?;
    let all = layout.partitions.into_keys().map(|partition| TopicPartition { topic: source.name.clone(), partition });
    let chosen: Vec<_> = all.filter(|partition| selection.target.covers(partition)).collect();
    let ends = client.bound(chosen, Bound::Latest).await.into_iter();
    let ends = ends.map(|(source, end)| end.map(|end| format!("{}:{end}", source.partition)));
    Ok((source, ends.collect::<Result<Vec<_>, _>>()?.join(",")))
}
