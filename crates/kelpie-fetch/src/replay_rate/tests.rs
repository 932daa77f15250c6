//! The rate against a model of a disk. Times are in seconds, and sizes in MiB.

use std::collections::VecDeque;

use super::*;

const CEILING: f64 = 1280.0;

/// It serves one read at a time, in order.
#[derive(Clone, Copy)]
struct Disk {
    mib_per_second: f64,
    seek: f64,
    /// How much idle time it lets a reader make up for, as a limit in a cloud or a control group does.
    burst: f64,
}

const NVME: Disk = Disk { mib_per_second: 3000.0, seek: 0.0001, burst: 0.0 };
const SPINNING: Disk = Disk { mib_per_second: 150.0, seek: 0.008, burst: 0.0 };
const LIMITED: Disk = Disk { mib_per_second: 100.0, seek: 0.0, burst: 0.1 };

/// Consumers that read a MiB at a time, as fast as the rate and the disk let them.
struct Replay {
    rate: ReplayRate,
    consumers: usize,
    /// The most that they ask for.
    demand: f64,
    start: Instant,
    now: f64,
    disk_free_at: f64,
    /// When each read that is under way began, and when it ends.
    reads: VecDeque<(f64, f64)>,
    random: fastrand::Rng,
}

struct Outcome {
    mib_per_second: f64,
    /// Of the time that a read spends in the disk's queue.
    p99: f64,
}

impl Replay {
    fn new(consumers: usize, seed: u64) -> Self {
        let (start, random) = (Instant::now(), fastrand::Rng::with_seed(seed));
        let rate = ReplayRate::new((CEILING * MIB) as u64, start);
        Self { rate, consumers, demand: f64::MAX, start, now: 0.0, disk_free_at: 0.0, reads: VecDeque::new(), random }
    }

    fn run(&mut self, disk: Disk, seconds: f64) -> Outcome {
        let (began, mut queued) = (self.now, Vec::new());
        while self.now < began + seconds {
            self.await_turn();
            let service = (disk.seek + 1.0 / disk.mib_per_second) * (0.5 + self.random.f64());
            queued.push((self.disk_free_at - self.now).max(0.0));
            self.disk_free_at = self.disk_free_at.max(self.now - disk.burst) + service;
            self.reads.push_back((self.now, self.disk_free_at.max(self.now)));
            self.rate.note_charge(1 << 20);
        }
        queued.sort_by(f64::total_cmp);
        Outcome { mib_per_second: queued.len() as f64 / (self.now - began), p99: queued[queued.len() * 99 / 100] }
    }

    fn await_turn(&mut self) {
        self.now += 1.0 / self.mib_per_second().min(self.demand);
        while let Some(&(began, ended)) = self.reads.front()
            && (ended <= self.now || self.reads.len() == self.consumers)
        {
            self.reads.pop_front();
            self.now = self.now.max(ended);
            let [began, ended] = [began, ended].map(|time| self.start + Duration::from_secs_f64(time));
            self.rate.note_read(DiskRead { bytes: 1 << 20, began, ended });
        }
    }

    fn stall(&mut self, seconds: f64) {
        self.disk_free_at = self.now + seconds;
    }

    fn mib_per_second(&self) -> f64 {
        self.rate.bytes_per_second() as f64 / MIB
    }
}

#[test]
fn a_fast_disk_is_at_the_ceiling_within_a_second_and_again_soon_after_a_stall() {
    let mut replay = Replay::new(6, 0);
    replay.run(NVME, 1.0);
    assert!(replay.run(NVME, 10.0).mib_per_second > 0.99 * CEILING);
    replay.stall(0.5);
    replay.run(NVME, 2.0);
    assert!(replay.run(NVME, 1.0).mib_per_second > 0.99 * CEILING);
}

#[test]
fn any_slow_disk_is_well_used_and_keeps_a_short_queue() {
    for seed in 0..100 {
        let mut replay = Replay::new(1 + seed as usize % 32, seed);
        let random = &mut replay.random;
        let (kind, least_share) = if random.bool() { (SPINNING, 0.25) } else { (LIMITED, 0.7) };
        let disk = Disk { mib_per_second: f64::from(random.u16(20..400)), ..kind };
        let service = disk.seek + 1.0 / disk.mib_per_second;

        replay.run(disk, 10.0);
        let Outcome { mib_per_second, p99 } = replay.run(disk, 120.0);
        assert!(mib_per_second * service > least_share, "seed {seed}: {mib_per_second} MiB/s");
        assert!(p99 < 0.03 + service, "seed {seed}: {p99} s");
    }
}

#[test]
fn it_follows_a_disk_that_slows_down_and_recovers() {
    let mut replay = Replay::new(32, 0);
    replay.run(NVME, 5.0);
    replay.run(LIMITED, 3.0);
    assert!(replay.run(LIMITED, 30.0).p99 < 0.03);
    replay.run(NVME, 15.0);
    assert!(replay.run(NVME, 1.0).mib_per_second > 0.99 * CEILING);
}

#[test]
fn a_rate_that_is_not_used_does_not_grow() {
    let mut replay = Replay { demand: 10.0, ..Replay::new(6, 0) };
    replay.run(NVME, 60.0);
    assert_eq!(replay.rate.bytes_per_second(), FIRST_BYTES_PER_SECOND as u64);
}

#[test]
fn replays_go_on_however_slow_the_disk() {
    let mut replay = Replay::new(6, 0);
    replay.run(Disk { seek: 2.0, ..SPINNING }, 600.0);
    assert_eq!(replay.rate.bytes_per_second(), MIN_BYTES_PER_SECOND as u64);
}
