//! A group's own settings: reading them, and holding them to the brokers' bounds.

use std::str::FromStr;

use crate::layers::{Candidate, Layers, Source};
use crate::{ClusterView, ConfigError, Configs, Settings, table};

/// What a group has set for itself, if anything. `configs` are those that the metadata has for it.
pub fn group_value<T: FromStr>(configs: Option<&Configs>, name: &str) -> Option<T> {
    let setting = table::group_setting(name).unwrap_or_else(|| panic!("{name} is not in the table"));
    Candidate::find(&setting.own, configs?, Source::Group)?.value.parse().ok()
}

impl Settings {
    /// Checks a change of a group's settings, each of which is valid by itself. One that stays is not held to the bounds.
    pub fn check_group(&self, view: &dyn ClusterView, before: &Configs, after: &Configs) -> Result<(), ConfigError> {
        let (layers, mut errors) = (Layers::new(self, view), Vec::new());
        let value = |name| layers.of_group(table::group_setting(name)?, after).first()?.value.parse::<i64>().ok();
        let is_changed = |name: &str| before.get(name) != after.get(name);
        for setting in table::GROUP {
            let name = setting.own.name;
            let [min, max] = setting.bounds.map(|bound| bound.map(|bound| self.given.get(bound)));
            let (min, max) = (min.unwrap_or(0), max.unwrap_or(i32::MAX.into()));
            if setting.bounds != [None; 2]
                && is_changed(name)
                && group_value(Some(after), name).is_some_and(|own| !(min..=max).contains(&own))
            {
                errors.push(ConfigError::OutOfBounds { name, min, max });
            } else if let Some(higher) = setting.below.filter(|&higher| is_changed(name) || is_changed(higher))
                && value(name) >= value(higher)
            {
                errors.push(ConfigError::OutOfOrder { lower: name, higher });
            }
        }
        ConfigError::all(errors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_in_the_table_is_that_of_a_setting() {
        for setting in table::GROUP {
            let of_brokers = setting.fallback.into_iter().chain(setting.bounds.into_iter().flatten());
            assert!(of_brokers.map(table::broker_setting).all(|it| it.is_some_and(|it| it.default.is_some())));
            assert!(setting.below.is_none_or(|name| table::group_setting(name).is_some()), "{setting:?}");
        }
    }
}
