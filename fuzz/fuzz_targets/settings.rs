//! See [`kelpie_fuzz::SETTINGS`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(SETTINGS);
