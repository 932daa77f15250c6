//! Choosing where a selection goes, and counting it. Only a count that is whole can be confirmed.

use askama::Template;
use axum::response::Response;
use kelpie_client::Client;
use kelpie_ops::replay::{PartitionReader, Plan, Query};
use kelpie_ops::{TopicIdentity, topic_name, topics};
use kelpie_wire::{Offset, Str};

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
    ("json", "JSON Lines, decoded", ["search", "json"], "jsonl"),
    ("csv", "CSV, for a spreadsheet", ["search", "csv"], "csv"),
    ("dump", "A dump that kelpie produce can restore", ["replay", "json"], "jsonl"),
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
    /// That of the same redrive, if it has been confirmed before.
    earlier: Option<String>,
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
    Ok((selection.command(command).with_flag(option), Destination::File(extension)))
}

async fn to_topic(visit: &Visit, selection: &Selection) -> Result<(Command, Destination), Problem> {
    let topic: Str = topic_name(visit.link.get("to").unwrap_or_default()).map_err(Problem::invalid)?;
    if topic == *selection.topic() {
        return Err(Problem::invalid(format!("topic {topic} cannot be copied onto itself")));
    }
    topics::find(visit.client(), &topic).await?;
    let mut command = selection.command("replay").with("to-topic", &topic);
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
    let (source, _) = TopicIdentity::find(visit.client(), selection.topic()).await?;
    let pin = Pin::of(visit.client(), &selection).await?;
    let counting = pin.apply(selection.command("search"));
    let order = Order {
        source,
        destination,
        command: command.shown(visit.advice()),
        arguments: pin.apply(command).arguments(),
        origin: selection.link.clone(),
    };
    let search = Search::start(&visit, selection, (counting, Purpose::Count), SAMPLE_ROWS, Vec::new())?;
    Ok(search.respond(move |findings| {
        let (console, counted) = (&visit.console, findings.progress.matches);
        let earlier =
            console.transfers.find(|it| it.is_change() && it.order.command == order.command && it.state().is_some());
        let name = (counted > 0).then(|| console.transfers.put(Transfer::new(order.clone(), counted)));
        Markup::of(&Confirmation {
            cluster: &console.cluster.name,
            destination: &order.destination,
            counted,
            name,
            earlier,
        })
    }))
}

/// Where a selection lies now. Neither new records nor a group that moves can then change what it takes.
struct Pin {
    starts: Option<String>,
    ends: String,
}

impl Pin {
    async fn of(client: &Client, selection: &Selection) -> Result<Self, Problem> {
        let group = selection.link.get("from-group").map(Str::from);
        let query = Query { group, ..Query::of(selection.target.clone()) };
        let (plan, _) = Plan::make(client, &query).await?;
        let list = |offset: fn(&PartitionReader) -> Option<Offset>| {
            let places =
                plan.readers.iter().filter_map(|it| Some(format!("{}:{}", it.partition.partition, offset(it)?)));
            places.collect::<Vec<_>>().join(",")
        };
        Ok(Self { starts: query.group.map(|_| list(|it| Some(it.position))), ends: list(|it| it.end) })
    }

    fn apply(&self, command: Command) -> Command {
        let command = command.without("from-group").with("ends", &self.ends);
        self.starts.iter().fold(command, |command, starts| command.with("starts", starts))
    }
}
