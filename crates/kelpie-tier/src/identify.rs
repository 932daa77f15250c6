//! Checking a store's [identity](crate::identity), and giving a new store one.

use kelpie_host::random;
use kelpie_wire::Uuid;
use object_store::path::Path;

use crate::identity::{Expected, parse};
use crate::{Store, Tier, TierError};

const OBJECT: &str = "kelpie-store";

impl Tier {
    /// Says what the cluster knows. An id that this broker has found gives way only to one that is recorded.
    pub fn expect(&self, expected: Expected) {
        self.store.identity.expect(expected);
    }

    /// Checks that the store is the cluster's, and gives its id. A directory is then closed to other users.
    pub async fn identify(&self) -> Result<Uuid, TierError> {
        let id = self.store.identify().await?;
        // Not at the start, when it may not be mounted yet.
        self.store.close_to_others().await;
        Ok(id)
    }
}

impl Store {
    /// As [`Tier::identify`]. It comes before anything that trusts a listing, writes, or drops a local segment.
    pub(crate) async fn identify(&self) -> Result<Uuid, TierError> {
        let found = match self.read_id().await? {
            None if self.may_be_marked().await? => self.mark().await?,
            found => found,
        };
        let expected = found.map_or(self.identity.id(), |found| Some(self.identity.settle(found)));
        found.filter(|_| found == expected).ok_or_else(|| TierError::WrongStore {
            object: self.identity_object().to_string(),
            found,
            expected: expected.unwrap_or_else(new_id),
        })
    }

    pub(crate) fn identity_object(&self) -> Path {
        self.root.clone().join(OBJECT)
    }

    async fn read_id(&self) -> Result<Option<Uuid>, TierError> {
        let object = self.identity_object();
        match self.read(&object).await {
            Ok(contents) => parse(&contents).map(Some).ok_or_else(|| match self.identity.id() {
                Some(id) => TierError::damaged(&object, format!("it should hold the store's id, {id}")),
                None => TierError::damaged(&object, "it holds no id; remove it, and a new one is written"),
            }),
            Err(TierError::Missing { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A store from before there were ids is known by the topics in it.
    async fn may_be_marked(&self) -> Result<bool, TierError> {
        Ok(match self.identity.expected() {
            Expected::Id(_) => false,
            Expected::Used => !self.topics().await?.is_empty(),
            Expected::Anything => true,
        })
    }

    /// Of several brokers that try at once, one succeeds, and the others take its id.
    async fn mark(&self) -> Result<Option<Uuid>, TierError> {
        let created = self.create(&self.identity_object(), format!("{}\n", new_id()).into()).await;
        self.read_id().await?.map_or(created.map(|()| None), |id| Ok(Some(id)))
    }
}

fn new_id() -> Uuid {
    Uuid::random(&mut random::rng())
}
