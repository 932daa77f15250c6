//! See [`kelpie_fuzz::REQUESTS`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(REQUESTS);
