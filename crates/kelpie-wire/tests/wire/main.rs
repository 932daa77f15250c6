//! Messages and record batches, as bytes and back.

#![cfg(test)]

mod batches;
mod messages;
