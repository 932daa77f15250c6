//! How fast each address may connect (KIP-612).
//!
//! An address saves up one second's worth. Past that, a connection waits for its turn, or is closed if that is too far off.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use kelpie_metadata::quota::Quotas;
use tokio::time::Instant;

const SAVINGS: Duration = Duration::from_secs(1);
/// As in Kafka.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct AddressRates {
    /// What `intervals` were made from.
    quotas: Arc<Quotas>,
    /// What one connection costs an address or, for `None`, any other.
    intervals: HashMap<Option<IpAddr>, Duration>,
    /// When each address will have all its savings back.
    full_at: HashMap<IpAddr, Instant>,
}

impl AddressRates {
    /// It costs nothing unless the quotas have changed.
    pub(crate) fn follow(&mut self, quotas: &Arc<Quotas>) {
        if Arc::ptr_eq(&self.quotas, quotas) {
            return;
        }
        let interval = |(address, rate): (_, f64)| (address, Duration::from_secs(1).div_f64(rate.max(1.0)));
        let intervals = quotas.connection_rates().map(interval).collect();
        if std::mem::replace(&mut self.intervals, intervals) != self.intervals {
            self.full_at.clear();
        }
        self.quotas = Arc::clone(quotas);
    }

    /// How long a new connection must wait before it is served. `None` if it is to be closed, which costs nothing.
    pub(crate) fn admit(&mut self, address: IpAddr, now: Instant) -> Option<Duration> {
        let Some(&interval) = self.intervals.get(&Some(address)).or_else(|| self.intervals.get(&None)) else {
            return Some(Duration::ZERO);
        };
        let full_at = self.full_at.get(&address).map_or(now, |&full_at| full_at.max(now)) + interval;
        let wait = Some((full_at - now).saturating_sub(SAVINGS)).filter(|&wait| wait <= LONGEST_WAIT)?;
        if self.full_at.len() == self.full_at.capacity() {
            // Leaving room for as many again keeps this sweep rare.
            self.full_at.retain(|_, full_at| *full_at > now);
            self.full_at.reserve(self.full_at.len());
        }
        self.full_at.insert(address, full_at);
        Some(wait)
    }
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::Image;
    use kelpie_metadata::quota::{CONNECTION_RATE, IP};
    use kelpie_metadata::records::ClientQuotaRecord;
    use kelpie_wire::Float;
    use kelpie_wire::messages::alter_client_quotas::EntityPart;

    use super::*;

    fn rates(quotas: &[(Option<&str>, f64)]) -> AddressRates {
        let (mut image, mut rates) = (Image::default(), AddressRates::default());
        for &(name, value) in quotas {
            let entity = vec![EntityPart { entity_type: IP.into(), entity_name: name.map(Into::into) }];
            let record = ClientQuotaRecord { entity, key: CONNECTION_RATE.into(), value: Float(value), remove: false };
            image.apply(record.into()).unwrap();
        }
        rates.follow(image.quotas());
        rates
    }

    #[test]
    fn a_burst_is_served_then_delayed_then_closed_and_harms_no_other_address() {
        let (mut rates, now) =
            (rates(&[(None, 1.0), (Some("::ffff:10.0.0.1"), 2.0), (Some("a.host"), 9.0)]), Instant::now());
        let mut burst = |host| [(); 5].map(|()| rates.admit([10, 0, 0, host].into(), now).map(|wait| wait.as_millis()));
        assert_eq!(burst(1), [Some(0), Some(0), Some(500), Some(1000), None]);
        for host in 2..=3 {
            assert_eq!(burst(host), [Some(0), Some(1000), None, None, None]);
        }
    }

    #[test]
    fn an_address_that_never_rests_gets_its_rate_and_those_that_have_gone_are_forgotten() {
        let (mut rates, start, mut served) = (rates(&[(None, 10.0)]), Instant::now(), 0);
        for tick in 0..10_000 {
            let now = start + Duration::from_millis(10 * u64::from(tick));
            served += rates.admit([10, 0, 0, 1].into(), now).iter().count();
            assert_eq!(rates.admit(std::net::Ipv4Addr::from_bits(tick).into(), now), Some(Duration::ZERO));
        }
        assert!((1000..=1020).contains(&served) && rates.full_at.len() < 100, "{served}, {}", rates.full_at.len());
    }
}
