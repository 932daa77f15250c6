//! See [`kelpie_fuzz::INDEXES`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(INDEXES);
