//! Telling which batches of a read have records for a consumer. A share consumer leaves that to the broker.

use std::collections::BTreeSet;
use std::ops::Range;

use kelpie_wire::Offset;
use kelpie_wire::batch::{BatchError, Header};
use kelpie_wire::messages::fetch::AbortedTransaction;

/// One batch of a read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FetchedBatch {
    /// The offsets that it spans.
    pub offsets: Range<Offset>,
    /// Where it lies in what was read.
    pub bytes: Range<usize>,
    /// False for a marker, a batch of an aborted transaction, and one that compaction has emptied.
    pub is_deliverable: bool,
}

/// Goes through the headers of whole batches. `aborted` is empty unless the group reads only what is committed.
pub fn sort_batches(records: &[u8], mut aborted: Vec<AbortedTransaction>) -> Result<Vec<FetchedBatch>, BatchError> {
    aborted.sort_unstable_by_key(|transaction| std::cmp::Reverse(transaction.first_offset));
    let (mut batches, mut aborting, mut position) = (Vec::new(), BTreeSet::new(), 0);
    while position < records.len() {
        let header = Header::parse(&records[position..])?;
        let bytes = position..position + header.size;
        if bytes.end > records.len() {
            return Err(BatchError::Truncated);
        }
        while let Some(begun) = aborted.pop_if(|transaction| transaction.first_offset <= header.last_offset()) {
            aborting.insert(begun.producer_id);
        }
        if header.attributes.is_control() {
            aborting.remove(&header.producer.id);
        }
        let is_aborted = header.attributes.is_transactional() && aborting.contains(&header.producer.id);
        let is_deliverable = !is_aborted && !header.attributes.is_control() && header.record_count > 0;
        position = bytes.end;
        batches.push(FetchedBatch { offsets: header.base_offset..header.next_offset(), bytes, is_deliverable });
    }
    Ok(batches)
}
