//! See [`kelpie_fuzz::PATTERNS`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(PATTERNS);
