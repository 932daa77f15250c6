//! The types of settings, and which texts each accepts.

use std::collections::HashSet;

use crate::offset_reset::AutoOffsetReset;

/// A setting's type together with its range.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    Boolean,
    Int {
        min: i32,
        max: i32,
    },
    /// An `Int` that also takes -1, to leave the choice to us.
    IntOrAuto {
        min: i32,
        max: i32,
    },
    Long {
        min: i64,
    },
    /// A `Long` that also takes -1, to leave the choice to us.
    LongOrAuto {
        min: i64,
    },
    Ratio,
    /// A number of at least 1, which may have a fraction or an exponent.
    Rate,
    Text,
    /// Text that is shown without its user, its password and its query.
    Url,
    /// Text that is never shown.
    Password,
    OneOf(&'static [&'static str]),
    List,
    AnyOf(&'static [&'static str]),
    /// `*`, or a list of `partition:broker` pairs.
    Replicas,
    /// An [`AutoOffsetReset`].
    OffsetReset,
}

/// What is wrong with a value. Clients show these texts to people, so they are the ones that Kafka sends.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("Expected value to be either true or false")]
    NotBoolean,
    #[error("Not a number of type {0}")]
    NotNumber(&'static str),
    #[error("Value must be at least {0}")]
    Below(i64),
    #[error("Value must be no more than {0}")]
    Above(i64),
    #[error("Value must be between {0} and {1} or equal to -1")]
    Outside(i32, i32),
    #[error("String must be one of: {}", .0.join(", "))]
    NotAChoice(&'static [&'static str]),
    #[error("Value must be the literal '*' or a list of replicas in the format [partitionId]:[brokerId],...")]
    NotReplicas,
    #[error("Value must be earliest, latest or by_duration:<PnDTnHnMn.nS>")]
    NotOffsetReset,
}

impl Kind {
    /// Checks `text` and gives its plain spelling, which is what DescribeConfigs shows and `FromStr` can read.
    pub(crate) fn normalize(self, text: &str) -> Result<String, Flaw> {
        let text = text.trim();
        let int = || text.parse::<i32>().map(i64::from).map_err(|_| Flaw::NotNumber("INT"));
        let long = || text.parse::<i64>().map_err(|_| Flaw::NotNumber("LONG"));
        match self {
            Self::Boolean => {
                let word = text.to_ascii_lowercase();
                word.parse::<bool>().map(|_| word).map_err(|_| Flaw::NotBoolean)
            }
            Self::IntOrAuto { .. } | Self::LongOrAuto { .. } if text == "-1" => Ok(text.to_owned()),
            Self::Int { min, max } => within(int()?, min.into(), max.into()),
            Self::IntOrAuto { min, max } => within(int()?, min.into(), max.into()).map_err(|_| Flaw::Outside(min, max)),
            Self::Long { min } | Self::LongOrAuto { min } => within(long()?, min, i64::MAX),
            Self::Ratio => match text.parse::<f64>() {
                Ok(ratio @ 0.0..=1.0) => Ok(format!("{ratio:?}")),
                Ok(..0.0) => Err(Flaw::Below(0)),
                Ok(1.0..) => Err(Flaw::Above(1)),
                _ => Err(Flaw::NotNumber("DOUBLE")),
            },
            Self::Rate => match text.parse::<f64>() {
                Ok(1.0..=f64::MAX) => Ok(text.to_owned()),
                Ok(..1.0) => Err(Flaw::Below(1)),
                _ => Err(Flaw::NotNumber("DOUBLE")),
            },
            Self::Text | Self::Url | Self::Password => Ok(text.to_owned()),
            Self::OneOf(choices) if choices.contains(&text) => Ok(text.to_owned()),
            Self::OneOf(choices) => Err(Flaw::NotAChoice(choices)),
            Self::List => Ok(items(text).collect::<Vec<_>>().join(",")),
            Self::AnyOf(choices) if text.is_empty() || text.split(',').all(|item| choices.contains(&item.trim())) => {
                Ok(distinct(text))
            }
            Self::AnyOf(choices) => Err(Flaw::NotAChoice(choices)),
            Self::Replicas if text == "*" || items(text).all(is_replica) => Ok(distinct(text)),
            Self::Replicas => Err(Flaw::NotReplicas),
            Self::OffsetReset => text.parse::<AutoOffsetReset>().map(|_| text.to_owned()).or(Err(Flaw::NotOffsetReset)),
        }
    }

    /// The accepted values in words, to follow "it must be".
    pub(crate) fn accepted(self) -> String {
        match self {
            Self::Boolean => "true or false".to_owned(),
            Self::Int { min, max } => format!("an integer from {min} to {max}"),
            Self::IntOrAuto { min, max } => format!("-1 or an integer from {min} to {max}"),
            Self::Long { min: i64::MIN } => "a 64-bit integer".to_owned(),
            Self::Long { min } => format!("a 64-bit integer of at least {min}"),
            Self::LongOrAuto { min } => format!("-1 or a 64-bit integer of at least {min}"),
            Self::Ratio => "a number from 0 to 1".to_owned(),
            Self::Rate => "a number of at least 1".to_owned(),
            Self::Text => "text".to_owned(),
            Self::Url => "a URL".to_owned(),
            Self::Password => "a secret".to_owned(),
            Self::OneOf(choices) => format!("one of {}", choices.join(", ")),
            Self::List => "a comma-separated list".to_owned(),
            Self::AnyOf(choices) => format!("a list drawn from {}", choices.join(", ")),
            Self::Replicas => "* or a list of partition:broker pairs".to_owned(),
            Self::OffsetReset => "earliest, latest, or by_duration: and a duration such as PT6H".to_owned(),
        }
    }

    pub(crate) fn value_type(self) -> ValueType {
        match self {
            Self::Boolean => ValueType::Boolean,
            Self::Int { .. } | Self::IntOrAuto { .. } => ValueType::Int,
            Self::Long { .. } | Self::LongOrAuto { .. } => ValueType::Long,
            Self::Ratio | Self::Rate => ValueType::Double,
            Self::Text | Self::Url | Self::OneOf(_) | Self::OffsetReset => ValueType::String,
            Self::Password => ValueType::Password,
            Self::List | Self::AnyOf(_) | Self::Replicas => ValueType::List,
        }
    }
}

/// A setting's type, numbered as in DescribeConfigs (KIP-569).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(i8)]
pub enum ValueType {
    /// `true` or `false`.
    Boolean = 1,
    /// Text.
    String = 2,
    /// A 32-bit integer.
    Int = 3,
    /// A 64-bit integer.
    Long = 5,
    /// A fraction.
    Double = 6,
    /// Items between commas.
    List = 7,
    /// A secret, whose value is never described.
    Password = 9,
}

/// The items of a comma-separated list, without the spaces and stray commas that people leave.
pub(crate) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Without repeats, which Kafka drops too.
fn distinct(list: &str) -> String {
    let mut seen = HashSet::new();
    items(list).filter(|item| seen.insert(*item)).collect::<Vec<_>>().join(",")
}

fn within(number: i64, min: i64, max: i64) -> Result<String, Flaw> {
    if number < min {
        Err(Flaw::Below(min))
    } else if number > max {
        Err(Flaw::Above(max))
    } else {
        Ok(number.to_string())
    }
}

fn is_replica(item: &str) -> bool {
    item.split_once(':')
        .is_some_and(|(partition, broker)| partition.parse::<u32>().is_ok() && broker.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_checked_and_spelt_plainly() {
        const POLICIES: &[&str] = &["compact", "delete"];
        for (kind, text, expected) in [
            (Kind::Boolean, " TRUE ", Ok("true")),
            (Kind::Boolean, "yes", Err(Flaw::NotBoolean)),
            (Kind::Int { min: 1, max: 9 }, "+07", Ok("7")),
            (Kind::Int { min: 1, max: 9 }, "10", Err(Flaw::Above(9))),
            (Kind::Int { min: 1, max: 9 }, "2147483648", Err(Flaw::NotNumber("INT"))),
            (Kind::IntOrAuto { min: 1, max: 9 }, "-1", Ok("-1")),
            (Kind::IntOrAuto { min: 1, max: 9 }, "0", Err(Flaw::Outside(1, 9))),
            (Kind::Long { min: 0 }, "", Err(Flaw::NotNumber("LONG"))),
            (Kind::Ratio, "1", Ok("1.0")),
            (Kind::Ratio, "1.5", Err(Flaw::Above(1))),
            (Kind::Ratio, "NaN", Err(Flaw::NotNumber("DOUBLE"))),
            (Kind::AnyOf(POLICIES), "delete , compact,delete", Ok("delete,compact")),
            (Kind::AnyOf(POLICIES), "", Ok("")),
            (Kind::AnyOf(POLICIES), ",", Err(Flaw::NotAChoice(POLICIES))),
            (Kind::Replicas, "0:1, 1:2", Ok("0:1,1:2")),
            (Kind::Replicas, "*,0:1", Err(Flaw::NotReplicas)),
        ] {
            assert_eq!(kind.normalize(text), expected.map(str::to_owned), "{kind:?} {text:?}");
        }
    }
}
