//! Asking a view and the model the same questions.

use fastrand::Rng;
use kelpie_log::{Boundary, COPY_LIMIT_BYTES, Cursor, Io, Limit, Loaded, ReadError, ReplayCache, View};
use kelpie_wire::{LeaderEpoch, Offset, Timestamp};

use super::plain::Model;
use crate::fixture::NOW;

/// A reader that keeps its cursor through everything, restarts too.
#[derive(Default)]
pub(super) struct Consumer {
    offset: Offset,
    cursor: Cursor,
}

pub(super) fn compare(view: &View, model: &Model, consumers: &mut [Consumer], random: &mut Rng) {
    assert_eq!(
        (view.start(), view.last_stable().offset(), view.high_watermark().offset(), view.end().offset(), view.size()),
        (model.start, model.last_stable(), model.high_watermark, model.end, model.size()),
    );
    compare_epochs(view, model, random);
    compare_aborts(view, model, random);
    let last_stable = Some(view.last_stable()).filter(|&bound| bound != view.high_watermark());
    for bound in last_stable.into_iter().chain([view.high_watermark(), view.end()]) {
        let found = read(random, |io| view.find_max_timestamp(bound, io));
        assert_eq!(found, model.find_max_timestamp(bound.offset()), "the largest time below {bound:?}");
        let times: Vec<_> = model.records(bound.offset()).map(|record| record.timestamp.0).collect();
        for _ in 0..3 {
            let near = random.choice(&times).filter(|_| random.u8(..4) > 0).copied().unwrap_or(random.i64(0..NOW.0));
            let time = Timestamp((near + random.i64(-1..=1)).max(0));
            let found = read(random, |io| view.find_time(time, bound, io));
            assert_eq!(found, model.find_time(time, bound.offset()), "time {time} below {bound:?}");
        }
        for consumer in consumers.iter_mut().chain([&mut Consumer { offset: Offset(-1), cursor: Cursor::default() }]) {
            if !(model.start..=model.end).contains(&consumer.offset) || random.u8(..8) == 0 {
                consumer.offset = Offset(random.i64(model.start.0..=model.end.0));
            }
            compare_fetch(view, model, bound, consumer, random);
        }
    }
}

fn compare_epochs(view: &View, model: &Model, random: &mut Rng) {
    let (epochs, latest) = (view.epochs(), model.epoch_at(model.end));
    assert_eq!(epochs.latest(), latest);
    for offset in [model.start, Offset(random.i64(model.start.0..=model.end.0))] {
        assert_eq!(epochs.at(offset), model.epoch_at(offset), "the epoch at {offset}");
    }
    for asked in (0..=latest.map_or(0, |latest| latest.0 + 1)).map(LeaderEpoch) {
        assert_eq!(epochs.end_of(asked, model.end), model.epoch_end(asked), "the end of epoch {asked}");
    }
}

fn compare_aborts(view: &View, model: &Model, random: &mut Rng) {
    let until = Offset(random.i64(model.start.0..=view.last_stable().offset().0));
    let from = Offset(random.i64(model.start.0..=until.0));
    let aborted = read(random, |io| view.aborted(from, until, io));
    let aborted: Vec<_> = aborted.iter().map(|abort| (abort.producer, abort.first_offset, abort.last_offset)).collect();
    assert_eq!(aborted, model.aborted(from, until), "the aborts from {from} until {until}");
}

fn compare_fetch(view: &View, model: &Model, bound: Boundary, consumer: &mut Consumer, random: &mut Rng) {
    let Consumer { offset, cursor } = consumer;
    let largest = random.choice([100, 3000, 2 * COPY_LIMIT_BYTES, 8 * COPY_LIMIT_BYTES]).unwrap();
    let mut limit = Limit { max_bytes: random.usize(..largest), at_least_one: random.bool() };
    if random.u8(..4) == 0 {
        // Exactly what some batches take, or one byte less.
        limit.max_bytes = model.fetch(*offset, bound.offset(), limit).1.len().saturating_sub(random.usize(..2));
    }
    let (available, expected, next) = model.fetch(*offset, bound.offset(), limit);
    let question = format!("from {offset} below {bound:?} with {limit:?}");

    let place = read(random, |io| view.locate(*offset, bound, cursor, io));
    assert_eq!(place.available_bytes(), available, "{question}");
    let loaded = read(random, |io| view.load(place, limit, cursor, io));
    assert_eq!(loaded.len(), expected.len(), "{question}");
    assert!(next <= model.high_watermark || matches!(loaded, Loaded::Bytes(_)), "a file range {question}");
    assert!(loaded.into_bytes().unwrap() == expected, "other bytes {question}");
    if random.u8(..8) == 0 {
        cursor.begin_replay();
    }
    if let Some(step) = view.read_ahead(place, expected.len(), cursor, 20_000) {
        step.page_in();
        step.finish(&ReplayCache::new(0));
    }
    *offset = next;
}

/// Reads as a network thread does, and blocks only if that finds the data cold. Sometimes blocks at once.
fn read<T>(random: &mut Rng, mut attempt: impl FnMut(Io) -> Result<T, ReadError>) -> T {
    let io = if random.u8(..4) == 0 { Io::Blocking } else { Io::CachedOnly };
    match attempt(io) {
        Err(ReadError::Cold) if io == Io::CachedOnly => attempt(Io::Blocking).unwrap(),
        result => result.unwrap(),
    }
}
