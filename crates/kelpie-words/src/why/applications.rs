//! The advice that depends on what runs a group: plain consumers, share consumers, Kafka Streams or a Kafka Connect sink.

use std::time::Duration;

use kelpie_client::Member;
use kelpie_ops::{Application, Delivery};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::explanation::{Explainer, Fix};
use crate::{duration, line};

/// What a commit may take beyond its interval.
const MARGIN: Duration = Duration::from_secs(10);
/// Where a Connect worker serves its REST API by default.
const CONNECT_WORKER: &str = "http://localhost:8083";

impl Explainer<'_> {
    /// What to do about a group that its members have left.
    pub(super) fn start(&self) -> Fix {
        match &self.diagnosis.application {
            Application::ConnectSink(name) => Fix::new(
                format!(
                    "If this is Kafka Connect's sink {name}, it is stopped or its tasks have failed. Ask a worker:"
                ),
                connector_status(name),
            ),
            Application::Streams => Fix::new(
                "See in its log what ended the Kafka Streams application, start it, and watch it catch up:",
                self.watch_lag(),
            ),
            Application::Consumers | Application::SelfAssigned | Application::ShareConsumers(_) => {
                Fix::new("Start the application, and watch it catch up:", self.watch_lag())
            }
        }
    }

    /// What to do about a member that does not commit.
    pub(super) fn restart(&self, Member { host, .. }: &Member) -> Fix {
        match &self.diagnosis.application {
            Application::ConnectSink(name) => Fix::new(
                format!("Connector {name} may be paused, or waiting for what it writes to. Ask the worker on {host}:"),
                connector_status(name),
            ),
            Application::Streams => Fix::new(
                format!("Look at the instance on {host}, which commits nothing while it restores state, and watch:"),
                self.watch_lag(),
            ),
            Application::Consumers | Application::SelfAssigned | Application::ShareConsumers(_) => Fix::new(
                format!("Look at the consumer on {host}, restart it, and watch it catch up:"),
                self.watch_lag(),
            ),
        }
    }

    /// The start of a sentence that has the members leave.
    pub(super) fn stop(&self) -> &'static str {
        match self.diagnosis.application {
            Application::ConnectSink(_) => "Stop the connector (pausing it is not enough)",
            Application::Streams => "Stop every instance",
            Application::Consumers | Application::SelfAssigned | Application::ShareConsumers(_) => "Stop the consumers",
        }
    }

    /// Why silence for so short a time proves nothing, and how to find out.
    pub(super) fn too_brief(&self) -> Option<(String, Fix)> {
        let application = &self.diagnosis.application;
        let (interval, setting) = application.commit_interval().filter(|_| self.diagnosis.was_too_brief())?;
        let length = duration(interval);
        let fact = match application {
            Application::ShareConsumers(Delivery { lock_duration, .. }) => {
                let by_default = if lock_duration.is_some() { "" } else { " by default" };
                format!("A member may work on a record for {length}{by_default} ({setting}).")
            }
            Application::Streams => format!("Kafka Streams commits only every {length} by default ({setting})."),
            _ => format!("Kafka Connect commits only every {length} by default ({setting})."),
        };
        Some((fact, self.watch_longer("Watch for longer than that:", &duration(interval + MARGIN))))
    }

    pub(super) fn watch_longer(&self, action: &str, length: &str) -> Fix {
        Fix::new(action, self.advice.kelpie("why", self.group, &["--observe", length]))
    }
}

fn connector_status(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let url = format!("{CONNECT_WORKER}/connectors/{}/status", utf8_percent_encode(name, ESCAPED));
    line(["curl", &url].into_iter())
}
