//! See [`kelpie_fuzz::KEY_STORES`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(KEY_STORES);
