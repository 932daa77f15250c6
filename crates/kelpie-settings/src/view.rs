//! The settings of one listener, or of one SASL mechanism on it, looked up by name.

use std::str::FromStr;

use kelpie_secret::Secret;

use crate::kind::items;
use crate::{Configs, Settings, table};

/// A node's settings as one listener sees them, or one mechanism on it. It holds secrets, and so has no `Debug`.
#[derive(Clone)]
pub struct View<'a> {
    /// Strongest first.
    layers: Vec<&'a Configs>,
    /// What may come before a setting's name, strongest first. The last is empty.
    prefixes: Vec<String>,
}

impl Settings {
    /// The settings that the node started with, under those that were `changed` since, strongest first.
    pub fn view<'a>(&'a self, changed: impl IntoIterator<Item = &'a Configs>) -> View<'a> {
        View { layers: changed.into_iter().chain([&self.given.0]).collect(), prefixes: vec![String::new()] }
    }
}

impl<'a> View<'a> {
    /// With `listener.name.NAME.` settings in force.
    pub fn of_listener(&self, name: &str) -> Self {
        self.under(format!("listener.name.{}.", name.to_ascii_lowercase()))
    }

    /// With `listener.name.NAME.MECHANISM.` settings in force.
    pub fn of_mechanism(&self, name: &str) -> Self {
        self.under(format!("{}{}.", self.prefixes[0], name.to_ascii_lowercase()))
    }

    fn under(&self, prefix: String) -> Self {
        Self { layers: self.layers.clone(), prefixes: [prefix].into_iter().chain(self.prefixes.clone()).collect() }
    }

    /// The value, unless it is unset or empty, or is no `T`.
    pub fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        let setting = table::broker_setting(name).unwrap_or_else(|| panic!("{name} is not in the table"));
        let written = self.prefixes.iter().find_map(|prefix| self.written(prefix, name));
        written.or(setting.default.as_deref()).filter(|value| !value.is_empty())?.parse().ok()
    }

    /// The value of a secret, unless it is unset or empty.
    pub fn secret(&self, name: &str) -> Option<Secret> {
        self.get::<String>(name).map(Secret::from)
    }

    /// The value only if it was given for this very listener or mechanism.
    pub fn own<T: FromStr>(&self, name: &str) -> Option<T> {
        self.written(&self.prefixes[0], name)?.parse().ok()
    }

    /// The items of a list.
    pub fn list(&self, name: &str) -> Vec<String> {
        items(&self.get::<String>(name).unwrap_or_default()).map(String::from).collect()
    }

    /// What was written for any of the names, weakest first.
    pub fn pairs(&self, names: &[&'static str]) -> Vec<(&'static str, &'a str)> {
        let under = |prefix: &'_ String| {
            Vec::from_iter(names.iter().filter_map(|&name| Some((name, self.written(prefix, name)?))))
        };
        self.prefixes.iter().rev().flat_map(under).collect()
    }

    fn written(&self, prefix: &str, name: &str) -> Option<&'a str> {
        self.layers.iter().find_map(|layer| layer.get(&format!("{prefix}{name}"))).map(|value| value.trim())
    }
}
