//! `range`: each topic is cut into runs, one for each subscriber in order.
//!
//! Topics with the same subscribers and as many partitions are cut alike, so a member can join them by key.

use kelpie_host::threads::give_way;

use super::{Demand, Partition, Partitions};

pub(super) fn assign(demands: &[Demand], members: usize) -> Vec<Partitions> {
    let mut shares = vec![Partitions::new(); members];
    for Demand { topic, partitions, subscribers } in demands {
        let mut rest = 0..*partitions;
        let (each, extra) = (rest.len() / subscribers.len(), rest.len() % subscribers.len());
        for (rank, &member) in subscribers.iter().enumerate() {
            let run = rest.by_ref().take(each + usize::from(rank < extra));
            shares[member].extend(run.map(|index| Partition { topic: *topic, index }));
            give_way();
        }
    }
    shares
}
