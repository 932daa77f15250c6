//! Reading and showing times in the user's zone.

use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use kelpie_ops::When;
use kelpie_wire::Timestamp;

use crate::UsageError;

/// This moment, as a record would carry it.
pub fn now() -> Timestamp {
    Timestamp(jiff::Timestamp::now().as_millisecond())
}

/// The moment at which a command started, which all its relative times count from.
#[derive(Debug)]
pub struct Clock {
    now: ZonedDateTime,
}

impl Clock {
    /// Starts now, in UTC or in this machine's zone.
    pub fn new(utc: bool) -> Self {
        Self::in_zone(if utc { TimeZone::UTC } else { TimeZone::system() })
    }

    /// Starts now, in any zone.
    pub fn in_zone(zone: TimeZone) -> Self {
        Self { now: jiff::Timestamp::now().to_zoned_datetime(zone) }
    }

    /// Reads a time as a person types it.
    pub fn parse(&self, text: &str) -> Result<When, UsageError> {
        When::parse(text, &self.now).map_err(|error| UsageError(format!("'{text}' {error}")))
    }

    /// Reads the end of a range. `start` is the text of its start, which has been read already.
    pub fn parse_end(&self, text: &str, start: &str) -> Result<When, UsageError> {
        When::parse_end(text, &self.now, start).map_err(|error| UsageError(format!("'{text}' {error}")))
    }

    /// A time in a form that is read back exactly. Producers choose timestamps, so one may be beyond any calendar.
    pub fn show(&self, time: Timestamp) -> String {
        let Ok(instant) = jiff::Timestamp::from_millisecond(time.0) else { return time.to_string() };
        instant.to_zoned_datetime(self.now.time_zone().clone()).strftime("%Y-%m-%d %H:%M:%S%.3f%:z").to_string()
    }
}
