//! What it means when a fetch gives nothing although the log goes on.
//!
//! Mostly, compaction has removed the rest. But a leader gives the same answer when tiered storage is slow, and
//! whoever took that for a gap would lose records.

use std::time::Duration;

use kelpie_client::{Client, Lookup, Visibility};
use kelpie_wire::Offset;
use tokio::time::sleep;

use crate::survey::Each;

const PAUSE: Duration = Duration::from_millis(200);
const MAX_PAUSES: u32 = 100;

/// Whether every one of the positions is on its leader's own disk.
pub(crate) async fn are_local(client: &Client, positions: &Each<Offset>) -> bool {
    let lookups = positions.keys().map(|partition| (partition.clone(), Lookup::EarliestLocal)).collect();
    client.list_offsets(lookups, Visibility::Uncommitted).await.iter().all(|(partition, start)| match start {
        Ok(start) => start.is_none_or(|start| start.offset <= positions[partition]),
        Err(error) => error.is_unsupported(),
    })
}

/// Counts the fetches in a row that gave nothing.
#[derive(Debug, Default)]
pub(crate) struct Stall {
    pauses: u32,
}

impl Stall {
    /// Waits a moment before the next fetch, or gives `false` if that has been tried for long enough.
    pub(crate) async fn sit_out(&mut self) -> bool {
        self.pauses += 1;
        sleep(PAUSE).await;
        self.pauses < MAX_PAUSES
    }
}
