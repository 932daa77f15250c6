//! See [`kelpie_fuzz::BATCHES`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(BATCHES);
