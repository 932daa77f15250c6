//! What each fuzz target does with an input, and the inputs that it starts from.

mod batches;
mod client;
mod commands;
mod coordinators;
mod frames;
mod metadata;
mod partition;
mod pieces;
mod sample;
mod security;
mod settings;
mod tier;

use std::alloc::System;
use std::path::Path;
use std::{env, fs};

use cap::Cap;

/// libFuzzer's own limit works only under a sanitizer. This one also stops an allocation that is never touched.
#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, usize::MAX);

/// The most that a target may have allocated at once, for inputs of a few KiB.
const MAX_ALLOCATED_BYTES: usize = 64 << 20;

/// One kind of input.
pub struct Target {
    /// Panics at a fault. `None` if the input was refused.
    check: fn(&[u8]) -> Option<()>,
    /// Inputs that are not refused.
    seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    /// Tries one input, under the limit on memory.
    pub fn run(&self, input: &[u8]) {
        ALLOCATOR.set_limit(MAX_ALLOCATED_BYTES).expect("earlier inputs should have left little behind");
        (self.check)(input);
    }

    /// Puts the seeds in the directory where `cargo fuzz` keeps the target's corpus.
    pub fn sow(&self, name: &str) {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
        fs::create_dir_all(&corpus).expect("the corpus can be made");
        for (number, seed) in (self.seeds)().into_iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus can be written");
        }
    }

    /// Tries the files that the program's arguments name.
    pub fn run_files(&self) {
        env::args_os().skip(1).for_each(|path| self.run(&fs::read(path).expect("each argument should name a file")));
    }
}

/// A target's program: a fuzzer under `cargo fuzz`, and otherwise one that tries the files it is given.
#[macro_export]
macro_rules! main {
    ($target:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(
            init: $crate::$target.sow(env!("CARGO_BIN_NAME")),
            |input: &[u8]| { $crate::$target.run(input) }
        );

        #[cfg(not(fuzzing))]
        fn main() {
            $crate::$target.run_files();
        }
    };
}

macro_rules! targets {
    ($($module:ident: $($target:ident),+;)*) => {
        $(pub use $module::{$($target),+};)*

        #[test]
        fn every_target_accepts_its_seeds() {
            for (name, target) in [$($((stringify!($target), $target),)+)*] {
                let seeds = (target.seeds)();
                assert!(!seeds.is_empty(), "{name} has no seeds");
                for seed in seeds {
                    assert!((target.check)(&seed).is_some(), "{name} refuses {}", seed.escape_ascii());
                }
            }
        }
    };
}

targets! {
    batches: BATCHES;
    client: CLIENT_SETTINGS, KEY_STORES;
    commands: LINES, TIMES;
    coordinators: COORDINATORS, PATTERNS, TOPOLOGIES;
    frames: REQUESTS, RESPONSES;
    metadata: METADATA;
    partition: CHECKPOINTS, INDEXES, SEGMENTS;
    security: LOGINS, PRINCIPAL_RULES;
    settings: SETTINGS;
    tier: TIER;
}
