//! What a node makes of its settings.

#![cfg(test)]

mod misspelt_settings;
mod node_settings;
