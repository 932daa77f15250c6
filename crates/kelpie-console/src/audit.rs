//! The changes that are under way. Each is logged before it begins and when it ends, so that a crash hides none.

use std::fmt::Display;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;

use crate::web::access::Reader;

/// The target of those lines, which are written whatever the log's level.
pub const TARGET: &str = "kelpie_console::audit";

/// How long a console that is stopping waits for its changes, before it cuts them off and again after.
const GRACE: Duration = Duration::from_secs(10);

/// Each change holds a receiver, through which it hears that it must end.
#[derive(Debug, Clone, Default)]
pub(crate) struct Ledger(watch::Sender<()>);

/// A change that has begun.
#[derive(Debug)]
#[must_use = "its outcome is to be logged too"]
pub(crate) struct Change {
    reader: Reader,
    command: String,
    cut_off: watch::Receiver<()>,
}

impl Ledger {
    /// `command` makes the same change, and `plan` is what the reader agreed to.
    pub(crate) fn begin(&self, reader: Reader, command: String, plan: &str) -> Change {
        log(&reader, &command, "a change begins", plan);
        Change { reader, command, cut_off: self.0.subscribe() }
    }

    /// Lets the changes finish, or else say how far they got.
    pub(crate) async fn close(&self) {
        if timeout(GRACE, self.0.closed()).await.is_err() {
            self.0.send_replace(());
            // One that does not end even now has the line of its beginning alone.
            let _ = timeout(GRACE, self.0.closed()).await;
        }
    }
}

impl Change {
    /// Returns once the console can wait no longer.
    pub(crate) async fn cut_off(&mut self) {
        // An error says that the console has gone.
        let _ = self.cut_off.changed().await;
    }

    pub(crate) fn end(self, outcome: &Result<impl Display, impl Display>) {
        match outcome {
            Ok(result) => log(&self.reader, &self.command, "a change was made", &result.to_string()),
            Err(error) => log(&self.reader, &self.command, "a change failed", &error.to_string()),
        }
    }
}

pub(crate) fn log(Reader { address, user }: &Reader, command: &str, event: &str, detail: &str) {
    tracing::info!(target: TARGET, user = user.as_deref(), %address, command, detail, "{event}");
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn closing_waits_for_a_change_and_then_cuts_it_off() {
        for (length, waited) in [(GRACE / 2, GRACE / 2), (GRACE * 100, GRACE)] {
            let (ledger, start) = (Ledger::default(), Instant::now());
            let reader = Reader { address: ([127, 0, 0, 1], 1).into(), user: None };
            let mut change = ledger.begin(reader, "kelpie replay".into(), "");
            tokio::spawn(async move {
                tokio::select! {
                    () = sleep(length) => {}
                    () = change.cut_off() => {}
                }
            });
            ledger.close().await;
            assert_eq!(start.elapsed(), waited);
        }
    }
}
