//! "What is different here": the fields and values that set a selection apart from the rest of its topic.

use askama::Template;
use kelpie_worker::{Differences, Event, Task};

use crate::problem::Problem;
use crate::selection::Selection;
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::{Markup, amount};

#[derive(Template)]
#[template(path = "contrast.html")]
struct Contrast {
    differences: Differences,
    /// The whole topic. A field then shows on the chart since when it has been so.
    topic: Link,
}

pub(crate) async fn part(visit: Visit) -> Result<Markup, Problem> {
    let selection = Selection::read(&visit.topic()?, &visit.link, &visit.clock())?;
    let arguments = selection.command("search").arguments();
    let mut worker = visit.console.cluster.launcher.start(Task::Contrast, arguments)?;
    let mut found = None;
    loop {
        match worker.next().await {
            Event::Contrast(differences) => found = Some(differences),
            Event::Ended(outcome) => break outcome.map_err(Problem::failed)?,
            Event::Note(_) | Event::Progress(_) | Event::Found(_) => {}
        }
    }
    let differences = found.ok_or_else(|| Problem::failed("the comparison gave no answer"))?;
    Ok(Markup::of(&Contrast { differences, topic: selection.link.without(&["from", "until"]) }))
}

/// A share that is neither none nor all is never rounded to either.
fn percent(share: &f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 1.0 => "<1%".to_owned(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".to_owned(),
        percent => format!("{percent:.0}%"),
    }
}
