//! Every batch that has ever been below any replica's high watermark, and what must hold after each step.

use std::collections::BTreeMap;

use kelpie_log::View;
use kelpie_wire::Offset;
use kelpie_wire::batch::Batch;

use super::{Event, Promise, Simulation};

#[derive(Default)]
pub(super) struct Ledger {
    /// By their first offsets, without gaps.
    batches: BTreeMap<Offset, Batch>,
    /// The furthest that a client has deleted.
    pub(super) deleted: Offset,
}

impl Ledger {
    pub(super) fn has(&self, batch: &Batch) -> bool {
        self.batches.get(&batch.header.base_offset).is_some_and(|known| known.to_vec() == batch.to_vec())
    }

    fn end(&self) -> Offset {
        self.batches.values().next_back().map_or(Offset(0), |last| last.header.next_offset())
    }

    /// Adds a batch that comes next. Says whether it is now in the ledger.
    fn enter(&mut self, batch: &Batch) -> bool {
        if batch.header.base_offset == self.end() {
            self.batches.insert(batch.header.base_offset, batch.clone());
        }
        self.has(batch)
    }

    /// The last batch stands for all, since those before it are compared as the log's high watermark passes them.
    fn is_within(&self, view: &View) -> bool {
        let has_last = || batches(view, self.end() + -1).next().is_some_and(|last| self.has(&last));
        view.start() <= self.deleted && view.end().offset() >= self.end() && (view.start() == self.end() || has_last())
    }
}

impl Simulation {
    /// Gives the batches that have been acknowledged since the last time.
    pub(super) fn check(&mut self) -> Vec<Batch> {
        self.note_recoveries();
        let acknowledged = self.take_acknowledged();
        if self.promise == Promise::Waived {
            return acknowledged;
        }
        self.check_agreement();
        self.check_survival();
        for batch in &acknowledged {
            assert!(self.ledger.has(batch), "offset {} was acknowledged and not committed", batch.header.base_offset);
            self.events.push(Event::Acknowledgement);
        }
        acknowledged
    }

    fn check_agreement(&mut self) {
        for (id, broker) in &mut self.brokers {
            let Some(view) = broker.view() else { continue };
            let high_watermark = view.high_watermark().offset();
            if broker.checked.max(view.start()) < high_watermark {
                for batch in batches(&view, broker.checked).take_while(|it| it.header.base_offset < high_watermark) {
                    let offset = batch.header.base_offset;
                    assert!(self.ledger.enter(&batch), "broker {id} disagrees at {offset}, below its high watermark");
                }
            }
            broker.checked = high_watermark;
        }
    }

    /// Whoever the controller might elect must have all that is committed.
    fn check_survival(&self) {
        let state = self.controller.state();
        for (id, broker) in self.brokers.iter().filter(|(id, _)| state.isr.contains(id) || state.elr.contains(id)) {
            let (is_complete, end) = (broker.view().map(|view| self.ledger.is_within(&view)), self.ledger.end());
            let is_complete = is_complete.unwrap_or(end == Offset(0));
            assert!(is_complete, "broker {id} lacks some of the {end} committed records: {}", self.describe());
        }
    }

    pub(super) fn check_replicas_are_alike(&self) {
        let views: Vec<_> = self.controller.state().replicas.iter().filter_map(|id| self.brokers[id].view()).collect();
        let start = views.iter().map(|view| view.start()).max().unwrap();
        let logs: Vec<Vec<_>> = views.iter().map(|view| batches(view, start).map(|it| it.to_vec()).collect()).collect();
        assert!(logs.iter().all(|log| *log == logs[0]), "the replicas differ: {}", self.describe());
    }
}

fn batches(view: &View, from: Offset) -> impl Iterator<Item = Batch> {
    view.batches(from).map(Result::unwrap)
}
