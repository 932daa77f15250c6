//! One request, with all that a screen needs to answer it.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::StatusCode;
use axum::http::request::Parts;
use kelpie_client::Client;
use kelpie_ops::topic_name;
use kelpie_wire::Str;
use kelpie_words::{Advice, Clock};

use crate::console::Console;
use crate::monitor::Monitor;
use crate::problem::Problem;
use crate::web::access::Reader;
use crate::web::link::Link;
use crate::web::zone::Zone;

#[derive(Debug, Clone)]
pub(crate) struct Visit {
    pub(crate) console: Arc<Console>,
    pub(crate) reader: Reader,
    pub(crate) link: Link,
    pub(crate) zone: Zone,
    /// The parts of the path that its route names.
    captures: Vec<(String, String)>,
}

impl FromRequestParts<Arc<Console>> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, console: &Arc<Console>) -> Result<Self, StatusCode> {
        let captures = RawPathParams::from_request_parts(request, console).await;
        let captures = captures.iter().flatten().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Ok(Self {
            console: Arc::clone(console),
            reader: request.extensions.remove().ok_or(StatusCode::UNAUTHORIZED)?,
            link: Link::of(&request.uri),
            zone: Zone::of(&request.headers),
            captures,
        })
    }
}

impl Visit {
    pub(crate) fn client(&self) -> &Client {
        &self.console.cluster.client
    }

    /// For a page that shows what it can. A partition without a leader is news there, and not something to wait out.
    pub(crate) fn impatient_client(&self) -> Client {
        self.client().retrying_for(Duration::from_millis(300))
    }

    pub(crate) fn advice(&self) -> &Advice {
        &self.console.cluster.advice
    }

    pub(crate) fn clock(&self) -> Clock {
        Clock::in_zone(self.zone.0.clone())
    }

    pub(crate) fn capture<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Problem> {
        let text = self.captures.iter().find(|(own, _)| own == name).map_or("", |(_, text)| text);
        text.parse().map_err(|error| Problem::missing(format!("the link's {name} is wrong: {error}")))
    }

    pub(crate) fn topic(&self) -> Result<Str, Problem> {
        topic_name(&self.capture::<String>("topic")?).map_err(Problem::missing)
    }

    /// A group's name may be any text, even none, so it is never a part of the path.
    pub(crate) fn group(&self) -> Result<Str, Problem> {
        self.link.all("name").next().map(Str::from).ok_or_else(|| Problem::missing("the link names no group"))
    }

    pub(crate) fn ensure_writable(&self) -> Result<(), Problem> {
        if self.console.is_writable() { Ok(()) } else { Err(Problem::read_only()) }
    }
}

/// A monitor's latest reading, or what to show in its place.
pub(crate) async fn latest<T: Send + Sync + 'static>(monitor: &Monitor<T>) -> Result<Arc<T>, Problem> {
    Ok(monitor.reading().await.ok_or_else(Problem::waiting)??)
}
