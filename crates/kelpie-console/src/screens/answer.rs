//! All that a worker has to say, for a part that shows nothing until the end.

use kelpie_worker::{Differences, Event, Preview, Task};

use crate::problem::Problem;
use crate::selection::Command;
use crate::visit::Visit;

#[derive(Debug, Default)]
pub(super) struct Answer {
    pub(super) found: Vec<Preview>,
    pub(super) differences: Option<Differences>,
    pub(super) notes: Vec<String>,
    /// Why it is not whole.
    pub(super) failure: Option<String>,
}

impl Answer {
    pub(super) async fn to(visit: &Visit, task: Task, command: &Command) -> Result<Self, Problem> {
        let mut worker = visit.console.cluster.launcher.start(task, command.arguments())?;
        let mut answer = Self::default();
        loop {
            match worker.next().await {
                Event::Found(previews) => answer.found.extend(previews),
                Event::Contrast(differences) => answer.differences = Some(differences),
                Event::Note(note) => answer.notes.push(note),
                Event::Progress(_) => {}
                Event::Ended(outcome) => return Ok(Self { failure: outcome.err(), ..answer }),
            }
        }
    }
}
