//! ListOffsets, with every kind of query.

use kelpie_wire::IsolationLevel::{ReadCommitted, ReadUncommitted};
use kelpie_wire::Timestamp;
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::requests::Client;
use crate::clock;
use crate::entropy::{duration, pick};
use crate::history::Query;
use crate::simulation::Simulation;

pub(super) fn start(simulation: &Simulation) -> Vec<AbortHandle> {
    [(); 2].map(|()| simulation.world.spawn(look_up(Client::new(simulation)))).into()
}

async fn look_up(mut client: Client) {
    loop {
        sleep(duration(0..200)).await;
        let before =
            |span: u64| Query::AtOrAfter(Timestamp(clock::timestamp().0 - duration(0..span).as_millis() as i64));
        let (recent, old) = (before(1000), before(clock::now().as_millis() as u64));
        let query = pick([
            recent,
            old,
            old,
            Query::Earliest,
            Query::Latest,
            Query::Latest,
            Query::MaxTimestamp,
            Query::EarliestLocal,
            Query::LatestTiered,
        ]);
        if client.list_offset(&client.any_partition(), query, pick([ReadCommitted, ReadUncommitted])).await.is_err() {
            client.connections.back_off().await;
        }
    }
}
