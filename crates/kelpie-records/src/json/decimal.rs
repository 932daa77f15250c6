//! The exact value of one of JSON's numbers, which a float may not hold.

use std::cmp::Ordering;
use std::fmt;

/// A number whose point is further than this from its first digit is written with an exponent.
const MAX_PLACES: i64 = 40;

/// `0.digits` times ten to the power of `point`. Equal numbers have equal fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Decimal {
    is_negative: bool,
    point: i64,
    /// Without zeros at either end, so zero has none.
    digits: String,
}

impl Decimal {
    /// `None` if the text is no number, or its exponent is beyond 32 bits.
    pub fn parse(number: &str) -> Option<Self> {
        let magnitude = number.strip_prefix('-').unwrap_or(number);
        let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = Some([whole, fraction].concat());
        let all = all.filter(|all| !all.is_empty() && all.bytes().all(|digit| digit.is_ascii_digit()))?;
        let significant = all.trim_start_matches('0');
        let point = i64::from(exponent.parse::<i32>().ok()?) + significant.len() as i64 - fraction.len() as i64;
        Some(match significant.trim_end_matches('0') {
            "" => Self::default(),
            digits => Self { is_negative: number.starts_with('-'), point, digits: digits.into() },
        })
    }

    /// The float that is written with these very digits, if there is one.
    pub fn as_float(&self) -> Option<f64> {
        self.to_string().parse().ok().filter(|float: &f64| Self::parse(&format!("{float:e}")).as_ref() == Some(self))
    }

    /// The nearest numbers with one significant digit: at or below it, and at or above it.
    pub(crate) fn round_neighbours(&self) -> [Self; 2] {
        let &[first, _, ..] = self.digits.as_bytes() else { return [self.clone(), self.clone()] };
        let round = |digit: u8, point| Self { is_negative: self.is_negative, point, digits: char::from(digit).into() };
        let nearer_zero = round(first, self.point);
        let further = if first == b'9' { round(b'1', self.point + 1) } else { round(first + 1, self.point) };
        if self.is_negative { [further, nearer_zero] } else { [nearer_zero, further] }
    }

    fn magnitude(&self) -> (bool, i64, &str) {
        (!self.digits.is_empty(), self.point, &self.digits)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_magnitude = self.magnitude().cmp(&other.magnitude());
        let by_sign = other.is_negative.cmp(&self.is_negative);
        by_sign.then(if self.is_negative { by_magnitude.reverse() } else { by_magnitude })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, digits) = (if self.is_negative { "-" } else { "" }, &self.digits);
        let places = self.point.unsigned_abs() as usize;
        match self.point {
            _ if digits.is_empty() => formatter.write_str("0"),
            point if point.abs() > MAX_PLACES => {
                let (first, rest) = digits.split_at(1);
                write!(formatter, "{sign}{first}{}{rest}e{}", if rest.is_empty() { "" } else { "." }, point - 1)
            }
            ..=0 => write!(formatter, "{sign}0.{}{digits}", "0".repeat(places)),
            _ if places >= digits.len() => write!(formatter, "{sign}{digits:0<places$}"),
            _ => write!(formatter, "{sign}{}.{}", &digits[..places], &digits[places..]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_lies_between_its_round_neighbours() {
        for (number, expected) in
            [("0", ["0", "0"]), ("300", ["300", "300"]), ("9001", ["9000", "10000"]), ("-0.25", ["-0.3", "-0.2"])]
        {
            assert_eq!(Decimal::parse(number).unwrap().round_neighbours().map(|it| it.to_string()), expected);
        }
    }

    #[test]
    fn numbers_are_ordered_and_written_by_their_values() {
        let ascending = [
            ("-1e400", "-1e400"),
            ("-1.50", "-1.5"),
            ("-15e-2", "-0.15"),
            ("-0.0e7", "0"),
            ("12e-50", "1.2e-49"),
            ("0.0050", "0.005"),
            ("1.0", "1"),
            ("1.000000000000000001", "1.000000000000000001"),
            ("1.2E+3", "1200"),
        ];
        let numbers = ascending.map(|(text, _)| Decimal::parse(text).unwrap());
        assert!(numbers.is_sorted_by(|less, greater| less < greater));
        assert_eq!(numbers.each_ref().map(Decimal::to_string), ascending.map(|(_, written)| written));
        assert_eq!([0, 1, 7].map(|index| numbers[index].as_float()), [None, Some(-1.5), None]);
        assert_eq!(["", "-", "null", "\"1\"", "1e99999999999"].map(Decimal::parse), [const { None }; 5]);
    }
}
