//! A long output on its way to stdout.

use std::io::{self, Write};
use std::mem;

use anyhow::Context;
use indicatif::ProgressBar;
use tokio::task::{self, JoinHandle};

const BUFFER_BYTES: usize = 256 << 10;

/// Fills one buffer while another thread writes the other, so a slow reader holds up neither fetches nor Ctrl-C.
#[derive(Debug, Default)]
pub(crate) struct Outlet {
    pub(crate) filling: Vec<u8>,
    spare: Vec<u8>,
    writing: Option<JoinHandle<io::Result<Vec<u8>>>>,
    bar: Option<ProgressBar>,
}

impl Outlet {
    /// For a terminal that also shows this bar, which is taken off it during each write.
    pub(crate) fn above(bar: ProgressBar) -> Self {
        Self { bar: Some(bar), ..Self::default() }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.filling.len() >= BUFFER_BYTES
    }

    /// Starts writing what has been pushed, once the write before has ended. Nothing is lost if this is cancelled.
    pub(crate) async fn send(&mut self) -> anyhow::Result<()> {
        self.settle().await?;
        if !self.filling.is_empty() {
            let mut lines = mem::replace(&mut self.filling, mem::take(&mut self.spare));
            let bar = self.bar.clone();
            self.writing = Some(task::spawn_blocking(move || {
                let write = || io::stdout().write_all(&lines).and_then(|()| io::stdout().flush());
                bar.map_or_else(write, |bar| bar.suspend(write))?;
                lines.clear();
                Ok(lines)
            }));
        }
        Ok(())
    }

    /// Waits until all that has been pushed is written.
    pub(crate) async fn flush(&mut self) -> anyhow::Result<()> {
        self.send().await?;
        self.settle().await
    }

    async fn settle(&mut self) -> anyhow::Result<()> {
        if let Some(writing) = &mut self.writing {
            let outcome = writing.await;
            self.writing = None;
            self.spare = outcome?.context("cannot write the output")?;
        }
        Ok(())
    }
}
