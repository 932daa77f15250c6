//! The metadata image, and the settings of its topics.

#![cfg(test)]

mod image;
mod topic_settings;
