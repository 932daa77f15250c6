//! See [`kelpie_fuzz::RESPONSES`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(RESPONSES);
