//! Where a replay's records go.

use kelpie_ops::TopicIdentity;
use kelpie_ops::replay::Replayed;

use super::copier::Copier;
use super::printer::Printer;

#[derive(Debug)]
pub(super) enum Sink {
    Printer(Printer),
    Copier(Box<Copier>),
}

impl Sink {
    /// The topic that it copies to.
    pub(super) fn topic(&self) -> Option<&TopicIdentity> {
        match self {
            Self::Printer(_) => None,
            Self::Copier(copier) => Some(&copier.destination),
        }
    }

    /// How many records that topic has acknowledged.
    pub(super) fn copied(&self) -> Option<u64> {
        match self {
            Self::Printer(_) => None,
            Self::Copier(copier) => Some(copier.producer.written()),
        }
    }

    /// Takes a record. A refusal does no harm to those before it.
    pub(super) fn push(&mut self, replayed: Replayed<'_>) -> anyhow::Result<()> {
        match self {
            Self::Printer(printer) => Ok(printer.push(replayed.source, replayed.record)?),
            Self::Copier(copier) => copier.push(replayed),
        }
    }

    pub(super) fn is_full(&self) -> bool {
        match self {
            Self::Printer(printer) => printer.outlet.is_full(),
            Self::Copier(copier) => copier.producer.is_full(),
        }
    }

    /// Sets what has been pushed on its way.
    pub(super) async fn send(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Printer(printer) => printer.outlet.send().await,
            Self::Copier(copier) => Ok(copier.producer.send().await?),
        }
    }

    /// Waits until all that has been pushed has arrived.
    pub(super) async fn flush(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Printer(printer) => printer.outlet.flush().await,
            Self::Copier(copier) => Ok(copier.producer.flush().await?),
        }
    }
}
