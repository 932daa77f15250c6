//! The first page: every group, worst first, and then the cluster's troubles.

use std::time::Duration;

use askama::Template;
use kelpie_ops::lag::{CatchUp, Rates};
use kelpie_ops::why::Status;
use kelpie_words::lag::Summary;
use kelpie_words::{Tone, cluster, duration};

use super::{class, or_unknown};
use crate::layout::{LIVE, Page, Reply};
use crate::overview::{History, Standing};
use crate::places;
use crate::problem::Problem;
use crate::visit::{Visit, latest};
use crate::web::link::Link;
use crate::web::paging::{Paged, is_sought};
use crate::web::text::{amount, number, sentence};

const MAX_TROUBLES: usize = 8;
/// A group that keeps up seems up to this far behind, since it commits only now and then. That is no trend.
const BETWEEN_COMMITS: Duration = Duration::from_secs(10);

#[derive(Template)]
#[template(path = "attention.html")]
struct Attention<'a> {
    link: &'a Link,
    headline: String,
    has_groups: bool,
    groups: Paged<Row<'a>>,
    unlisted: Vec<String>,
    /// `None` while the cluster is being examined.
    troubles: Option<Vec<(Tone, String)>>,
    command: String,
}

struct Row<'a> {
    group: &'a Standing,
    link: Link,
    /// A word, and its class.
    status: (&'static str, &'static str),
    behind: String,
    records: String,
    trend: String,
    sparkline: String,
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    let (overview, health) = tokio::join!(latest(&visit.console.groups), visit.console.health.reading());
    let (overview, link) = (overview?, &visit.link);
    let topic = link.get("topic");
    let is_shown = |group: &&Standing| {
        is_sought(link, &group.name)
            && topic.is_none_or(|topic| group.measured.is_none() || group.topics.contains(topic))
    };
    let troubles = health.map(|health| match health {
        Ok(health) => cluster::troubles(&health),
        Err(error) => vec![(Tone::Failure, error.to_string())],
    });
    let options: Vec<_> = topic.into_iter().flat_map(|topic| ["--topic", topic]).chain(["--watch"]).collect();
    let attention = Attention {
        link,
        headline: headline(&overview.groups),
        has_groups: !overview.groups.is_empty() || !overview.unlisted.is_empty(),
        groups: Paged::of(overview.groups.iter().filter(is_shown), "groups", link, row),
        unlisted: overview
            .unlisted
            .iter()
            .map(|error| sentence(format!("some groups may be missing: {error}")))
            .collect(),
        troubles,
        command: visit.advice().kelpie_on("lag", &[], &options),
    };
    Ok(Page::new("What needs attention", &attention).refreshed(LIVE).into())
}

fn status_of(group: &Standing) -> Option<Status> {
    group.measured.as_ref().map(|(status, _)| *status)
}

fn headline(groups: &[Standing]) -> String {
    let kinds = [
        (None, "not measured"),
        (Some(Status::Stalled), "stalled"),
        (Some(Status::Unknown), "being watched"),
        (Some(Status::Moving), "moving"),
        (Some(Status::CaughtUp), "caught up"),
    ];
    let counts = kinds.map(|(status, word)| (groups.iter().filter(|group| status_of(group) == status).count(), word));
    let parts =
        counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, word)| format!("{} {word}", number(count)));
    format!("{}: {}.", amount(groups.len(), "group"), parts.collect::<Vec<_>>().join(", "))
}

fn row(group: &Standing) -> Row<'_> {
    let summary = group.measured.as_ref().map(|(_, summary)| summary);
    Row {
        group,
        link: places::group(&group.name),
        status: match status_of(group) {
            None => ("Not measured", "bad"),
            Some(Status::Stalled) => ("Stalled", "bad"),
            Some(Status::Unknown) => ("Watching", "plain"),
            Some(Status::Moving) => ("Moving", "good"),
            Some(Status::CaughtUp) => ("Caught up", "good"),
        },
        behind: or_unknown(summary.map(|summary| &summary.behind)),
        records: summary.and_then(|summary| summary.records).map(|it| amount(it, "record")).unwrap_or_default(),
        trend: summary.and_then(trend).unwrap_or_default(),
        sparkline: sparkline(&group.history),
    }
}

fn trend(summary: &Summary) -> Option<String> {
    let Rates { produced, consumed, catch_up } = summary.rates?;
    Some(match catch_up {
        CatchUp::CaughtUp => "keeps up".to_owned(),
        _ if consumed > 0.0 && summary.oldest.is_some_and(|behind| behind < BETWEEN_COMMITS) => "keeps up".to_owned(),
        CatchUp::In(time) => format!("catches up in {}", duration(time)),
        CatchUp::Never if produced - consumed >= 0.05 => format!("lag grows by {:.1}/s", produced - consumed),
        CatchUp::Never => "no change".to_owned(),
    })
}

/// The points of a line in a box of 100 by 100.
fn sparkline(history: &History) -> String {
    let Some(((start, _), (end, _))) = history.front().zip(history.back()) else { return String::new() };
    let all = || history.iter().map(|&(_, behind)| behind);
    let least = all().min().unwrap_or_default();
    let span = (all().max().unwrap_or_default() - least).max(2 * BETWEEN_COMMITS);
    let points = history.iter().map(|&(at, behind)| {
        let x = (at.0 - start.0) as f64 / (end.0 - start.0).max(1) as f64;
        format!("{:.0},{:.0}", x * 100.0, 100.0 - (behind - least).div_duration_f64(span) * 100.0)
    });
    points.collect::<Vec<_>>().join(" ")
}
