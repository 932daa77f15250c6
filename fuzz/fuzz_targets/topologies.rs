//! See [`kelpie_fuzz::TOPOLOGIES`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(TOPOLOGIES);
