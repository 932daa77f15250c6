//! Gathers a node's settings. `--set` beats the environment, which beats the file.

use std::env;
use std::path::Path;

use super::environment::{Environment, Pairs, imply_listeners, value_of};
use super::file::{exposure, read_config, written_secret};
use super::image::Image;
use super::providers;
use crate::overrides::Override;

/// Where settings come from.
pub(super) struct Sources<'a> {
    file: Option<&'a Path>,
    image: Option<&'a Image>,
    pub(super) environment: Environment,
}

impl<'a> Sources<'a> {
    pub(super) fn new(config: Option<&'a Path>, image: Option<&'a Image>) -> Self {
        // A stray variable must not override a production file.
        let environment = if config.is_some() { Environment::default() } else { Environment::new(env::vars_os()) };
        Self { file: image.map_or(config, |image| image.file.as_deref()), image, environment }
    }

    /// Gives the settings, and warnings about where they were found.
    pub(super) fn read(&mut self, overrides: &[Override]) -> anyhow::Result<(Pairs, Vec<String>)> {
        let mut pairs = self.file.map(read_config).transpose()?.unwrap_or_default();
        let mut warnings = Vec::from_iter(self.file.and_then(|path| exposure(path, &pairs)));
        let from_variables = self.environment.take_settings()?;
        let is_advertised = value_of(&from_variables, "advertised.listeners").is_some();
        pairs.extend(from_variables);

        let typed: Pairs = overrides.iter().map(|it| (it.name.clone(), it.value.expose().trim().to_owned())).collect();
        warnings.extend(written_secret(&typed).map(|name| {
            format!("--set gives {name}, and every user of this machine can read it with ps; use --config")
        }));
        pairs.extend(typed);

        if is_advertised || self.image.is_some_and(|image| !image.has_kelpie_file()) {
            imply_listeners(&mut pairs, self.image.is_some());
        }
        if let Some(image) = self.image {
            warnings.extend(image.add_defaults(&mut pairs));
            image.read_secrets(&mut self.environment, &mut pairs)?;
        }
        Ok((providers::resolve(pairs)?, warnings))
    }
}
