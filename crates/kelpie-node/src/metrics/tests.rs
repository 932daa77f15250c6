//! Scrapes of a broker that is stuck.

use std::sync::Arc;

use kelpie_metrics::Source;
use kelpie_security::Security;
use parking_lot::RwLock;

use super::NodeMetrics;
use crate::fixture::TestNode;

const OLDEST_OPEN: &str = "kelpie_oldest_open_transaction_seconds";
const SKIPPED_GROUPS: &str = r#"kelpie_scrape_skipped{part="group_coordinators"}"#;

fn value<'a>(page: &'a str, series: &str) -> Option<&'a str> {
    page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))
}

#[tokio::test]
#[expect(clippy::await_holding_lock, reason = "it is what keeps the pool stuck")]
async fn coordinators_behind_a_stuck_pool_are_left_out_and_counted() {
    let broker = TestNode::with_orders().await;
    let settings = broker.gauges().replicas.settings();
    let page_source = NodeMetrics::new(settings, &Security::new(settings).unwrap());
    page_source.broker.get_or_init(|| Arc::clone(broker.gauges()));
    let disk = Arc::new(RwLock::new(()));
    let hang = disk.write();
    for _ in 0..settings.at_start.recovery_threads_per_dir {
        let disk = Arc::clone(&disk);
        broker.gauges().replicas.pools().upkeep.spawn(move || drop(disk.read()));
    }
    broker.create_coordinators_topics().await;

    let page = Arc::clone(&page_source).metrics().await.unwrap();
    assert_eq!([value(&page, SKIPPED_GROUPS), value(&page, OLDEST_OPEN)], [Some("1"), None]);
    assert_eq!(value(&page, "kelpie_live_brokers"), Some("1"));
    assert_eq!(page_source.health().await, Ok(()));

    drop(hang);
    let recovery = async {
        loop {
            let page = Arc::clone(&page_source).metrics().await.unwrap();
            if [value(&page, SKIPPED_GROUPS), value(&page, OLDEST_OPEN)] == [Some("0"); 2] {
                break;
            }
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), recovery).await.unwrap();
}
