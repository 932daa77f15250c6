//! Pieces of objects in memory. Each is downloaded once for all its readers, by a task that outlives them.
//!
//! A piece counts against the capacity from the start of its download, and cannot be evicted until somebody has read it.
//! So when readers want more than fits, some of them wait, where they would otherwise evict one another's downloads for ever.
//!
//! That rule is most of this file, and is why it is not a library's cache. Those weigh an entry once its value exists,
//! and make room by evicting, so they neither bound the downloads under way nor make a reader wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use kelpie_host::clock;
use kelpie_host::collections::HashMap;
use kelpie_host::threads::Spawner;
use kelpie_wire::Uuid;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use crate::{Store, TierError};

const DOWNLOADS_AT_ONCE: usize = 64;
/// How long a piece keeps its room for a reader who does not come.
const RESERVED_FOR: Duration = Duration::from_secs(5);
/// How long a failure waits for a reader to be told. Also the least time between two lines in the log.
const FAILURE_KEPT_FOR: Duration = Duration::from_secs(1);
const SLOT_BYTES: usize = 256;

/// An upload, and a range of its bytes.
pub(crate) type Key = (Uuid, usize, usize);
pub(crate) type Download<V> = BoxFuture<'static, Result<V, TierError>>;

/// Why a read has nothing to give.
#[derive(Debug)]
pub enum Miss {
    /// What it needs is on its way.
    Pending(Wakeup),
    /// It could not be had.
    Failed(TierError),
}

/// Tells a reader when to ask again.
#[derive(Debug)]
pub struct Wakeup(pub(crate) watch::Receiver<()>);

impl Wakeup {
    /// Waits for that.
    pub async fn wait(&mut self) {
        // A download ends by dropping its sender, and a reservation runs out without a word.
        let _ = tokio::time::timeout(RESERVED_FOR, self.0.changed()).await;
    }
}

#[derive(Debug)]
pub(crate) struct Cache<V> {
    capacity: usize,
    slots: Mutex<Slots<V>>,
    /// Rung when a reservation ends.
    room: watch::Sender<()>,
    downloads: Semaphore,
    store: Arc<Store>,
    spawner: Spawner,
}

#[derive(Debug)]
struct Slots<V> {
    by_key: HashMap<Key, Slot<V>>,
    /// The downloads that have ended and have yet to be read through, by their ticks, and when they ended.
    unread: BTreeMap<u64, (Key, Instant)>,
    /// The others, from the least recently used.
    read: BTreeMap<u64, Key>,
    /// Rises with each use of a slot, and so orders them.
    last_tick: u64,
    bytes: usize,
    /// The part of `bytes` that is not in `read`.
    reserved_bytes: usize,
    last_warning: Option<Instant>,
}

#[derive(Debug)]
struct Slot<V> {
    tick: u64,
    is_used: bool,
    state: State<V>,
}

#[derive(Debug)]
enum State<V> {
    Downloading(watch::Receiver<()>),
    Here(V),
    /// With the number of requests that the store had answered by then.
    Failed(TierError, u64),
}

impl<V: Clone + Send + 'static> Cache<V> {
    pub(crate) fn new(capacity: usize, store: &Arc<Store>, spawner: &Spawner) -> Arc<Self> {
        let slots = Slots {
            by_key: HashMap::default(),
            unread: BTreeMap::new(),
            read: BTreeMap::new(),
            last_tick: 0,
            bytes: 0,
            reserved_bytes: 0,
            last_warning: None,
        };
        Arc::new(Self {
            capacity,
            slots: Mutex::new(slots),
            room: watch::Sender::default(),
            downloads: Semaphore::new(DOWNLOADS_AT_ONCE),
            store: Arc::clone(store),
            spawner: spawner.clone(),
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.slots.lock().bytes
    }

    /// The piece if it is here. Otherwise its download is begun, if there is room.
    ///
    /// A reader who `returns` for more of it leaves it its reservation, until that runs out or [`Self::release`] ends it.
    pub(crate) fn get(
        self: &Arc<Self>,
        key: Key,
        returns: bool,
        download: impl FnOnce() -> Download<V>,
    ) -> Result<V, Miss> {
        let slots = &mut *self.slots.lock();
        match slots.by_key.get_mut(&key) {
            Some(Slot { state: State::Downloading(ending), .. }) => return Err(Miss::Pending(Wakeup(ending.clone()))),
            Some(Slot { state: State::Here(value), is_used, tick }) => {
                self.store.meters.cache_hits.add(std::mem::replace(is_used, true).into());
                let (value, stays_reserved) = (value.clone(), returns && slots.unread.contains_key(tick));
                if !stays_reserved && slots.touch(key) {
                    self.room.send_replace(());
                }
                return Ok(value);
            }
            Some(Slot { state: State::Failed(error, successes), tick, .. }) => {
                // An outage that has ended since is no news.
                let is_over =
                    *successes != self.store.meters.successes.get() && matches!(error, TierError::Unavailable { .. });
                let is_fresh = slots.unread.get(tick).is_some_and(|(_, ended)| clock::since(*ended) < FAILURE_KEPT_FOR);
                let error = (is_fresh && !is_over).then(|| error.clone());
                slots.remove(key);
                self.room.send_replace(());
                error.map_or(Ok(()), |error| Err(Miss::Failed(error)))?;
            }
            None => {}
        }
        // One that is larger than the cache gets in alone.
        if slots.has_room(key, self.capacity) || slots.reserved_bytes == 0 {
            self.store.meters.cache_misses.add(1);
            Err(Miss::Pending(self.begin(slots, key, download())))
        } else {
            Err(Miss::Pending(Wakeup(self.room.subscribe())))
        }
    }

    /// The piece if it is here. Nothing is downloaded.
    pub(crate) fn peek(&self, key: Key) -> Option<V> {
        let slots = &mut *self.slots.lock();
        let State::Here(value) = &slots.by_key.get(&key)?.state else { return None };
        let value = value.clone();
        self.store.meters.cache_hits.add(1);
        slots.touch(key);
        Some(value)
    }

    /// Puts something that was made from a piece in its place, unless that would take more room or somebody needs the piece.
    pub(crate) fn condense(&self, piece: Key, key: Key, value: V) {
        let slots = &mut *self.slots.lock();
        let is_read = slots.by_key.get(&piece).is_some_and(|slot| slots.read.contains_key(&slot.tick));
        if is_read && cost(key) <= cost(piece) && !slots.by_key.contains_key(&key) {
            slots.remove(piece);
            slots.last_tick += 1;
            slots.bytes += cost(key);
            slots.by_key.insert(key, Slot { tick: slots.last_tick, is_used: true, state: State::Here(value) });
            slots.read.insert(slots.last_tick, key);
        }
    }

    pub(crate) fn release(&self, key: Key) {
        let slots = &mut *self.slots.lock();
        if slots.by_key.get(&key).is_some_and(|slot| slots.unread.contains_key(&slot.tick)) && slots.touch(key) {
            self.room.send_replace(());
        }
    }

    /// Has a piece downloaded for later, unless that would take the room of readers who are waiting. Gives it if it is here.
    pub(crate) fn prefetch(self: &Arc<Self>, key: Key, download: impl FnOnce() -> Download<V>) -> Option<V> {
        let slots = &mut *self.slots.lock();
        if let Some(Slot { state, .. }) = slots.by_key.get(&key) {
            return if let State::Here(value) = state { Some(value.clone()) } else { None };
        } else if slots.has_room(key, self.capacity / 2) {
            self.begin(slots, key, download());
        }
        None
    }

    fn begin(self: &Arc<Self>, slots: &mut Slots<V>, key: Key, download: Download<V>) -> Wakeup {
        while slots.bytes + cost(key) > self.capacity
            && let Some((_, &oldest)) = slots.read.first_key_value()
        {
            slots.remove(oldest);
        }
        let (cache, (sender, ending)) = (Arc::clone(self), watch::channel(()));
        slots.by_key.insert(key, Slot { tick: 0, is_used: false, state: State::Downloading(ending.clone()) });
        (slots.bytes, slots.reserved_bytes) = (slots.bytes + cost(key), slots.reserved_bytes + cost(key));
        self.spawner.spawn(async move {
            let _permit = cache.downloads.acquire().await;
            let state = match download.await {
                Ok(value) => State::Here(value),
                Err(error) => cache.failed(error),
            };
            cache.slots.lock().finish(key, state);
            drop(sender);
        });
        Wakeup(ending)
    }

    fn failed(&self, error: TierError) -> State<V> {
        let (now, mut slots) = (clock::now(), self.slots.lock());
        if slots.last_warning.is_none_or(|last| now - last >= FAILURE_KEPT_FOR) {
            slots.last_warning = Some(now);
            drop(slots);
            tracing::error!(%error, "cannot read from tiered storage");
        }
        State::Failed(error, self.store.meters.successes.get())
    }
}

impl<V> Slots<V> {
    fn finish(&mut self, key: Key, state: State<V>) {
        self.last_tick += 1;
        self.by_key.insert(key, Slot { tick: self.last_tick, is_used: false, state });
        self.unread.insert(self.last_tick, (key, clock::now()));
    }

    fn has_room(&mut self, key: Key, limit: usize) -> bool {
        while let Some((_, &(stale, _))) =
            self.unread.first_key_value().filter(|(_, it)| clock::since(it.1) > RESERVED_FOR)
        {
            self.touch(stale);
        }
        self.reserved_bytes + cost(key) <= limit
    }

    /// Makes a piece the most recently used. Says whether that ends its reservation.
    fn touch(&mut self, key: Key) -> bool {
        let Some(slot) = self.by_key.get_mut(&key) else { return false };
        self.last_tick += 1;
        let before = std::mem::replace(&mut slot.tick, self.last_tick);
        self.read.insert(self.last_tick, key);
        self.dequeue(key, before)
    }

    fn remove(&mut self, key: Key) {
        if let Some(slot) = self.by_key.remove(&key) {
            self.dequeue(key, slot.tick);
            self.bytes -= cost(key);
        }
    }

    fn dequeue(&mut self, key: Key, tick: u64) -> bool {
        let was_reserved = self.read.remove(&tick).is_none() && self.unread.remove(&tick).is_some();
        self.reserved_bytes -= if was_reserved { cost(key) } else { 0 };
        was_reserved
    }
}

fn cost((_, start, end): Key) -> usize {
    SLOT_BYTES + end - start
}
