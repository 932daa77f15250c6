//! Times in the reader's zone, which the page's script puts in a cookie.

use askama::Template;
use axum::http::HeaderMap;
use jiff::tz::TimeZone;
use kelpie_wire::Timestamp;

use super::cookies;

#[derive(Debug, Clone)]
pub(crate) struct Zone(pub(crate) TimeZone);

/// A time, with its day apart so that a narrow screen can leave that out.
#[derive(Debug, Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ exact }}"><span class="day">{{ day }} </span>{{ time }}</time>"#
)]
pub(crate) struct Moment {
    exact: String,
    day: String,
    time: String,
}

impl Zone {
    /// UTC stands in until the browser has named a zone that this machine knows. The page says which it shows.
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        Self(cookies(headers, "kelpie-zone").find_map(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC))
    }

    pub(crate) fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// Producers choose timestamps, so one may be beyond any calendar. That one stays a number.
    pub(crate) fn format(&self, time: Timestamp, format: &str) -> String {
        let Ok(instant) = jiff::Timestamp::from_millisecond(time.0) else { return time.to_string() };
        instant.to_zoned_datetime(self.0.clone()).strftime(format).to_string()
    }

    pub(crate) fn moment(&self, time: Timestamp) -> Moment {
        let (day, clock) = match jiff::Timestamp::from_millisecond(time.0) {
            _ if time == Timestamp::NONE => (String::new(), "no time".to_owned()),
            Ok(_) => (self.format(time, "%F"), self.format(time, "%T%.3f")),
            Err(_) => (String::new(), time.to_string()),
        };
        Moment { exact: exact(time), day, time: clock }
    }

    /// How far the zone's clocks are ahead of UTC at a time.
    pub(crate) fn offset_ms(&self, time: Timestamp) -> i64 {
        jiff::Timestamp::from_millisecond(time.0).map_or(0, |time| i64::from(self.0.to_offset(time).seconds()) * 1000)
    }
}

/// A time as links and commands carry it, which means the same to every reader.
pub(crate) fn exact(time: Timestamp) -> String {
    jiff::Timestamp::from_millisecond(time.0).map_or_else(|_| time.to_string(), |instant| instant.to_string())
}
