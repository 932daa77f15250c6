//! See [`kelpie_fuzz::CLIENT_SETTINGS`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(CLIENT_SETTINGS);
