//! See [`kelpie_fuzz::LINES`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(LINES);
