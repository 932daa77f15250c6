//! `kelpie manual`: writes the manual pages, for whoever makes a package.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use super::Arguments;

#[derive(Debug, clap::Args)]
pub(crate) struct Manual {
    /// Where to write a page for each command
    directory: PathBuf,
}

impl Manual {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let write = || clap_mangen::generate_to(Arguments::command(), &self.directory);
        fs::create_dir_all(&self.directory)
            .and_then(|()| write())
            .with_context(|| format!("cannot write the manual pages in {:?}", self.directory))
    }
}
