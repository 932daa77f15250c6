//! "What is different here": the fields and values that set a selection apart from the rest of its topic.

use askama::Template;
use kelpie_worker::{Differences, Task};

use crate::problem::Problem;
use crate::screens::answer::Answer;
use crate::selection::Selection;
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::{Markup, amount};

const MAX_NOTES: usize = 3;

#[derive(Template)]
#[template(path = "contrast.html")]
struct Contrast {
    differences: Differences,
    notes: Vec<String>,
    /// The whole topic. A field then shows on the chart since when it has been so.
    topic: Link,
}

pub(crate) async fn part(visit: Visit) -> Result<Markup, Problem> {
    let selection = Selection::read(&visit.topic()?, &visit.link, &visit.clock())?;
    let Answer { differences, mut notes, failure, .. } =
        Answer::to(&visit, Task::Contrast, &selection.command("search")).await?;
    let differences = differences.filter(|_| failure.is_none());
    let differences = differences.ok_or_else(|| Problem::failed(failure.unwrap_or_default()))?;
    notes.truncate(MAX_NOTES);
    Ok(Markup::of(&Contrast { differences, notes, topic: selection.link.without(&["from", "until"]) }))
}

/// A share that is neither none nor all is never rounded to either.
fn percent(share: &f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 1.0 => "<1%".to_owned(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".to_owned(),
        percent => format!("{percent:.0}%"),
    }
}
