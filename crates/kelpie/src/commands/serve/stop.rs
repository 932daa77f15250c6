//! The ways in which a server is told to stop.

use std::{future, io, thread};

use anyhow::Context;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;

/// SIGTERM and Ctrl-C. The first asks for a clean stop, and the second insists.
pub(super) struct Signals {
    terminate: Signal,
    interrupt: Signal,
    received: u32,
}

impl Signals {
    pub(super) fn listen() -> anyhow::Result<Self> {
        let listen_for = |kind| signal(kind).context("cannot listen for signals");
        let (terminate, interrupt) = (listen_for(SignalKind::terminate())?, listen_for(SignalKind::interrupt())?);
        Ok(Self { terminate, interrupt, received: 0 })
    }

    pub(super) async fn first(&mut self) {
        self.reach(1).await;
    }

    pub(super) async fn second(&mut self) -> anyhow::Error {
        self.reach(2).await;
        anyhow::anyhow!("a second signal cut the stop short, so the next start will recover as after a crash")
    }

    async fn reach(&mut self, count: u32) {
        while self.received < count {
            tokio::select! {
                _ = self.terminate.recv() => {}
                _ = self.interrupt.recv() => {}
            }
            self.received += 1;
        }
    }
}

/// A supervisor's word to stop. It closes this process's stdin, as the system does for one that is killed.
#[derive(Clone)]
pub(super) struct Dismissal(Option<watch::Receiver<()>>);

impl Dismissal {
    pub(super) fn listen(is_supervised: bool) -> Self {
        Self(is_supervised.then(|| {
            let (open, closed) = watch::channel(());
            thread::spawn(move || {
                let _ = io::copy(&mut io::stdin(), &mut io::sink());
                drop(open);
            });
            closed
        }))
    }

    pub(super) async fn wait(&mut self) {
        let Some(closed) = &mut self.0 else { return future::pending().await };
        let _ = closed.changed().await;
    }
}
