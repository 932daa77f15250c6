//! What the coordinator asks of its host.

use kelpie_wire::Str;
use kelpie_wire::batch::Marker;

/// Asks the host to end a transaction in its partitions.
///
/// The host tries until the marker is durable in each partition that still exists, and then calls
/// [`Transactions::markers_written`](crate::Transactions::markers_written), once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Markers {
    /// Whose transaction.
    pub transactional_id: Str,
    /// What to write.
    pub marker: Marker,
    /// Where to write it, in order. There is at least one.
    pub partitions: Vec<(Str, i32)>,
    /// For WriteTxnMarkers. It is 2 if the transaction ended by KIP-890's rules, under a higher epoch, and otherwise 0.
    pub transaction_version: i8,
}
