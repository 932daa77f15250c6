//! Reviewing a rewind, a skip or an undo, partition by partition, and confirming it.

use std::sync::Arc;

use askama::Template;
use kelpie_client::{Member, TopicPartition};
use kelpie_ops::rewind::{self, Destination, Effect, History, Obstacle, Plan, Request};
use kelpie_ops::{GroupKind, Target, When};
use kelpie_wire::{Offset, Str};
use kelpie_words::rewind::{about_application, about_moves, about_stopping, effect, is_forward, remarks};

use crate::layout::{Page, Reply};
use crate::moves::Move;
use crate::places;
use crate::problem::Problem;
use crate::screens::or_unknown;
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::paging::Paged;
use crate::web::text::{amount, sentence};
use crate::web::zone::exact;

/// More members than this would bury the plan.
const MAX_MEMBERS: usize = 10;

#[derive(Template)]
#[template(path = "plan.html")]
struct Review<'a> {
    link: &'a Link,
    cluster: &'a str,
    group: &'a Str,
    kind: GroupKind,
    title: &'a str,
    totals: String,
    moves: Paged<(&'a TopicPartition, &'a Result<rewind::Move, Obstacle>)>,
    notes: Vec<String>,
    members: &'a [Member],
    /// The name to confirm it under, or why it cannot be carried out.
    verdict: Result<String, String>,
    command: &'a str,
}

/// What a link asks for.
struct Wish {
    request: Request,
    title: String,
    command: String,
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    visit.ensure_writable()?;
    let (group, client) = (&visit.group()?, visit.client());
    let to = visit.link.get("to").map(|text| visit.clock().parse(text)).transpose().map_err(Problem::invalid)?;
    if let Some(to) = to.map(spell).filter(|to| visit.link.get("to") != Some(to)) {
        return Ok(Reply::SeeOther(visit.link.with("to", to)));
    }
    let history = history(&visit, group).await?;
    let Wish { request, title, command } = Wish::read(&visit, group, to, &history)?;
    let plan = Plan::make(client, request).await?;
    ensure_same_record(&plan, &visit.link)?;
    let members = rewind::members(client, group).await?;
    let reviewed = Arc::new(Move::new(plan, history, command));
    let Move { plan, command, .. } = &*reviewed;
    let stopping = about_stopping(plan).filter(|_| !members.is_empty());
    let notes = [about_moves(plan, visit.advice()), about_application(plan, !members.is_empty())].concat();
    let review = Review {
        link: &visit.link,
        cluster: &visit.console.cluster.name,
        group,
        kind: plan.kind(),
        title: &title,
        totals: totals(plan),
        moves: Paged::of(&plan.moves, "partitions", &visit.link, |step| step),
        notes: notes.into_iter().chain(stopping).collect(),
        members: &members[..members.len().min(MAX_MEMBERS)],
        verdict: judge(plan, &members).map(|()| visit.console.moves.put(Arc::clone(&reviewed))).map_err(sentence),
        command,
    };
    Ok(Page::new(&title, &review).into())
}

pub(crate) async fn confirm(visit: Visit) -> Result<Reply, Problem> {
    visit.ensure_writable()?;
    let name: String = visit.capture("name")?;
    let reviewed = visit.console.moves.get(&name).ok_or_else(Problem::expired)?;
    let link = places::group(&reviewed.plan.request.group).with("move", name);
    reviewed.carry_out(visit.client().clone(), visit.reader, visit.console.ledger.clone()).await;
    Ok(Reply::SeeOther(link))
}

/// It is the command's own, so each can undo what the other did.
pub(super) async fn history(visit: &Visit, group: &Str) -> Result<History, Problem> {
    let directory = visit.console.cluster.rewinds.clone().map_err(Problem::failed)?;
    Ok(History::new(directory, visit.client().cluster_id().await?, group.clone()))
}

impl Wish {
    fn read(visit: &Visit, group: &Str, to: Option<When>, history: &History) -> Result<Self, Problem> {
        let target = |name| visit.link.get(name).map(str::parse::<Target>).transpose().map_err(Problem::invalid);
        let request = |destination, targets| Request { targets, ..Request::new(group.clone(), destination) };
        let advice = visit.advice();
        if let Some(partition) = target("skip")? {
            partition.partition().ok_or_else(|| Problem::invalid("a skip is in one partition"))?;
            return Ok(Self {
                title: format!("Skip the next record in {partition}"),
                command: advice.kelpie_on("skip", &[group, &partition.to_string()], &["--execute"]),
                request: request(Destination::Skip(1), vec![partition]),
            });
        } else if let Some(moved_at) = visit.link.get("undo") {
            let saved = history.latest(&[]).map_err(Problem::failed)?.filter(|it| it.at.0.to_string() == moved_at);
            let saved =
                saved.ok_or_else(|| Problem::outdated("that move has been undone, or another has followed it"))?;
            return Ok(Self {
                title: format!("Undo the move of {}", visit.clock().show(saved.at)),
                command: advice.kelpie("rewind", group, &["--undo", "--execute"]),
                request: request(Destination::Saved(saved), Vec::new()),
            });
        }
        let to = to.ok_or_else(|| Problem::invalid("a time is needed, such as 14:05, -2h, earliest or latest"))?;
        let targets = Vec::from_iter(target("topic")?);
        let (spelt, names) = (spell(to), targets.iter().map(ToString::to_string).collect::<Vec<_>>());
        let topics = names.iter().flat_map(|name| ["--topic", name]);
        let options: Vec<_> = ["--to", &spelt].into_iter().chain(topics).chain(["--execute"]).collect();
        Ok(Self {
            title: match to {
                When::Earliest => "Move to the start of the log".to_owned(),
                When::Latest => "Move to the end of the log".to_owned(),
                When::Time(time) => format!("Move to {}", visit.clock().show(time)),
            },
            command: advice.kelpie("rewind", group, &options),
            request: request(Destination::Time(to), targets),
        })
    }
}

fn spell(when: When) -> String {
    match when {
        When::Earliest => "earliest".to_owned(),
        When::Latest => "latest".to_owned(),
        When::Time(time) => exact(time),
    }
}

/// A skip's link names the record that was next when it was shown.
fn ensure_same_record(plan: &Plan, link: &Link) -> Result<(), Problem> {
    let Some(offset) = link.get("offset") else { return Ok(()) };
    let offset = Some(Offset(offset.parse().map_err(Problem::invalid)?));
    let is_passed = |(from, to)| from <= offset && offset < to;
    match plan.moves.iter().find(|(_, step)| step.as_ref().is_ok_and(|step| !is_passed(step.offsets()))) {
        Some((partition, _)) => {
            Err(Problem::outdated(format!("the group has moved in {partition}, so another record is next")))
        }
        None => Ok(()),
    }
}

fn judge(plan: &Plan, members: &[Member]) -> Result<(), String> {
    plan.ends().map_err(|error| error.to_string())?;
    kelpie_words::rewind::ensure_something_to_skip(plan)?;
    match members.len() {
        0 if plan.changes_anything() || plan.is_undo() => Ok(()),
        0 => Err("the group is there already".to_owned()),
        busy => {
            Err(format!("a group moves only once its consumers have stopped, and it has {}", amount(busy, "member")))
        }
    }
}

/// The whole plan in a sentence, since the table may show only a part.
fn totals(plan: &Plan) -> String {
    let steps = || plan.moves.values().flatten();
    let (mut reread, mut skipped) = (0_i64, 0_i64);
    for step in steps() {
        reread = reread.saturating_add(step.rereads());
        if let Effect::Skips(records) = step.effect() {
            skipped = skipped.saturating_add(records);
        }
    }
    let at_most = if steps().all(|step| step.count.is_exact()) { "" } else { "at most " };
    let [reread, skipped] =
        [reread, skipped].map(|sum| (sum > 0).then(|| format!("{at_most}{}", amount(sum, "record"))));
    let effects =
        [reread.map(|it| format!(" It reads {it} again.")), skipped.map(|it| format!(" It never reads {it}."))];
    let moved = steps().filter(|step| step.effect() != Effect::Stays).count();
    let partitions = amount(plan.moves.len(), "partition");
    format!("The group moves in {moved} of {partitions}.{}", effects.into_iter().flatten().collect::<String>())
}
