//! See [`kelpie_fuzz::METADATA`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(METADATA);
