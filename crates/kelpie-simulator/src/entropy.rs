//! Making all of the process's randomness follow from the seed.
//!
//! The standard library's hash tables, Tokio's `select!` and openraft's timers all seed themselves from the C library's
//! `getrandom`. The standard library and the `getrandom` crate both look that symbol up by name, so this binary's own
//! takes its place.

use std::cell::RefCell;
use std::ops::Range;
use std::time::Duration;

use kelpie_host::random::{self, Rng};

thread_local! {
    static SYSTEM: RefCell<Rng> = const { RefCell::new(Rng::with_seed(0)) };
}

/// It must come before this thread makes its first hash table.
pub(crate) fn seed(seed: u64) {
    let mut seeds = Rng::with_seed(seed);
    SYSTEM.set(seeds.fork());
    random::seed(seeds.u64(..));
}

/// # Safety
///
/// Unless `length` is 0, `buffer` must be valid for that many writes.
#[expect(unsafe_code, reason = "it stands in for a function of the C library")]
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, _flags: u32) -> isize {
    for index in 0..length {
        let byte = SYSTEM.with_borrow_mut(|system| system.u8(..));
        // SAFETY: the index is below the length.
        unsafe { buffer.add(index).write(byte) };
    }
    length as isize
}

/// True once in so many times.
pub(crate) fn one_in(times: u32) -> bool {
    random::rng().u32(..times) == 0
}

pub(crate) fn number(range: Range<u64>) -> u64 {
    random::rng().u64(range)
}

/// A time in a range of milliseconds.
pub(crate) fn duration(millis: Range<u64>) -> Duration {
    Duration::from_millis(number(millis))
}

/// One of the items, if there are any.
pub(crate) fn any<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    random::rng().choice(Vec::from_iter(items))
}

pub(crate) fn pick<T, const N: usize>(options: [T; N]) -> T {
    any(options).expect("there are options")
}

/// So many of the items, in any order.
pub(crate) fn sample<T>(items: impl IntoIterator<Item = T>, count: usize) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    random::rng().shuffle(&mut items);
    items.truncate(count);
    items
}

/// At least one of the items, and perhaps all.
pub(crate) fn some<T>(items: Vec<T>) -> Vec<T> {
    let count = random::rng().usize(1..=items.len());
    sample(items, count)
}
