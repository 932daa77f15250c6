//! The requests about settings that a node answers by itself, alike as a broker and as a controller (KIP-919).

mod describe_configs;
mod loggers;

pub use self::describe_configs::describe_configs;
pub use self::loggers::{LoggerResults, alter_loggers};
