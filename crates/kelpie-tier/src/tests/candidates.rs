use std::sync::Arc;

use kelpie_log::blocks::{BLOCK_BYTES, Query, Search};
use kelpie_wire::batch::Codec;
use kelpie_wire::messages::find_candidates::Sought;
use kelpie_wire::{Offset, Timestamp};

use super::fixture::{Replica, batch_of, scratch};

#[tokio::test]
async fn an_upload_is_ruled_out_by_its_index_and_admitted_without_one() {
    let store = scratch();
    let mut replica = Replica::new(&store);
    replica.config.segment_bytes = 3 * BLOCK_BYTES;
    for time in [9, 5, 9, 9, 9, 9, 9] {
        replica.append(batch_of(&[time * 10_000], BLOCK_BYTES as usize, Codec::None));
    }
    replica.settle().await.unwrap();
    assert_eq!(replica.starts(), [0, 6]);
    let candidates = async || {
        let sought = Sought { from: Timestamp(50_000), until: Timestamp(60_000), ..Sought::default() };
        let search = Search::new(Arc::new(Query::new(&sought, 0)), Offset(0)..Offset(7));
        let (candidates, end) = replica.archive.search_blocks(search, Offset(6)).await.finish();
        assert_eq!(end, Offset(6));
        Vec::from_iter(candidates.iter().map(|it| (it.start_offset.0, it.end_offset.0)))
    };
    assert_eq!(candidates().await, [(1, 2)]);

    let indexes = replica.files().into_iter().filter(|path| path.extension().is_some_and(|it| it == "blocks"));
    let [_, other, last] = Vec::from_iter(indexes).try_into().unwrap();
    std::fs::copy(other, &last).unwrap();
    assert_eq!(candidates().await, [(1, 2), (4, 6)]);
    std::fs::remove_file(&last).unwrap();
    assert_eq!(candidates().await, [(1, 2), (4, 6)]);
}
