//! Ending a node that is told to stop while it is still starting.
//!
//! A start may wait without end: for a quorum, for room on a disk, or inside a system call that holds up the node's
//! runtime. So the watch is kept on a thread of its own.

use std::time::Duration;
use std::{process, thread};

use anyhow::Context;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::stop::{Dismissal, Signals};

/// A start that ends within this is followed by a clean stop, which spares the next start a recovery.
const GRACE: Duration = Duration::from_secs(2);

/// Keeps watch until it is dropped.
pub(super) struct Watchdog {
    _starting: oneshot::Sender<()>,
}

impl Watchdog {
    pub(super) fn start(mut dismissal: Dismissal) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.context("cannot start a runtime")?;
        let mut signals = {
            let _in_own_runtime = runtime.enter();
            Signals::listen()?
        };
        let (starting, started) = oneshot::channel();
        let give_up = async move {
            tokio::select! {
                () = signals.first() => {}
                () = dismissal.wait() => {}
            }
            let _ = timeout(GRACE, signals.second()).await;
            tracing::warn!("stopping before the start has finished");
            process::exit(0);
        };
        let watch = async {
            tokio::select! {
                biased;
                _ = started => {}
                () = give_up => {}
            }
        };
        let thread = thread::Builder::new().name("watchdog".into()).spawn(move || runtime.block_on(watch));
        thread.context("cannot start a thread")?;
        Ok(Self { _starting: starting })
    }
}
