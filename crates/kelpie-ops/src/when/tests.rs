use super::*;

/// Berlin's rules as of 2026, spelt out so that a change of law cannot move them.
const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

fn now() -> ZonedDateTime {
    let now: jiff::Timestamp = "2026-12-25T03:00:00+01:00".parse().unwrap();
    now.to_zoned_datetime(TimeZone::posix(BERLIN).unwrap())
}

fn read(text: &str) -> Result<When, InvalidWhen> {
    When::parse(text, &now())
}

fn time(rfc_3339: &str) -> When {
    When::Time(Timestamp(rfc_3339.parse::<jiff::Timestamp>().unwrap().as_millisecond()))
}

#[test]
fn every_form_is_read() {
    assert_eq!(read("earliest"), Ok(When::Earliest));
    assert_eq!(read(" Latest\r"), Ok(When::Latest));
    for (text, expected) in [
        ("now", "2026-12-25T02:00Z"),
        ("-2h", "2026-12-25T00:00Z"),
        ("90m ago", "2026-12-25T00:30Z"),
        ("1 hour 30 minutes AGO", "2026-12-25T00:30Z"),
        ("-7d", "2026-12-18T02:00Z"),
        ("+1h", "2026-12-25T03:00Z"),
        ("2:05", "2026-12-25T01:05Z"),
        ("02:05:30.250", "2026-12-25T01:05:30.250Z"),
        ("01:05Z", "2026-12-25T01:05Z"),
        ("01:05 UTC", "2026-12-25T01:05Z"),
        ("20:30-05:00", "2026-12-25T01:30Z"),
        ("2026-12-25 14:05", "2026-12-25T13:05Z"),
        ("2026-07-01  9:05", "2026-07-01T07:05Z"),
        ("2026-12-25", "2026-12-24T23:00Z"),
        ("2026-12-25 UTC", "2026-12-25T00:00Z"),
        ("2026-12-25T14:05:00.123999Z", "2026-12-25T14:05:00.123Z"),
        ("2026-12-25 14:05:00 +0530", "2026-12-25T08:35Z"),
        ("2026-12-25 14:05 Asia/Tokyo", "2026-12-25T05:05Z"),
        ("2026-12-25 14:05[Asia/Tokyo]", "2026-12-25T05:05Z"),
        ("1798207500000", "2026-12-25T14:05Z"),
        ("0", "1970-01-01T00:00Z"),
    ] {
        assert_eq!(read(text), Ok(time(expected)), "{text}");
    }
}

#[test]
fn a_time_of_day_that_is_still_to_come_means_yesterday() {
    assert_eq!(read("14:05"), Ok(time("2026-12-24T13:05Z")));
    assert_eq!(read("03:00"), Ok(time("2026-12-25T02:00Z")));
}

#[test]
fn the_end_of_a_range_may_be_later_today() {
    for (start, end, expected) in [
        ("02:55", "03:05", "2026-12-25T02:05Z"),
        ("14:05", "14:20", "2026-12-24T13:20Z"),
        ("earliest", "03:05", "2026-12-24T02:05Z"),
        ("02:55", "02:50", "2026-12-25T01:50Z"),
    ] {
        assert_eq!(When::parse_end(end, &now(), read(start).unwrap()), Ok(time(expected)), "{start} to {end}");
    }
}

#[test]
fn a_likely_mistake_gets_its_correction() {
    for (text, expected) in [
        ("1798207500", "is January 1970 in milliseconds; did you mean 1798207500000?"),
        ("2h", "does not say in which direction; did you mean '2h ago'?"),
        (
            "2026-10-25 02:30",
            "comes twice because the clocks go back; say 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00",
        ),
        (
            "2026-03-29 02:30",
            "is skipped because the clocks go forward; say 2026-03-29T02:30:00+02:00 or 2026-03-29T02:30:00+01:00",
        ),
    ] {
        assert_eq!(read(text).unwrap_err().to_string(), expected, "{text}");
    }
}

#[test]
fn nothing_else_is_guessed_at() {
    for text in ["", "-1", "-2", "soon", "25:00", "2026-02-30", "12/25/2026", "2026-12-25 14:05 30"] {
        assert_eq!(read(text), Err(InvalidWhen::Unreadable), "{text}");
    }
    // A negative time would reach the broker as a sentinel, such as "latest".
    for text in ["1969-12-31T23:59:59.999Z", "-100y", "1798207500000000", "99999999999999999999"] {
        assert_eq!(read(text), Err(InvalidWhen::OutOfRange), "{text}");
    }
    for text in ["14:05 Mars/Olympus", "2:05 pm"] {
        assert_eq!(read(text), Err(InvalidWhen::UnknownZone), "{text}");
    }
}

#[test]
fn no_text_panics_or_gives_a_negative_time() {
    let parts =
        ["2026-12-25", "9999-12-31", "14:05", "9:", " ", "-", "+", "19998y", "ago", "Z", "[", "]", "é", "0", ":"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(1..6)).map(|_| parts[random.usize(..parts.len())]).collect();
        assert!(!matches!(read(&text), Ok(When::Time(Timestamp(..0)))), "{text}");
    }
}
