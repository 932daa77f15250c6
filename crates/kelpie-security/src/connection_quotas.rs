//! How many connections there may be: in all, on each listener and from each address, and how fast they may come.

use std::collections::HashMap;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::process::open_file_limit;
use kelpie_metadata::quota::Quotas;
use kelpie_settings::View;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{self, Instant};

use crate::address_rates::AddressRates;
use crate::error::Flaw;

const OVERRIDES: &str = "max.connections.per.ip.overrides";
const SECOND: Duration = Duration::from_secs(1);

/// The limits on the connections of a broker's listeners, or of a controller's.
#[derive(Debug)]
pub(crate) struct ConnectionQuotas {
    listeners: Vec<String>,
    /// The listener that the limits on all of them leave alone, so that clients cannot lock other brokers out.
    spared: Option<usize>,
    state: Mutex<State>,
    vacancy: Notify,
}

#[derive(Debug, Default)]
struct State {
    all: Crowd,
    by_listener: Vec<Crowd>,
    by_address: HashMap<IpAddr, usize>,
    most_by_address: usize,
    overrides: HashMap<IpAddr, usize>,
    address_rates: AddressRates,
}

#[derive(Debug, Default, Clone)]
struct Crowd {
    present: usize,
    most: usize,
    /// When the present second began, and how many have come in it.
    recent: Option<(Instant, usize)>,
    most_a_second: usize,
}

/// Held for as long as a connection lasts.
#[derive(Debug)]
pub(crate) struct ConnectionPermit {
    connection_quotas: Arc<ConnectionQuotas>,
    listener: usize,
    address: IpAddr,
}

impl ConnectionQuotas {
    /// Nobody gets one until [`Self::set_limits`] is called.
    pub(crate) fn new(listeners: Vec<String>, between_brokers: &str) -> Arc<Self> {
        let spared = listeners.iter().position(|name| name == between_brokers).filter(|_| listeners.len() > 1);
        let state = Mutex::new(State { by_listener: vec![Crowd::default(); listeners.len()], ..State::default() });
        Arc::new(Self { listeners, spared, state, vacancy: Notify::new() })
    }

    /// Blocks while it resolves the hosts in the overrides. Connections over a lowered limit stay.
    pub(crate) fn set_limits(&self, view: &View<'_>) -> Result<(), Flaw> {
        let (overrides, mut state) = (overrides(view)?, self.state.lock());
        let limits = |get: &dyn Fn(&str) -> Option<usize>| {
            (get("max.connections").unwrap_or(usize::MAX), get("max.connection.creation.rate").unwrap_or(usize::MAX))
        };
        (state.all.most, state.all.most_a_second) = limits(&|name| view.get(name));
        // The rest is for the logs and the probes, which idle clients must not be able to stop.
        state.all.most = state.all.most.min(open_file_limit() / 4 * 3);
        for (crowd, listener) in state.by_listener.iter_mut().zip(&self.listeners) {
            (crowd.most, crowd.most_a_second) = limits(&|name| view.of_listener(listener).own(name));
        }
        (state.most_by_address, state.overrides) = (view.get("max.connections.per.ip").unwrap_or(0), overrides);
        self.vacancy.notify_waiters();
        Ok(())
    }

    pub(crate) fn set_address_rates(&self, quotas: &Arc<Quotas>) {
        self.state.lock().address_rates.follow(quotas);
    }

    /// How long a new connection must wait for its address's rate. `None` if it is to be closed.
    pub(crate) fn delay(&self, listener: usize, address: IpAddr) -> Option<Duration> {
        if self.spared == Some(listener) {
            return Some(Duration::ZERO);
        }
        self.state.lock().address_rates.admit(address, Instant::now())
    }

    pub(crate) fn taken(&self) -> usize {
        self.state.lock().all.present
    }

    /// Waits until a listener may have another connection. Gives `None` if the address has its share already.
    pub(crate) async fn take(self: &Arc<Self>, listener: usize, address: IpAddr) -> Option<ConnectionPermit> {
        loop {
            let vacancy = self.vacancy.notified();
            let timeout = {
                let (state, now) = (&mut *self.state.lock(), Instant::now());
                let most = *state.overrides.get(&address).unwrap_or(&state.most_by_address);
                if *state.by_address.get(&address).unwrap_or(&0) >= most {
                    return None;
                }
                let (own, all) = (&mut state.by_listener[listener], &mut state.all);
                let Some(timeout) = own.wait(now).max(all.wait(now).filter(|_| self.spared != Some(listener))) else {
                    [own, all].into_iter().for_each(|crowd| crowd.admit(now));
                    *state.by_address.entry(address).or_default() += 1;
                    return Some(ConnectionPermit { connection_quotas: Arc::clone(self), listener, address });
                };
                timeout
            };
            // Either way, it is time to look again.
            let _ = time::timeout(timeout, vacancy).await;
        }
    }
}

impl Crowd {
    /// How long another must wait, unless somebody leaves.
    fn wait(&self, now: Instant) -> Option<Duration> {
        if self.present >= self.most {
            return Some(Duration::MAX);
        }
        let (start, count) = self.this_second(now);
        (count >= self.most_a_second).then(|| start + SECOND - now)
    }

    fn admit(&mut self, now: Instant) {
        let (start, count) = self.this_second(now);
        (self.present, self.recent) = (self.present + 1, Some((start, count + 1)));
    }

    fn this_second(&self, now: Instant) -> (Instant, usize) {
        self.recent.filter(|&(start, _)| now - start < SECOND).unwrap_or((now, 0))
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        let mut state = self.connection_quotas.state.lock();
        state.all.present -= 1;
        state.by_listener[self.listener].present -= 1;
        if let Some(others @ 1..) = state.by_address.remove(&self.address).map(|count| count - 1) {
            state.by_address.insert(self.address, others);
        }
        self.connection_quotas.vacancy.notify_waiters();
    }
}

#[expect(clippy::disallowed_methods, reason = "it may block, and a simulated node has no overrides")]
fn overrides(view: &View<'_>) -> Result<HashMap<IpAddr, usize>, Flaw> {
    let mut limits = HashMap::new();
    for entry in view.list(OVERRIDES) {
        let (host, most) = (entry.rsplit_once(':').and_then(|(host, most)| Some((host, most.trim().parse().ok()?))))
            .ok_or_else(|| Flaw::Invalid(OVERRIDES, format!("a list of host:count, and it has {entry:?}")))?;
        let resolved = (host.trim().trim_matches(['[', ']']), 0).to_socket_addrs();
        let resolved =
            resolved.map_err(|_| Flaw::Unusable(OVERRIDES, format!("has {host:?}, which does not resolve")))?;
        limits.extend(resolved.map(|address| (address.ip().to_canonical(), most)));
    }
    Ok(limits)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use kelpie_settings::Settings;

    use super::*;

    fn connection_quotas(pairs: &[(&str, &str)]) -> Arc<ConnectionQuotas> {
        let (settings, _) = Settings::new(pairs.iter().map(|&(name, value)| (name.into(), value.into()))).unwrap();
        let connection_quotas = ConnectionQuotas::new(vec!["CLIENTS".into(), "BROKERS".into()], "BROKERS");
        connection_quotas.set_limits(&settings.view([])).unwrap();
        connection_quotas
    }

    #[tokio::test]
    async fn clients_wait_for_a_place_and_brokers_do_not() {
        let connection_quotas =
            connection_quotas(&[("max.connections", "2"), ("max.connections.per.ip.overrides", "10.0.0.1:1")]);
        let take = |listener, host| connection_quotas.take(listener, [10, 0, 0, host].into()).now_or_never();
        let [first, _second] = [take(0, 1), take(0, 2)].map(|permit| permit.unwrap().unwrap());
        assert!(take(0, 1).unwrap().is_none(), "the address has its share");
        assert!(take(0, 3).is_none() && take(1, 3).unwrap().is_some());
        drop(first);
        assert!(take(0, 1).unwrap().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn connections_come_no_faster_than_their_listeners_rate() {
        let (connection_quotas, start) =
            (connection_quotas(&[("listener.name.clients.max.connection.creation.rate", "5")]), Instant::now());
        for _ in 0..16 {
            connection_quotas.take(0, [10, 0, 0, 1].into()).await.unwrap();
        }
        assert_eq!(start.elapsed().as_secs(), 3);
    }
}
