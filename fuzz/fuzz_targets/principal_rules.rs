//! See [`kelpie_fuzz::PRINCIPAL_RULES`].

#![cfg_attr(fuzzing, no_main)]

kelpie_fuzz::main!(PRINCIPAL_RULES);
