//! Which cluster this is.

use futures_util::future::BoxFuture;
use kelpie_wire::Str;
use kelpie_wire::messages::metadata::MetadataRequest;

use crate::{Client, Error};

const WITH_CLUSTER_ID: i16 = 2;

impl Client {
    /// The cluster's id, which is the same through whichever broker and address it is reached.
    pub fn cluster_id(&self) -> BoxFuture<'_, Result<Str, Error>> {
        Box::pin(async move {
            let request = MetadataRequest { topics: Some(vec![]), ..MetadataRequest::default() };
            self.ask_any(&request, WITH_CLUSTER_ID..).await?.cluster_id.ok_or(Error::Unanswered)
        })
    }
}
