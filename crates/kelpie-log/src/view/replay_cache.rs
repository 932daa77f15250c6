//! How long the history that replays have read stays in the page cache.
//!
//! Left to the kernel, a long replay would push out what live readers need. Dropped at once, history would be read from
//! the disk again for each group that replays it. So a block that a replay has passed waits in a short queue. At the end
//! of that it is dropped, unless another reader is on its way to it. Then it waits in a long queue too.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use kelpie_host::clock;
use kelpie_host::collections::{HashMap, HashSet};
use parking_lot::Mutex;

use super::replay::Block;
use super::{ReadPosition, View};

/// A smaller block counts as this much, which bounds their number.
const MIN_CHARGE_BYTES: u64 = 128 << 10;
/// The short queue has one part in so many of the limit, up to this size. That is all that a lone replay leaves cached.
const SHORT_QUEUE_PARTS: u64 = 8;
const MAX_SHORT_QUEUE_BYTES: u64 = 64 << 20;
/// A reader is noted once in so many bytes, which spares small reads the lock.
const NOTE_INTERVAL_BYTES: u64 = 256 << 10;
/// A log's replay counts as over when it has passed no block for so long.
const REPLAY_LASTS: Duration = Duration::from_secs(60);
/// So many readers behind it are remembered.
const MAX_READERS: usize = 32;

/// The part of the page cache that all of a node's replays may leave filled behind them.
#[derive(Debug)]
pub struct ReplayCache(Mutex<Kept>);

impl ReplayCache {
    /// With a limit of 0, each block is dropped as soon as its reader has passed it.
    pub fn new(limit_bytes: u64) -> Self {
        Self(Mutex::new(Kept { limit_bytes, ..Kept::default() }))
    }

    /// Notes that any reader, replaying or not, has just loaded so many bytes from `place`.
    #[inline]
    pub fn note_read(&self, view: &View, place: ReadPosition, loaded: usize) {
        if place.position / NOTE_INTERVAL_BYTES != (place.position + loaded as u64) / NOTE_INTERVAL_BYTES {
            self.0.lock().note_reader(view.generation, place.position..place.position + loaded as u64, clock::now());
        }
    }

    /// Takes a block that a replay has passed, and drops those for which there is then no room. Blocks.
    pub(super) fn keep(&self, view: &View, block: Block) {
        let surplus = self.0.lock().admit(view.generation, block, clock::now());
        surplus.into_iter().for_each(Block::evict);
    }
}

#[derive(Debug, Default)]
struct Kept {
    limit_bytes: u64,
    short: Queue,
    long: Queue,
    /// Each block in either queue, as its log's generation and its position.
    queued: HashSet<(u64, u64)>,
    /// By the log's generation.
    replayed: HashMap<u64, Replayed>,
}

/// A log that is being replayed, or was.
#[derive(Debug)]
struct Replayed {
    /// The furthest that a reader has passed, and when one last passed a block.
    passed: u64,
    passed_at: Instant,
    /// Where each reader behind that has got to, and when. The one that has been still the longest comes first.
    readers: Vec<(u64, Instant)>,
}

impl Replayed {
    /// Whether a reader could still find the block, if it were kept.
    fn is_wanted(&self, block: &Block, limit_bytes: u64, now: Instant) -> bool {
        self.readers.iter().any(|&(position, then)| {
            position < block.end() && block.position < position.saturating_add(limit_bytes) && now < then + REPLAY_LASTS
        })
    }
}

impl Kept {
    fn note_reader(&mut self, generation: u64, loaded: Range<u64>, now: Instant) {
        let Some(Replayed { passed, readers, .. }) = self.replayed.get_mut(&generation) else { return };
        let leads_here =
            |&(position, _): &(u64, _)| (position..=position + NOTE_INTERVAL_BYTES).contains(&loaded.start);
        if let Some(same) = readers.iter().position(leads_here).or((readers.len() == MAX_READERS).then_some(0)) {
            readers.remove(same);
        }
        if loaded.start < *passed {
            readers.push((loaded.end, now));
        }
    }

    /// Gives the blocks to drop.
    fn admit(&mut self, generation: u64, block: Block, now: Instant) -> Vec<Block> {
        self.note_passed(generation, block.end(), now);
        if self.queued.insert((generation, block.position)) {
            self.short.push(generation, block);
        }

        let short_bytes = (self.limit_bytes / SHORT_QUEUE_PARTS).min(MAX_SHORT_QUEUE_BYTES);
        let mut surplus = Vec::new();
        while let Some((generation, block)) = self.short.pop_over(short_bytes) {
            if self.replayed.get(&generation).is_some_and(|log| log.is_wanted(&block, self.limit_bytes, now)) {
                self.long.push(generation, block);
            } else {
                surplus.push((generation, block));
            }
        }
        surplus.extend(std::iter::from_fn(|| self.long.pop_over(self.limit_bytes - short_bytes)));
        for (generation, block) in &surplus {
            self.queued.remove(&(*generation, block.position));
        }
        surplus.into_iter().map(|(_, block)| block).collect()
    }

    fn note_passed(&mut self, generation: u64, passed: u64, now: Instant) {
        let goes_on = |log: &Replayed| now < log.passed_at + REPLAY_LASTS;
        let known = self.replayed.remove(&generation).filter(goes_on);
        let (passed, readers) = known.map_or((passed, Vec::new()), |log| (passed.max(log.passed), log.readers));
        if self.replayed.len() == self.replayed.capacity() {
            // Leaving room for as many again keeps this sweep rare.
            self.replayed.retain(|_, log| goes_on(log));
            self.replayed.reserve(self.replayed.len());
        }
        self.replayed.insert(generation, Replayed { passed, passed_at: now, readers });
    }
}

/// Blocks from the oldest on, each with its log's generation.
#[derive(Debug, Default)]
struct Queue {
    blocks: VecDeque<(u64, Block)>,
    bytes: u64,
}

impl Queue {
    fn push(&mut self, generation: u64, block: Block) {
        self.bytes += charge_bytes(&block);
        self.blocks.push_back((generation, block));
    }

    fn pop_over(&mut self, limit_bytes: u64) -> Option<(u64, Block)> {
        let oldest = self.blocks.pop_front_if(|_| self.bytes > limit_bytes);
        oldest.inspect(|(_, block)| self.bytes -= charge_bytes(block))
    }
}

fn charge_bytes(block: &Block) -> u64 {
    (block.range.end - block.range.start).max(MIN_CHARGE_BYTES)
}

#[cfg(test)]
mod tests {
    use std::sync::Weak;

    use super::*;
    use crate::view::replay::BLOCK_BYTES;

    const LIMIT_BLOCKS: u64 = 80;

    /// A page cache that nothing else fills or empties, and its readers. It counts in blocks.
    struct Model {
        kept: Kept,
        cached: HashSet<u64>,
        most_cached: u64,
        disk_reads: u64,
    }

    impl Model {
        /// Each reader goes through the one log. It begins at the first tick given, and takes so many for a block.
        /// A tick is a second.
        fn replayed(blocks: u64, readers: &[(u64, u64)]) -> Self {
            let kept = Kept { limit_bytes: LIMIT_BLOCKS * BLOCK_BYTES, ..Kept::default() };
            let mut model = Self { kept, cached: HashSet::default(), most_cached: 0, disk_reads: 0 };
            let reads = |&(start, ticks): &(u64, u64)| (0..blocks).map(move |number| (start + number * ticks, number));
            let mut reads: Vec<_> = readers.iter().flat_map(reads).collect();
            reads.sort_unstable();
            let start = Instant::now();
            for (tick, number) in reads {
                model.read(number * BLOCK_BYTES, start + Duration::from_secs(tick));
            }
            model
        }

        fn read(&mut self, position: u64, now: Instant) {
            self.kept.note_reader(0, position..position + BLOCK_BYTES, now);
            if self.cached.insert(position) {
                self.disk_reads += 1;
                for dropped in self.kept.admit(0, block(position), now) {
                    assert!(self.cached.remove(&dropped.position));
                }
            }
            self.most_cached = self.most_cached.max(self.cached.len() as u64);
        }
    }

    fn block(position: u64) -> Block {
        Block { position, segment: Weak::new(), range: 0..BLOCK_BYTES }
    }

    #[test]
    fn history_is_kept_for_the_readers_that_can_use_it() {
        let ten_speeds = Vec::from_iter((1..=10).map(|ticks| (0, ticks)));
        for (why, blocks, readers, disk_reads, most_cached) in [
            ("one reader fills only the short queue", 1000, &[(0, 1)][..], 1000, 10),
            ("ten speeds share what fits", 80, &ten_speeds, 80, 80),
            ("a late starter pays only for what went before it came", 1000, &[(0, 1), (30, 1)], 1020, 80),
            ("a replay soon after another keeps nothing behind itself", 1000, &[(0, 1), (1010, 1)], 2000, 20),
            ("a replay long after another is alone too", 1000, &[(0, 1), (2000, 1)], 2000, 10),
        ] {
            let model = Model::replayed(blocks, readers);
            assert!(model.disk_reads <= disk_reads + 1, "{why}: {} reads", model.disk_reads);
            assert!(model.most_cached <= most_cached, "{why}: {} cached", model.most_cached);
        }
    }

    #[test]
    fn no_mix_of_readers_leaves_more_than_the_limit() {
        for seed in 0..200 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let readers = Vec::from_iter((0..random.u8(1..12)).map(|_| (random.u64(..500), random.u64(1..10))));
            let Model { kept, cached, most_cached, .. } = Model::replayed(random.u64(1..400), &readers);
            assert!(most_cached <= LIMIT_BLOCKS, "seed {seed}");
            assert_eq!(kept.queued.len(), cached.len(), "seed {seed}");
        }
    }

    #[test]
    fn a_block_that_two_replays_pass_counts_once_and_a_limit_of_zero_keeps_nothing() {
        let mut kept = Kept { limit_bytes: SHORT_QUEUE_PARTS * BLOCK_BYTES, ..Kept::default() };
        let now = Instant::now();
        assert!(kept.admit(0, block(0), now).is_empty() && kept.admit(0, block(0), now).is_empty());
        assert_eq!(kept.admit(1, block(0), now).len(), 1, "that is another log's");
        assert_eq!(Kept::default().admit(0, block(0), now).len(), 1);
    }

    #[test]
    fn logs_that_are_replayed_no_more_are_forgotten() {
        let (mut kept, start) = (Kept::default(), Instant::now());
        for generation in 0..10_000 {
            kept.admit(generation, block(0), start + Duration::from_secs(generation));
        }
        assert!(kept.replayed.len() < 500 && kept.queued.is_empty());
    }
}
