//! The contract between a coordinator and its host.
//!
//! A coordinator is a state machine over one partition of an internal topic. It has no clock, socket or file. Each
//! call gets a [`Step`], changes the state, and leaves in the step the [`Write`]s that would rebuild that change and
//! the effects that should follow it. Whoever hosts the coordinator promises three things:
//!
//! - Writes are appended in order, each one whole or not at all.
//! - No reply or effect is let out until every write made so far is committed. So nobody learns of a state that a
//!   crash or a change of leader could undo.
//! - If a write fails, the state is thrown away and loaded again from the log, as it is after a change of leader.

use std::time::{Duration, Instant};

use kelpie_metadata::Image;
use kelpie_wire::batch::{Producer, TxnResult};
use kelpie_wire::{DecodeError, LeaderEpoch, Timestamp};

use crate::Entry;

/// The present moment on both clocks: the monotonic one for deadlines, and the wall clock for records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Now {
    /// For deadlines.
    pub instant: Instant,
    /// For stamping records. Their age is judged by [`Self::for_expiry`].
    pub wall: Timestamp,
    /// How far `wall` may be ahead of the true time, because a clock has jumped or is disputed.
    pub doubt: Duration,
}

impl Now {
    /// The time that has surely come, and the only one by which anything may expire.
    pub fn for_expiry(self) -> Timestamp {
        Timestamp(self.wall.0.saturating_sub(self.doubt.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

/// Entries that go into the log together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    /// If set, they are part of this producer's open transaction, and count only once it commits.
    pub transaction: Option<Producer>,
    /// At least one.
    pub entries: Vec<Entry>,
}

/// Names a request whose answer comes as a later effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// What one call to a coordinator is given, and what it leaves behind.
#[derive(Debug)]
pub struct Step<'a, Effect> {
    /// The time.
    pub now: Now,
    /// The cluster's topics and feature levels.
    pub image: &'a Image,
    /// The only source of randomness.
    pub random: &'a mut fastrand::Rng,
    /// The largest write that the partition takes, as the sum of its entries' [`Entry::size`].
    pub max_write_bytes: usize,
    /// To be appended, in order.
    pub writes: Vec<Write>,
    /// To be carried out once every write so far is committed.
    pub effects: Vec<Effect>,
}

/// The part of a coordinator that its host drives. Requests are methods of the coordinator itself.
pub trait Coordinator {
    /// What it asks of the world besides writes, such as the answer to a request that was waiting.
    type Effect;

    /// Applies one entry of the log while loading. An entry of a type that it does not serve is skipped.
    fn replay(&mut self, entry: &Entry, transaction: Option<Producer>) -> Result<(), DecodeError>;

    /// Applies the marker that ends a producer's transaction in this partition, while loading or afterwards.
    fn end_transaction(&mut self, producer: Producer, txn_result: TxnResult);

    /// The log has been replayed, and this broker leads the partition in `epoch`: start timers, and finish whatever
    /// the last leader left half done.
    fn begin(&mut self, epoch: LeaderEpoch, step: &mut Step<'_, Self::Effect>);

    /// When [`Self::tick`] next has something to do. It must be cheap, since it is asked after every call.
    fn next_deadline(&self) -> Option<Instant>;

    /// Does what has fallen due.
    fn tick(&mut self, step: &mut Step<'_, Self::Effect>);

    /// The metadata has changed from `before` to the step's.
    fn metadata_changed(&mut self, before: &Image, step: &mut Step<'_, Self::Effect>);
}
