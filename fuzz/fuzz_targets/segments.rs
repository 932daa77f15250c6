//! See [`kelpie_fuzz::SEGMENTS`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(SEGMENTS);
