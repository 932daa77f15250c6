//! See [`kelpie_fuzz::TIMES`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(TIMES);
