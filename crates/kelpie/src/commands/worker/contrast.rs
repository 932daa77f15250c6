//! A worker that compares a search's matches with the rest of their topic.

use kelpie_ops::contrast::{self, Observer};
use kelpie_ops::replay::{Searched, Skipped};
use kelpie_worker::{Event, Progress};

use crate::commands::search::Search;
use crate::exit::UsageError;
use crate::selecting::{self, Omissions};
use crate::{reporting, terminal};

#[derive(Default)]
struct Reporter(Omissions);

impl Observer for Reporter {
    fn advance(&mut self, matches: u64, Searched { records, bytes }: Searched) {
        reporting::update(|| Progress { matches, records, bytes, ..Progress::default() });
    }

    fn skip(&mut self, skipped: Skipped) {
        self.0.add(skipped).inspect(|note| terminal::note(note));
    }
}

pub(super) fn run(command: &Search) -> anyhow::Result<()> {
    kelpie_worker::limit_duration()?;
    let (connection, request, _) = command.prepare()?;
    let is_of_one_topic = request.queries.iter().all(|it| it.target.topic() == request.queries[0].target.topic());
    anyhow::ensure!(is_of_one_topic, UsageError("a comparison is within one topic".into()));
    let mut reporter = Reporter::default();
    let differences = connection.run(async |client| contrast::compare(client, &request, &mut reporter).await)?;
    reporting::send(&Event::Contrast(differences));
    selecting::note_shown_raw(&request.selection.decoder);
    reporter.0.conclude()
}
