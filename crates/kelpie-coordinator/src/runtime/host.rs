//! What the runtime needs of the broker that it runs on.

use std::sync::Arc;

use kelpie_metadata::Image;
use kelpie_wire::LeaderEpoch;

use super::PendingWrite;
use crate::{Coordinator, Now};

/// What is particular to one kind of coordinator.
pub trait Host: Send + Sync + Sized + 'static {
    /// The state machine.
    type Coordinator: Coordinator<Effect: Send> + Send + 'static;
    /// Where it keeps its state.
    type Log: CoordinatorLog;

    /// One that has no state yet.
    fn new_coordinator(&self) -> Self::Coordinator;
}

/// One partition of a coordinator's topic, for one spell of leading it. Two are equal if they are the same spell.
pub trait CoordinatorLog: Clone + PartialEq + Send + Sync + 'static {
    /// The partition's index.
    fn index(&self) -> i32;

    /// The epoch in which this broker leads it.
    fn epoch(&self) -> LeaderEpoch;

    /// What a call that is made now is told.
    fn moment(&self) -> Moment;

    /// Gives an empty coordinator all that the log holds, and returns once all of that is committed.
    fn load<C: Coordinator + Send + 'static>(&self, coordinator: C) -> impl Future<Output = Option<C>> + Send;

    /// Appends the writes, and returns once they are committed.
    fn commit(&self, writes: Vec<PendingWrite>) -> impl Future<Output = Result<(), NotCommitted>> + Send;
}

/// The parts of a [`Step`](crate::Step) that come from the broker.
#[derive(Debug)]
pub struct Moment {
    /// The time.
    pub now: Now,
    /// The cluster's metadata.
    pub image: Arc<Image>,
    /// See [`Step::max_write_bytes`](crate::Step::max_write_bytes).
    pub max_write_bytes: usize,
}

/// Some writes may or may not be in the log. The log has reported why.
#[derive(Debug)]
pub struct NotCommitted;
