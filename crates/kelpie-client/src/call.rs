//! A request and its response with their types hidden, so that one copy of the code that sends serves every API.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use kelpie_wire::messages::{ApiKey, Request};
use kelpie_wire::{Bytes, Message, frame};

/// An API, and the versions in which a request to it means what it says.
#[derive(Debug, Clone)]
pub(crate) struct Api {
    pub(crate) key: ApiKey,
    known: RangeInclusive<i16>,
    usable: (Bound<i16>, Bound<i16>),
}

impl Api {
    pub(crate) fn of<R: Request>(usable: impl RangeBounds<i16>) -> Self {
        Self { key: R::KEY, known: R::VERSIONS, usable: (usable.start_bound().cloned(), usable.end_bound().cloned()) }
    }

    /// Whether it is known to change nothing. An API that is added counts as a change until it is named here.
    pub(crate) fn only_reads(&self) -> bool {
        use ApiKey::*;
        matches!(
            self.key,
            Fetch
                | ListOffsets
                | Metadata
                | OffsetFetch
                | FindCoordinator
                | DescribeGroups
                | ListGroups
                | ApiVersions
                | OffsetForLeaderEpoch
                | DescribeConfigs
                | DescribeAcls
                | DescribeClientQuotas
                | DescribeUserScramCredentials
                | DescribeLogDirs
                | ListPartitionReassignments
                | DescribeQuorum
                | DescribeCluster
                | DescribeProducers
                | DescribeTransactions
                | ListTransactions
                | ConsumerGroupDescribe
                | DescribeTopicPartitions
                | ShareGroupDescribe
                | DescribeShareGroupOffsets
                | StreamsGroupDescribe
                | KelpieFindCandidates
        )
    }

    pub(crate) fn newest_version(&self, served: RangeInclusive<i16>) -> Option<i16> {
        self.known.clone().rfind(|version| self.usable.contains(version) && served.contains(version))
    }
}

/// What a connection reads of any response.
pub(crate) struct Receipt {
    pub(crate) correlation_id: i32,
    pub(crate) throttle_time_ms: i32,
}

/// A [`Call`] of any API.
pub(crate) trait AnyCall: Send {
    fn api(&self) -> &Api;

    fn encode_request(&self, version: i16, correlation_id: i32, client_id: &str) -> Vec<u8>;

    /// Keeps the response for the caller. `None` if it is malformed.
    fn decode_response(&mut self, frame: &Bytes, version: i16) -> Option<Receipt>;
}

/// A request, and its response once that has come.
pub(crate) struct Call<'a, R: Request> {
    api: Api,
    request: &'a R,
    response: Option<R::Response>,
}

impl<'a, R: Request> Call<'a, R> {
    pub(crate) fn new(request: &'a R, usable: impl RangeBounds<i16>) -> Self {
        Self { api: Api::of::<R>(usable), request, response: None }
    }

    pub(crate) fn into_response(self) -> R::Response {
        self.response.expect("a call that has succeeded has a response")
    }
}

impl<R: Request> AnyCall for Call<'_, R> {
    fn api(&self) -> &Api {
        &self.api
    }

    fn encode_request(&self, version: i16, correlation_id: i32, client_id: &str) -> Vec<u8> {
        frame::encode_request(self.request, version, correlation_id, client_id)
    }

    fn decode_response(&mut self, frame: &Bytes, version: i16) -> Option<Receipt> {
        let (correlation_id, response) = frame::decode_response::<R>(frame, version).ok()?;
        let throttle_time_ms = self.response.insert(response).throttle_time_ms().map_or(0, |time| *time);
        Some(Receipt { correlation_id, throttle_time_ms })
    }
}
