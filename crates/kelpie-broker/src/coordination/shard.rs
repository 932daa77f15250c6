//! One coordinator over one partition.
//!
//! A call runs at once, on the caller's thread, and leaves its writes in the next *round*. Rounds go to the log one at
//! a time, so calls that arrive together share an append and a sync. A call returns when every write up to its own is
//! committed, which for a read of a quiet shard is at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kelpie_coordinator::{Now, Step, Ticket};
use kelpie_host::collections::HashMap;
use kelpie_host::random;
use kelpie_log::AppendError;
use kelpie_metadata::Image;
use kelpie_wire::batch::Producer;
use kelpie_wire::{ErrorCode, LeaderEpoch, Offset};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time;

use super::Hosted;
use super::journal::{self, Admission, Pending};
use crate::broker::Broker;
use crate::replicas::Partition;

/// How long a call waits for its shard to load, before the client is told to try again.
const LOAD_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Shard<C: Hosted> {
    pub(super) broker: Arc<Broker>,
    partition: Arc<Partition>,
    epoch: LeaderEpoch,
    phase: Mutex<Phase<C>>,
    /// The requests that are waiting for an effect.
    parked: Mutex<HashMap<Ticket, oneshot::Sender<C::Effect>>>,
    tickets_given: AtomicU64,
    /// Wakes [`Self::run`], when a deadline has come nearer or the metadata has changed.
    attention: Notify,
    /// Wakes the calls that wait for the shard to load, or for a transaction to complete.
    pub(super) progress: Notify,
}

enum Phase<C: Hosted> {
    Loading,
    Serving(Box<Serving<C>>),
    Unloaded,
}

struct Serving<C: Hosted> {
    coordinator: C,
    random: fastrand::Rng,
    /// The metadata that the coordinator was last told of.
    image: Arc<Image>,
    /// Its next deadline, as of the last call.
    deadline: Option<Instant>,
    /// What has gathered behind the round that is being written. `None` if none is.
    next_round: Option<Round<C>>,
}

struct Round<C: Hosted> {
    writes: Vec<Pending>,
    effects: Vec<C::Effect>,
    callers: Vec<oneshot::Sender<()>>,
}

impl<C: Hosted> Round<C> {
    fn new() -> Self {
        Self { writes: Vec::new(), effects: Vec::new(), callers: Vec::new() }
    }
}

impl<C: Hosted> Shard<C> {
    pub(super) fn new(broker: &Arc<Broker>, partition: &Arc<Partition>, epoch: LeaderEpoch) -> Arc<Self> {
        Arc::new(Self {
            broker: Arc::clone(broker),
            partition: Arc::clone(partition),
            epoch,
            phase: Mutex::new(Phase::Loading),
            parked: Mutex::default(),
            tickets_given: AtomicU64::new(0),
            attention: Notify::new(),
            progress: Notify::new(),
        })
    }

    pub(super) fn successor(&self) -> Arc<Self> {
        Self::new(&self.broker, &self.partition, self.epoch)
    }

    pub(crate) fn index(&self) -> i32 {
        self.partition.log().name().index
    }

    /// Calls the coordinator, and gives the result once it is safe to let out.
    pub(crate) async fn call<T>(
        self: &Arc<Self>,
        call: impl FnOnce(&mut C, &mut Step<'_, C::Effect>) -> T,
    ) -> Result<T, ErrorCode> {
        self.call_admitted(None, call).await
    }

    /// Asks the log whether it would take a write in the producer's transaction, so that a late one changes no state.
    pub(crate) async fn admit(
        &self,
        producer: Producer,
        verified_at: Option<Offset>,
    ) -> Result<Admission, AppendError> {
        journal::admit(&self.broker, &self.partition, producer, verified_at).await
    }

    /// As [`Self::call`], for one that writes in a transaction.
    pub(crate) async fn call_admitted<T>(
        self: &Arc<Self>,
        admission: Option<Admission>,
        call: impl FnOnce(&mut C, &mut Step<'_, C::Effect>) -> T,
    ) -> Result<T, ErrorCode> {
        self.loaded().await?;
        let (output, committed) = self.step(admission.map(Arc::new), call)?;
        if let Some(committed) = committed {
            committed.await.map_err(|_| ErrorCode::NOT_COORDINATOR)?;
        }
        Ok(output)
    }

    /// Makes a call that is answered by an effect, now or later.
    pub(crate) async fn call_and_park(
        self: &Arc<Self>,
        call: impl FnOnce(&mut C, Ticket, &mut Step<'_, C::Effect>),
    ) -> Result<C::Effect, ErrorCode> {
        self.loaded().await?;
        let (ticket, (sender, answer)) =
            (Ticket(self.tickets_given.fetch_add(1, Ordering::Relaxed)), oneshot::channel());
        self.step(None, |coordinator, step| {
            self.parked.lock().insert(ticket, sender);
            call(coordinator, ticket, step);
        })?;
        answer.await.map_err(|_| ErrorCode::NOT_COORDINATOR)
    }

    /// Hands an effect to the request that is parked for it.
    pub(super) fn answer(&self, ticket: Ticket, effect: C::Effect) {
        if let Some(parked) = self.parked.lock().remove(&ticket) {
            // The client may have gone.
            let _ = parked.send(effect);
        }
    }

    /// Drops the state. Everybody who is waiting is told to find the coordinator again.
    pub(super) fn unload(&self) {
        let _dropped_after_the_lock = std::mem::replace(&mut *self.phase.lock(), Phase::Unloaded);
        self.parked.lock().clear();
        self.progress.notify_waiters();
        self.nudge();
    }

    pub(super) fn is_unloaded(&self) -> bool {
        matches!(*self.phase.lock(), Phase::Unloaded)
    }

    pub(super) fn nudge(&self) {
        self.attention.notify_one();
    }

    /// Loads the shard, and then keeps its time, until it is unloaded.
    pub(super) async fn run(self: &Arc<Self>) {
        let (partition, coordinator) = (Arc::clone(&self.partition), C::empty(&self.broker.settings));
        match self.broker.pools.upkeep.run(move || journal::replay(partition.log(), coordinator)).await {
            // The last leader's writes may not have reached every replica, and nothing may be told from them until then.
            Ok(coordinator) => match self.partition.all_committed(self.epoch).await {
                Ok(()) => self.begin(coordinator),
                Err(_) => self.unload(),
            },
            Err(error) => {
                tracing::error!(partition = %self.partition.log().name(), %error, "cannot load a coordinator");
                if let journal::ReplayError::Storage(error) = &error {
                    self.partition.suspect(error);
                }
                self.unload();
            }
        }
        let tick = |coordinator: &mut C, step: &mut Step<'_, C::Effect>| {
            if coordinator.next_deadline().is_some_and(|deadline| deadline <= step.now.instant) {
                coordinator.tick(step);
            }
            coordinator.next_deadline()
        };
        while let Ok((deadline, _)) = self.step(None, tick) {
            let timeout = deadline
                .map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(kelpie_host::clock::now()));
            // Either way, it is time to look again.
            let _ = time::timeout(timeout, self.attention.notified()).await;
        }
    }

    fn begin(self: &Arc<Self>, coordinator: C) {
        let image = Arc::clone(&self.broker.replicas.catalog().image);
        let mut serving =
            Box::new(Serving { coordinator, random: random::rng(), image, deadline: None, next_round: None });
        let mut phase = self.phase.lock();
        if matches!(*phase, Phase::Loading) {
            let (_, effects, _) =
                self.advance(&mut serving, None, |coordinator, step| coordinator.begin(self.epoch, step));
            *phase = Phase::Serving(serving);
            drop(phase);
            self.perform(effects);
            self.progress.notify_waiters();
        }
    }

    async fn loaded(&self) -> Result<(), ErrorCode> {
        loop {
            let progress = self.progress.notified();
            if !matches!(*self.phase.lock(), Phase::Loading) {
                return Ok(());
            }
            time::timeout(LOAD_TIMEOUT, progress).await.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?;
        }
    }

    /// Makes a call. If its result must wait for a commit, also gives what to wait on.
    fn step<T>(
        self: &Arc<Self>,
        admission: Option<Arc<Admission>>,
        call: impl FnOnce(&mut C, &mut Step<'_, C::Effect>) -> T,
    ) -> Result<(T, Option<oneshot::Receiver<()>>), ErrorCode> {
        let mut phase = self.phase.lock();
        let Phase::Serving(serving) = &mut *phase else { return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE) };
        let (output, effects, committed) = self.advance(serving, admission, call);
        drop(phase);
        self.perform(effects);
        Ok((output, committed))
    }

    /// Gives the call's result, the effects that need not wait, and what to wait on for the result.
    fn advance<T>(
        self: &Arc<Self>,
        serving: &mut Serving<C>,
        admission: Option<Arc<Admission>>,
        call: impl FnOnce(&mut C, &mut Step<'_, C::Effect>) -> T,
    ) -> (T, Vec<C::Effect>, Option<oneshot::Receiver<()>>) {
        let (catalog, Serving { coordinator, random, image, deadline, next_round }) =
            (self.broker.replicas.catalog(), serving);
        let now = self.broker.replicas.clock.now();
        let mut step = Step {
            now: Now { instant: kelpie_host::clock::now(), wall: now.for_stamps(), doubt: now.doubt() },
            image: &catalog.image,
            random,
            max_write_bytes: journal::max_write_bytes(&catalog, C::TOPIC),
            writes: Vec::new(),
            effects: Vec::new(),
        };
        if !Arc::ptr_eq(image, &catalog.image) {
            let before = std::mem::replace(image, Arc::clone(&catalog.image));
            coordinator.metadata_changed(&before, &mut step);
        }
        let output = call(coordinator, &mut step);

        let later = std::mem::replace(deadline, coordinator.next_deadline());
        if deadline.is_some_and(|deadline| later.is_none_or(|later| deadline < later)) {
            self.nudge();
        }
        if step.writes.is_empty() && next_round.is_none() {
            return (output, step.effects, None);
        }
        let round = next_round.get_or_insert_with(|| {
            tokio::spawn(Arc::clone(self).write_rounds());
            Round::new()
        });
        let (caller, committed) = oneshot::channel();
        round.writes.extend(step.writes.into_iter().map(|write| Pending { write, admission: admission.clone() }));
        round.effects.append(&mut step.effects);
        round.callers.push(caller);
        (output, Vec::new(), Some(committed))
    }

    async fn write_rounds(self: Arc<Self>) {
        while let Some(Round { writes, effects, callers }) = self.take_round() {
            if let Err(error) = journal::commit(&self.broker, &self.partition, self.epoch, writes).await {
                tracing::warn!(partition = %self.partition.log().name(), %error, "a coordinator's write failed; it will load again");
                return self.unload();
            }
            self.perform(effects);
            // A caller may have gone.
            callers.into_iter().for_each(|caller| caller.send(()).unwrap_or_default());
        }
    }

    fn take_round(&self) -> Option<Round<C>> {
        let Phase::Serving(serving) = &mut *self.phase.lock() else { return None };
        let round = serving.next_round.take().filter(|round| !round.callers.is_empty())?;
        serving.next_round = Some(Round::new());
        Some(round)
    }

    fn perform(self: &Arc<Self>, effects: Vec<C::Effect>) {
        effects.into_iter().for_each(|effect| C::perform(self, effect));
    }
}
