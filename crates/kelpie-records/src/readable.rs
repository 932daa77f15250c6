//! Times and decimals, as people read them. A time beyond the calendar stays the number that it was.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use num_bigint::BigInt;

use crate::json;

const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;
/// Turning an integer into digits takes quadratic time.
const MAX_DECIMAL_BYTES: usize = 1024;
/// A decimal with a larger scale is written with an exponent.
const MAX_SCALE: i32 = 1000;

/// How many digits a time has after its seconds: 0, 3, 6 or 9.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Precision(pub(crate) usize);

impl Precision {
    fn nanoseconds(self, ticks: i128) -> i128 {
        ticks * 10_i128.pow(9 - self.0 as u32)
    }
}

/// The last days of 9999, which databases use for "never", are beyond the range of a [`jiff::Timestamp`].
fn utc(nanoseconds: i128) -> Option<DateTime> {
    let since_1970 = SignedDuration::try_from_nanos_i128(nanoseconds)?;
    DateTime::constant(1970, 1, 1, 0, 0, 0, 0).checked_add(since_1970).ok()
}

/// RFC 3339 with a fixed number of digits, so that the order of the text is that of time.
pub(crate) fn timestamp(out: &mut Vec<u8>, ticks: i128, precision: Precision, zone: &str) {
    match utc(precision.nanoseconds(ticks)) {
        Some(time) => json::write_display(out, format_args!("\"{time:.*}{zone}\"", precision.0)),
        None => json::write(out, &ticks),
    }
}

pub(crate) fn date(out: &mut Vec<u8>, days: i64) {
    match utc(i128::from(days) * NANOSECONDS_A_DAY).map(DateTime::date) {
        Some(date) => json::write_display(out, format_args!("\"{date}\"")),
        None => json::write(out, &days),
    }
}

pub(crate) fn time_of_day(out: &mut Vec<u8>, ticks: i64, precision: Precision) {
    match Some(precision.nanoseconds(ticks.into())).filter(|it| (0..NANOSECONDS_A_DAY).contains(it)).and_then(utc) {
        Some(time) => json::write_display(out, format_args!("\"{:.*}\"", precision.0, time.time())),
        None => json::write(out, &ticks),
    }
}

/// A number with all the digits of its scale. `unscaled` is big-endian two's complement.
pub(crate) fn decimal(out: &mut Vec<u8>, unscaled: &[u8], scale: i32) {
    if unscaled.len() > MAX_DECIMAL_BYTES {
        return json::write_bytes(out, unscaled);
    }
    let number = BigInt::from_signed_bytes_be(unscaled).to_string();
    let (sign, digits) = number.split_at(usize::from(number.starts_with('-')));
    match scale {
        0 => json::write_display(out, number),
        1..=MAX_SCALE => {
            let digits = format!("{digits:0>0$}", scale as usize + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale as usize);
            json::write_display(out, format_args!("{sign}{whole}.{fraction}"));
        }
        _ => json::write_display(out, format_args!("{number}e{}", -i64::from(scale))),
    }
}

/// Two lowercase digits for each byte, as the `hex` format shows them.
pub fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 0xf)]).collect()
}

pub(crate) fn uuid(bytes: &[u8; 16]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex(&bytes[range])).join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_decimal_keeps_every_digit() {
        for (unscaled, scale, expected) in [(1230_i128, 2, "12.30"), (-5, 3, "-0.005"), (7, 0, "7"), (7, -2, "7e2")] {
            assert_eq!(written(|out| decimal(out, &unscaled.to_be_bytes(), scale)), expected);
        }
    }

    #[test]
    fn a_time_beyond_the_calendar_stays_a_number() {
        assert_eq!(written(|out| timestamp(out, -1, Precision(3), "Z")), r#""1969-12-31T23:59:59.999Z""#);
        assert_eq!(written(|out| timestamp(out, 0, Precision(6), "")), r#""1970-01-01T00:00:00.000000""#);
        assert_eq!(written(|out| timestamp(out, i64::MAX.into(), Precision(3), "Z")), i64::MAX.to_string());
        assert_eq!(written(|out| timestamp(out, 253_402_300_799, Precision(0), "Z")), r#""9999-12-31T23:59:59Z""#);
        assert_eq!(written(|out| date(out, 2_932_896)), r#""9999-12-31""#);
        assert_eq!(written(|out| date(out, i64::MIN)), i64::MIN.to_string());
        assert_eq!(written(|out| time_of_day(out, 61_000, Precision(3))), r#""00:01:01.000""#);
        assert_eq!(written(|out| time_of_day(out, -1, Precision(3))), "-1");
    }
}
