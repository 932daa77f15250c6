//! Holding clients to their quotas (KIP-13, KIP-124).
//!
//! Each has a balance, which fills at the quota's rate up to a few seconds' worth, and may go into debt. A client in debt
//! waits until that is paid, so over time it gets exactly its rate.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use kelpie_metadata::Image;
use kelpie_metadata::quota::{Kind, Limit};
use kelpie_settings::SecuritySettings;
use parking_lot::Mutex;

/// A new consumer starts with no more, so that a replay is held to its rate from its first second.
const MAX_OPENING_BYTES: f64 = (1 << 20) as f64;
/// Clients choose their own ids. Past this many, further ones share a balance for each kind.
const MAX_BALANCES: usize = 100_000;
/// The most that ThrottleTimeMs can say.
const MAX_WAIT: Duration = Duration::from_millis(i32::MAX as u64);

/// The balances of a broker's clients.
#[derive(Debug)]
pub struct ClientQuotas {
    savings: Duration,
    window: Duration,
    /// Keyed with a secret, so that no client can choose an id that lands on another's balance.
    hasher: RandomState,
    balances: Mutex<HashMap<u64, Balance>>,
}

#[derive(Debug)]
struct Balance {
    amount: f64,
    at: Instant,
    /// When it will have filled, after which forgetting it gives its client nothing.
    full_at: Instant,
}

/// The quotas that bind one client.
#[derive(Debug)]
pub struct ClientQuota<'a> {
    client_quotas: &'a ClientQuotas,
    /// For each kind, the balance's key, and its rate in bytes or seconds a second.
    quotas: [Option<(u64, f64)>; Kind::ALL.len()],
}

impl ClientQuotas {
    /// With no balances yet.
    pub fn new(settings: &SecuritySettings) -> Self {
        let (savings, window) = (settings.quota_savings, settings.quota_window);
        Self { savings, window, hasher: RandomState::new(), balances: Mutex::default() }
    }

    /// `None` for a client that has no quota.
    #[inline]
    pub fn of(&self, image: &Image, user: &str, client_id: &str) -> Option<ClientQuota<'_>> {
        if image.quotas().is_empty() {
            return None;
        }
        let limits = image.quotas().binding(user, client_id);
        let quota = |kind: Kind| {
            let Limit { value, is_by_user, is_by_client_id } = limits[kind as usize]?;
            let key = self.hasher.hash_one((kind, is_by_user.then_some(user), is_by_client_id.then_some(client_id)));
            Some((key, if kind == Kind::Request { value / 100.0 } else { value }))
        };
        limits.iter().any(Option::is_some).then(|| ClientQuota { client_quotas: self, quotas: Kind::ALL.map(quota) })
    }

    /// Forgets the clients that have been quiet for long enough.
    pub fn expire(&self, now: Instant) {
        self.balances.lock().retain(|_, balance| balance.full_at > now);
    }
}

impl ClientQuota<'_> {
    /// How many bytes a fetch may take now, or else how long its client must wait.
    pub fn room_to_fetch(&self, now: Instant) -> Result<usize, Duration> {
        match self.spend(Kind::Consume, 0.0, now) {
            None => Ok(usize::MAX),
            // Asking again does no harm, and lets a higher quota take effect.
            Some((amount, rate)) if amount < 0.0 => Err(time_to_earn(-amount, rate).min(self.client_quotas.savings)),
            // On credit, or a client that is at its limit would get its records a batch at a time.
            Some((amount, rate)) => Ok((amount + rate / 4.0) as usize),
        }
    }

    /// Charges for bytes that were fetched or produced. Says how long it takes to pay for them.
    pub fn charge_bytes(&self, kind: Kind, bytes: usize, now: Instant) -> Duration {
        self.spend(kind, bytes as f64, now).map_or(Duration::ZERO, |(amount, rate)| time_to_earn(-amount, rate))
    }

    /// Charges for the time of the broker's threads. As in Kafka, that holds a client back for one window at most.
    pub fn charge_time(&self, busy: Duration, now: Instant) -> Duration {
        let spent = self.spend(Kind::Request, busy.as_secs_f64(), now);
        spent.map_or(Duration::ZERO, |(amount, rate)| time_to_earn(-amount, rate).min(self.client_quotas.window))
    }

    /// Gives what is left, and the rate.
    fn spend(&self, kind: Kind, cost: f64, now: Instant) -> Option<(f64, f64)> {
        let ((key, rate), mut balances) = (self.quotas[kind as usize]?, self.client_quotas.balances.lock());
        let key = if balances.len() < MAX_BALANCES || balances.contains_key(&key) { key } else { kind as u64 };
        let most = rate * self.client_quotas.savings.as_secs_f64();
        let balance = balances.entry(key).or_insert(Balance {
            amount: if kind == Kind::Consume { MAX_OPENING_BYTES } else { most },
            at: now,
            full_at: now,
        });
        let earned = rate * now.saturating_duration_since(balance.at).as_secs_f64();
        // Time that was not waited for is written off in the end, or one slow request would hold a client back for days.
        let least = if kind == Kind::Request { -most } else { f64::MIN };
        let amount = ((balance.amount + earned).min(most) - cost).max(least);
        *balance = Balance { amount, at: now.max(balance.at), full_at: now + time_to_earn(most - amount, rate) };
        Some((amount, rate))
    }
}

/// In whole milliseconds, rounded up, so that a client which waits as long as it is told is out of debt.
fn time_to_earn(amount: f64, rate: f64) -> Duration {
    Duration::from_millis((amount / rate * 1000.0).ceil() as u64).min(MAX_WAIT)
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::quota::CLIENT_ID;
    use kelpie_metadata::records::ClientQuotaRecord;
    use kelpie_settings::Settings;
    use kelpie_wire::Float;
    use kelpie_wire::messages::alter_client_quotas::EntityPart;

    use super::*;

    fn with_default_quota(key: &str, value: f64) -> (ClientQuotas, Image) {
        let entity = vec![EntityPart { entity_type: CLIENT_ID.into(), entity_name: None }];
        let mut image = Image::default();
        image.apply(ClientQuotaRecord { entity, key: key.into(), value: Float(value), remove: false }.into()).unwrap();
        (ClientQuotas::new(&Settings::new([]).unwrap().0.security), image)
    }

    #[test]
    fn a_greedy_consumer_gets_its_rate_whatever_the_size_of_its_batches() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (rate, batch_bytes) = (random.usize(1 << 20..100 << 20), random.usize(1..1 << 20));
            let (client_quotas, image) = with_default_quota("consumer_byte_rate", rate as f64);
            let (quota, start) = (client_quotas.of(&image, "u", "c").unwrap(), Instant::now());
            let (mut now, mut fetched) = (start, 0);
            while now - start < Duration::from_secs(60) {
                match quota.room_to_fetch(now) {
                    Ok(room) => {
                        let bytes = (room.min(8 << 20) / batch_bytes).max(1) * batch_bytes;
                        quota.charge_bytes(Kind::Consume, bytes, now);
                        fetched += bytes;
                        now += Duration::from_millis(random.u64(1..10));
                    }
                    Err(wait) => now += wait,
                }
            }
            let ratio = fetched as f64 / (now - start).as_secs_f64() / rate as f64;
            assert!((0.99..1.04).contains(&ratio), "seed {seed}: {ratio}");
            assert!(client_quotas.of(&image, "u", "neighbour").unwrap().room_to_fetch(now).is_ok());
        }
    }

    #[test]
    fn a_debt_is_remembered_until_it_is_paid() {
        let ((client_quotas, image), now) = (with_default_quota("producer_byte_rate", 1000.0), Instant::now());
        let charge = |bytes, at| client_quotas.of(&image, "u", "c").unwrap().charge_bytes(Kind::Produce, bytes, at);
        assert_eq!(charge(110_000, now), Duration::from_secs(100));
        client_quotas.expire(now + Duration::from_secs(60));
        assert_eq!(charge(0, now + Duration::from_secs(60)), Duration::from_secs(40));
        client_quotas.expire(now + Duration::from_secs(110));
        assert!(client_quotas.balances.lock().is_empty());
    }

    #[test]
    fn new_client_ids_do_not_grow_memory_without_end() {
        let ((client_quotas, image), now) = (with_default_quota("request_percentage", 1.0), Instant::now());
        for id in 0..MAX_BALANCES + 10 {
            client_quotas.of(&image, "u", &id.to_string()).unwrap().charge_time(Duration::from_millis(1), now);
        }
        assert_eq!(client_quotas.balances.lock().len(), MAX_BALANCES + 1);
    }
}
