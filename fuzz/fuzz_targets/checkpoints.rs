//! See [`kelpie_fuzz::CHECKPOINTS`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(CHECKPOINTS);
