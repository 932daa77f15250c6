//! One coordinator over one partition.
//!
//! A call runs at once, on the caller's thread, and leaves its writes in the next *round*. Rounds go to the log one at
//! a time, so calls that arrive together share an append and a sync. A call returns when every write up to its own is
//! committed, which for a read of a quiet shard is at once.
//!
//! A call that may take long runs [apart](Shard::call_apart), on a thread of its own. The other calls then wait without
//! blocking their threads, which go on serving other clients.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kelpie_host::clock;
use kelpie_host::collections::HashMap;
use kelpie_host::random::{self, Rng};
use kelpie_host::threads::apart;
use kelpie_metadata::Image;
use kelpie_wire::ErrorCode;
use parking_lot::Mutex;
use tokio::sync::futures::Notified;
use tokio::sync::{self, Notify, RwLock, RwLockReadGuard, oneshot};
use tokio::time;

use super::{Admission, CoordinatorLog, Host, Moment, PendingWrite};
use crate::{Coordinator, Step, Ticket};

/// How long a call waits for its shard to load, before the client is told to try again.
const LOAD_TIMEOUT: Duration = Duration::from_secs(2);

type Effect<H> = <<H as Host>::Coordinator as Coordinator>::Effect;

/// Carries out an effect, whose writes are committed.
pub(super) type Perform<H> = fn(&Arc<Shard<H>>, Effect<H>);

/// One coordinator, from its loading to its end.
pub struct Shard<H: Host> {
    host: Arc<H>,
    log: H::Log,
    perform: Perform<H>,
    phase: Mutex<Phase<H>>,
    /// A call that runs apart holds this exclusively, and any other shares it while it locks the phase.
    turn: Arc<RwLock<()>>,
    /// Lets one such call at a time ask for its turn, so that no other call waits for more than one.
    apart: sync::Mutex<()>,
    /// The requests that are waiting for an effect.
    parked: Mutex<HashMap<Ticket, oneshot::Sender<Effect<H>>>>,
    tickets_given: AtomicU64,
    /// Wakes [`Self::run`], when a deadline has come nearer or the metadata has changed.
    attention: Notify,
    /// Wakes the calls that wait for the shard to load, or for a transaction to complete.
    progress: Notify,
}

enum Phase<H: Host> {
    Loading,
    Serving(Box<Serving<H>>),
    Unloaded,
}

struct Serving<H: Host> {
    coordinator: H::Coordinator,
    random: Rng,
    /// The metadata that the coordinator was last told of.
    image: Arc<Image>,
    /// Its next deadline, as of the last call.
    deadline: Option<Instant>,
    /// What has gathered behind the round that is being written. `None` if none is.
    next_round: Option<Round<H>>,
}

struct Round<H: Host> {
    writes: Vec<PendingWrite>,
    effects: Vec<Effect<H>>,
    callers: Vec<oneshot::Sender<()>>,
}

impl<H: Host> Round<H> {
    fn new() -> Self {
        Self { writes: Vec::new(), effects: Vec::new(), callers: Vec::new() }
    }
}

impl<H: Host> Shard<H> {
    pub(super) fn new(host: &Arc<H>, log: H::Log, perform: Perform<H>) -> Arc<Self> {
        Arc::new(Self {
            host: Arc::clone(host),
            log,
            perform,
            phase: Mutex::new(Phase::Loading),
            turn: Arc::default(),
            apart: sync::Mutex::default(),
            parked: Mutex::default(),
            tickets_given: AtomicU64::new(0),
            attention: Notify::new(),
            progress: Notify::new(),
        })
    }

    pub(super) fn successor(&self) -> Arc<Self> {
        Self::new(&self.host, self.log.clone(), self.perform)
    }

    /// What it runs on.
    pub fn host(&self) -> &H {
        &self.host
    }

    /// Its partition.
    pub fn log(&self) -> &H::Log {
        &self.log
    }

    /// Completes when it has loaded or ended, or at the next [`Self::note_progress`].
    pub fn progress(&self) -> Notified<'_> {
        self.progress.notified()
    }

    /// Wakes the calls that are waiting to try again.
    pub fn note_progress(&self) {
        self.progress.notify_waiters();
    }

    /// Calls the coordinator, and gives the result once it is safe to let out.
    pub async fn call<T>(
        self: &Arc<Self>,
        call: impl FnOnce(&mut H::Coordinator, &mut Step<'_, Effect<H>>) -> T,
    ) -> Result<T, ErrorCode> {
        self.call_admitted(None, call).await
    }

    /// As [`Self::call`], for one that writes in a transaction.
    pub async fn call_admitted<T>(
        self: &Arc<Self>,
        admission: Option<Admission>,
        call: impl FnOnce(&mut H::Coordinator, &mut Step<'_, Effect<H>>) -> T,
    ) -> Result<T, ErrorCode> {
        let turn = self.loaded().await?;
        let (output, committed) = self.step(admission.map(Arc::new), call)?;
        drop(turn);
        once_committed(output, committed).await
    }

    /// As [`Self::call`], for one that may take long. Once it has begun, it runs to its end.
    pub async fn call_apart<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce(&mut H::Coordinator, &mut Step<'_, Effect<H>>) -> T + Send + 'static,
    ) -> Result<T, ErrorCode> {
        let (output, committed) = self.step_apart(call).await?;
        once_committed(output, committed).await
    }

    /// Makes a call that is answered by an effect, now or later. It runs apart.
    pub async fn call_and_park(
        self: &Arc<Self>,
        call: impl FnOnce(&mut H::Coordinator, Ticket, &mut Step<'_, Effect<H>>) + Send + 'static,
    ) -> Result<Effect<H>, ErrorCode> {
        let (ticket, (sender, answer)) =
            (Ticket(self.tickets_given.fetch_add(1, Ordering::Relaxed)), oneshot::channel());
        let shard = Arc::clone(self);
        self.step_apart(move |coordinator, step| {
            shard.parked.lock().insert(ticket, sender);
            call(coordinator, ticket, step);
        })
        .await?;
        answer.await.map_err(|_| ErrorCode::NOT_COORDINATOR)
    }

    /// Hands an effect to the request that is parked for it.
    pub fn answer(&self, ticket: Ticket, effect: Effect<H>) {
        if let Some(parked) = self.parked.lock().remove(&ticket) {
            // The client may have gone.
            let _ = parked.send(effect);
        }
    }

    /// Drops the state. Everybody who is waiting is told to find the coordinator again.
    pub fn unload(&self) {
        let _dropped_after_the_lock = std::mem::replace(&mut *self.phase.lock(), Phase::Unloaded);
        self.parked.lock().clear();
        self.progress.notify_waiters();
        self.nudge();
    }

    /// Whether it has ended. Another may have taken its place.
    pub fn is_unloaded(&self) -> bool {
        matches!(*self.phase.lock(), Phase::Unloaded)
    }

    pub(super) fn nudge(&self) {
        self.attention.notify_one();
    }

    /// Loads the shard, and then keeps its time, until it is unloaded.
    pub(super) async fn run(self: &Arc<Self>) {
        match self.log.load(self.host.new_coordinator()).await {
            Some(coordinator) => self.begin(coordinator),
            None => self.unload(),
        }
        let tick = |coordinator: &mut H::Coordinator, step: &mut Step<'_, Effect<H>>| {
            if coordinator.next_deadline().is_some_and(|deadline| deadline <= step.now.instant) {
                coordinator.tick(step);
            }
            coordinator.next_deadline()
        };
        while let Ok((deadline, _)) = self.in_turn(|| self.step(None, tick)).await {
            let timeout = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(clock::now()));
            // Either way, it is time to look again.
            let _ = time::timeout(timeout, self.attention.notified()).await;
        }
    }

    fn begin(self: &Arc<Self>, coordinator: H::Coordinator) {
        let image = self.log.moment().image;
        let mut serving =
            Box::new(Serving { coordinator, random: random::rng(), image, deadline: None, next_round: None });
        let mut phase = self.phase.lock();
        if matches!(*phase, Phase::Loading) {
            let (_, effects, _) =
                self.advance(&mut serving, None, |coordinator, step| coordinator.begin(self.log.epoch(), step));
            *phase = Phase::Serving(serving);
            drop(phase);
            self.perform(effects);
            self.progress.notify_waiters();
        }
    }

    async fn in_turn<T>(&self, work: impl FnOnce() -> T) -> T {
        let _turn = self.turn.read().await;
        work()
    }

    /// Waits for the shard to load, and for a turn.
    async fn loaded(&self) -> Result<RwLockReadGuard<'_, ()>, ErrorCode> {
        loop {
            let progress = self.progress.notified();
            let turn = self.turn.read().await;
            if !matches!(*self.phase.lock(), Phase::Loading) {
                return Ok(turn);
            }
            drop(turn);
            time::timeout(LOAD_TIMEOUT, progress).await.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?;
        }
    }

    async fn step_apart<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl FnOnce(&mut H::Coordinator, &mut Step<'_, Effect<H>>) -> T + Send + 'static,
    ) -> Result<(T, Option<oneshot::Receiver<()>>), ErrorCode> {
        drop(self.loaded().await?);
        let _first_in_line = self.apart.lock().await;
        let (shard, turn) = (Arc::clone(self), Arc::clone(&self.turn).write_owned().await);
        apart(move || {
            let _turn = turn;
            shard.step(None, call)
        })
        .await
    }

    /// Makes a call. If its result must wait for a commit, also gives what to wait on.
    fn step<T>(
        self: &Arc<Self>,
        admission: Option<Arc<Admission>>,
        call: impl FnOnce(&mut H::Coordinator, &mut Step<'_, Effect<H>>) -> T,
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
        serving: &mut Serving<H>,
        admission: Option<Arc<Admission>>,
        call: impl FnOnce(&mut H::Coordinator, &mut Step<'_, Effect<H>>) -> T,
    ) -> (T, Vec<Effect<H>>, Option<oneshot::Receiver<()>>) {
        let Serving { coordinator, random, image, deadline, next_round } = serving;
        let Moment { now, image: latest, max_write_bytes } = self.log.moment();
        let mut step = Step { now, image: &latest, random, max_write_bytes, writes: Vec::new(), effects: Vec::new() };
        if !Arc::ptr_eq(image, &latest) {
            let before = std::mem::replace(image, Arc::clone(&latest));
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
        round.writes.extend(step.writes.into_iter().map(|write| PendingWrite { write, admission: admission.clone() }));
        round.effects.append(&mut step.effects);
        round.callers.push(caller);
        (output, Vec::new(), Some(committed))
    }

    async fn write_rounds(self: Arc<Self>) {
        while let Some(Round { writes, effects, callers }) = self.in_turn(|| self.take_round()).await {
            if !writes.is_empty() && self.log.commit(writes).await.is_err() {
                return self.unload();
            }
            self.perform(effects);
            // A caller may have gone.
            callers.into_iter().for_each(|caller| caller.send(()).unwrap_or_default());
        }
    }

    fn take_round(&self) -> Option<Round<H>> {
        let Phase::Serving(serving) = &mut *self.phase.lock() else { return None };
        let round = serving.next_round.take().filter(|round| !round.callers.is_empty())?;
        serving.next_round = Some(Round::new());
        Some(round)
    }

    fn perform(self: &Arc<Self>, effects: Vec<Effect<H>>) {
        effects.into_iter().for_each(|effect| (self.perform)(self, effect));
    }
}

async fn once_committed<T>(output: T, committed: Option<oneshot::Receiver<()>>) -> Result<T, ErrorCode> {
    if let Some(committed) = committed {
        committed.await.map_err(|_| ErrorCode::NOT_COORDINATOR)?;
    }
    Ok(output)
}
