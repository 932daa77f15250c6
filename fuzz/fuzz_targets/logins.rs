//! See [`kelpie_fuzz::LOGINS`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(LOGINS);
