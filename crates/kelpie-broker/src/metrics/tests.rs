//! Scrapes of a broker that is stuck.

use std::sync::Arc;

use kelpie_groups::Groups;
use kelpie_metrics::Source;
use kelpie_transactions::Transactions;
use parking_lot::RwLock;

use super::Watched;
use crate::coordination::Shards;
use crate::fixture::TestBroker;

const OLDEST_OPEN: &str = "kelpie_oldest_open_transaction_seconds";
const SKIPPED_GROUPS: &str = r#"kelpie_scrape_skipped{part="group_coordinators"}"#;

fn value<'a>(page: &'a str, series: &str) -> Option<&'a str> {
    page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))
}

#[tokio::test]
#[expect(clippy::await_holding_lock, reason = "it is what keeps the lane stuck")]
async fn coordinators_behind_a_stuck_lane_are_left_out_and_counted() {
    let broker = TestBroker::with_orders(&[]).await;
    let watched = Watched::new(&broker.settings, &broker.security);
    watched.broker.get_or_init(|| Arc::clone(&broker));
    let disk = Arc::new(RwLock::new(()));
    let hang = disk.write();
    for _ in 0..broker.settings.recovery_threads_per_dir {
        let disk = Arc::clone(&disk);
        broker.pools.upkeep.spawn(move || drop(disk.read()));
    }
    Shards::<Groups>::create_topic(&broker).await;
    Shards::<Transactions>::create_topic(&broker).await;

    let page = Arc::clone(&watched).metrics().await.unwrap();
    assert_eq!([value(&page, SKIPPED_GROUPS), value(&page, OLDEST_OPEN)], [Some("1"), None]);
    assert_eq!(value(&page, "kelpie_live_brokers"), Some("1"));
    assert_eq!(watched.health().await, Ok(()));

    drop(hang);
    let recovery = async {
        loop {
            let page = Arc::clone(&watched).metrics().await.unwrap();
            if [value(&page, SKIPPED_GROUPS), value(&page, OLDEST_OPEN)] == [Some("0"); 2] {
                break;
            }
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), recovery).await.unwrap();
}
