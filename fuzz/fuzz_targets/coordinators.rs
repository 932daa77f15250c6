//! See [`kelpie_fuzz::COORDINATORS`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(COORDINATORS);
