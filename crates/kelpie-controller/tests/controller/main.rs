//! Real controllers: alone, going on from Kafka's log, and in quorums where each has a thread and a loopback port.

#![cfg(test)]

mod bad_frames;
mod cluster;
mod elections;
mod fencing;
mod import;
mod lifecycle;
mod node;
mod refounding;
mod restored;
mod takeover;
mod voters;
mod waiting;
mod wiped_disk;
