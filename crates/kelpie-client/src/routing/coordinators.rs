//! Questions for the coordinators of groups and of transactional ids.

use std::collections::{BTreeSet, HashMap};

use futures_util::future::join_all;
use kelpie_wire::messages::find_coordinator::{Coordinator, FindCoordinatorRequest, FindCoordinatorResponse};
use kelpie_wire::{ErrorCode, Str};

use super::{Attempt, complete};
use crate::metadata_cache::CoordinatorType;
use crate::pool::Lease;
use crate::{Address, Broker, ByName, Client, Error};

/// From this version on, one request finds many coordinators (KIP-699).
const BATCHED: i16 = 4;

impl CoordinatorType {
    fn refusal(self, key: &str, code: ErrorCode) -> Error {
        match self {
            Self::Group => Error::group(key, code),
            Self::Transaction => Error::transaction(key, code),
        }
    }
}

impl Client {
    /// Has `ask` put to each coordinator the keys that are its own, until each has an answer that will last.
    pub(crate) async fn ask_coordinators<T, F>(
        &self,
        key_type: CoordinatorType,
        keys: &BTreeSet<Str>,
        ask: impl Fn(Lease, Vec<Str>) -> F,
    ) -> ByName<T>
    where
        F: Future<Output = Result<ByName<T>, Error>>,
    {
        let ask = &ask;
        let ask_all = |keys, attempt| async move {
            let mut answers = ByName::new();
            let mut by_coordinator = HashMap::<Broker, Vec<Str>>::new();
            for (key, found) in self.coordinators(key_type, keys, attempt).await? {
                match found {
                    Ok(coordinator) => by_coordinator.entry(coordinator).or_default().push(key),
                    Err(error) => _ = answers.insert(key, Err(error)),
                }
            }
            let calls = by_coordinator.into_iter().map(|(coordinator, keys)| async move {
                let outcome = async { ask(self.connect(&coordinator).await?, keys.clone()).await }.await;
                complete(keys.iter(), outcome)
            });
            let given = join_all(calls).await;
            answers.extend(given.into_iter().flatten());
            Ok(answers)
        };
        self.retry_each(keys.clone(), ask_all).await
    }

    /// Lends a connection to one group's coordinator.
    pub(crate) async fn connect_to_coordinator(&self, group: &Str, attempt: Attempt) -> Result<Lease, Error> {
        let mut coordinators = self.coordinators(CoordinatorType::Group, [group.clone()].into(), attempt).await?;
        self.connect(&coordinators.remove(group).ok_or(Error::Unanswered)??).await
    }

    /// Finds the keys' coordinators, from memory unless that has just proved wrong.
    async fn coordinators(
        &self,
        key_type: CoordinatorType,
        keys: BTreeSet<Str>,
        attempt: Attempt,
    ) -> Result<ByName<Broker>, Error> {
        let mut found = ByName::new();
        let mut unknown = vec![];
        for key in keys {
            match self.cache().coordinators.get(&(key_type, key.clone())) {
                Some(known) if attempt == Attempt::First => _ = found.insert(key, Ok(known.clone())),
                _ => unknown.push(key),
            }
        }
        if unknown.is_empty() {
            return Ok(found);
        }
        for Coordinator { key, node_id, host, port, error_code, .. } in
            self.find_coordinators(key_type, unknown).await?
        {
            let address = Address::advertised(&host, port).ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE);
            let broker = error_code.into_result().and(address).map(|address| Broker { id: node_id, address });
            if let Ok(broker) = &broker {
                self.cache().coordinators.insert((key_type, key.clone()), broker.clone());
            }
            found.insert(key.clone(), broker.map_err(|code| key_type.refusal(&key, code)));
        }
        Ok(found)
    }

    async fn find_coordinators(&self, key_type: CoordinatorType, keys: Vec<Str>) -> Result<Vec<Coordinator>, Error> {
        let mut lease = self.connect_to_any().await?;
        let mut request = FindCoordinatorRequest { key_type: key_type as i8, ..Default::default() };
        if lease.serves::<FindCoordinatorRequest>(BATCHED..) {
            request.coordinator_keys = keys;
            return Ok(lease.call(&request, BATCHED..).await?.coordinators);
        }
        let mut coordinators = vec![];
        for key in keys {
            request.key = key.clone();
            let FindCoordinatorResponse { node_id, host, port, error_code, error_message, .. } =
                lease.call(&request, 1..BATCHED).await?;
            coordinators.push(Coordinator { key, node_id, host, port, error_code, error_message });
        }
        Ok(coordinators)
    }
}
