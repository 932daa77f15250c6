//! Why a page cannot be shown, and what to do about it.

use askama::Template;
use axum::http::StatusCode;
use kelpie_client::TopicPartition;
use kelpie_ops::{replay, rewind, why};
use kelpie_wire::ErrorCode;

use crate::web::text::sentence;

#[derive(Debug, Clone, Template)]
#[template(path = "problem.html")]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) title: &'static str,
    pub(crate) cause: String,
    pub(crate) advice: &'static str,
}

impl Problem {
    fn new(status: StatusCode, title: &'static str, cause: impl ToString, advice: &'static str) -> Self {
        Self { status, title, cause: sentence(cause), advice }
    }

    pub(crate) fn invalid(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "That cannot be used", cause, "Go back, and change it.")
    }

    pub(crate) fn missing(cause: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "Not found", cause, "Check the link, or look for it in the lists above.")
    }

    pub(crate) fn expired() -> Self {
        let cause = "a review and its outcome are kept for an hour, and until the console restarts";
        Self::new(
            StatusCode::GONE,
            "This review is no longer kept",
            cause,
            "If it was confirmed, the console's log says how it ended. If not, review it again.",
        )
    }

    pub(crate) fn outdated(cause: impl ToString) -> Self {
        Self::new(
            StatusCode::CONFLICT,
            "This link is out of date",
            cause,
            "Open the group again, to see where it stands.",
        )
    }

    pub(crate) fn read_only() -> Self {
        let cause = "it was started with --read-only, or with a read-only context";
        Self::new(StatusCode::FORBIDDEN, "This console is read-only", cause, "Nothing was changed.")
    }

    pub(crate) fn failed(cause: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, "That did not work", cause, "Put that right, and load the page again.")
    }

    pub(crate) fn of_partition(partition: &TopicPartition, error: kelpie_ops::Error) -> Self {
        Self { cause: sentence(format!("{partition} failed: {error}")), ..error.into() }
    }

    /// The cluster has been asked, and has neither answered nor failed.
    pub(crate) fn waiting() -> Self {
        let cause = "it has not answered yet, so nothing is known of it";
        Self::new(StatusCode::ACCEPTED, "Waiting for the cluster", cause, "This page fills in when it does.")
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.status == StatusCode::ACCEPTED
    }

    /// Whether asking again may help, with nothing changed here.
    pub(crate) fn may_pass(&self) -> bool {
        self.is_waiting() || self.status == StatusCode::BAD_GATEWAY
    }
}

impl From<kelpie_client::Error> for Problem {
    fn from(error: kelpie_client::Error) -> Self {
        match error.code() {
            Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION | ErrorCode::GROUP_ID_NOT_FOUND) => Self::missing(error),
            Some(_) if !error.may_pass() => Self::failed(error),
            Some(_) => Self::new(
                StatusCode::BAD_GATEWAY,
                "A part of the cluster is unavailable",
                error,
                "The cluster's page says what is wrong. This page keeps trying.",
            ),
            None => Self::new(
                StatusCode::BAD_GATEWAY,
                "The cluster cannot be reached",
                error,
                "Nothing is known of it until it answers. Check that its brokers run. This page keeps trying.",
            ),
        }
    }
}

impl From<kelpie_ops::Error> for Problem {
    fn from(error: kelpie_ops::Error) -> Self {
        match error {
            kelpie_ops::Error::Client(error) => error.into(),
            kelpie_ops::Error::NoSuchPartition { .. } => Self::missing(error),
            _ => Self::failed(error),
        }
    }
}

impl From<replay::Error> for Problem {
    fn from(error: replay::Error) -> Self {
        match error {
            replay::Error::Topic(error) => error.into(),
            replay::Error::Partition(partition, error) => Self::of_partition(&partition, error),
            _ => Self::failed(error),
        }
    }
}

impl From<rewind::Error> for Problem {
    fn from(error: rewind::Error) -> Self {
        if let rewind::Error::Cluster(error) = error { error.into() } else { Self::failed(error) }
    }
}

impl From<why::Error> for Problem {
    fn from(error: why::Error) -> Self {
        if let why::Error::Cluster(error) = error { error.into() } else { Self::failed(error) }
    }
}

impl From<kelpie_worker::StartError> for Problem {
    fn from(error: kelpie_worker::StartError) -> Self {
        Self::failed(error)
    }
}
