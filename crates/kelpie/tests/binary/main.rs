//! The `kelpie` binary as a process, and all of its messages and settings against Kafka's.

#![cfg(test)]

mod demo;
mod image;
mod kafka_specs;
mod msk;
mod serve;
mod worker;
