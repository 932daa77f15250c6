//! `kelpie worker`, as the console drives it.

mod fixture;
mod limits;
mod tasks;
