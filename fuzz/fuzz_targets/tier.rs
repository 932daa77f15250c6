//! See [`kelpie_fuzz::TIER`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(TIER);
