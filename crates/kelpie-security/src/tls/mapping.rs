//! `ssl.principal.mapping.rules` (KIP-371): from a certificate's subject to a user's name.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::error::Flaw;

pub(super) const SETTING: &str = "ssl.principal.mapping.rules";

/// The first rule that matches the whole subject decides.
#[derive(Debug)]
pub(super) struct Mapping(Vec<Rule>);

#[derive(Debug)]
enum Rule {
    Keep,
    Replace { whole: Regex, pattern: Regex, replacement: String, case: fn(&str) -> String },
}

impl Mapping {
    pub(super) fn parse(mut text: &str) -> Result<Self, Flaw> {
        static RULE: LazyLock<Regex> = LazyLock::new(|| {
            let part = r"((?:\\.|[^\\/])*)";
            Regex::new(&format!(r"^\s*(?:DEFAULT|RULE:{part}/{part}/([LU]?))\s*(?:,\s*|$)")).expect("it is valid")
        });
        let mut rules = Vec::new();
        while !text.is_empty() {
            let form = || format!("a list of DEFAULT and RULE:pattern/replacement/, which {text:?} is not");
            let parts = RULE.captures(text).ok_or_else(|| Flaw::Invalid(SETTING, form()))?;
            rules.push(if parts.get(1).is_some() { Rule::new(&parts[1], &parts[2], &parts[3])? } else { Rule::Keep });
            text = &text[parts[0].len()..];
        }
        Ok(Self(rules))
    }

    /// An empty name is none.
    pub(super) fn apply(&self, subject: &str) -> Option<String> {
        let apply = |rule: &Rule| match rule {
            Rule::Keep => Some(subject.to_owned()),
            Rule::Replace { whole, pattern, replacement, case } => {
                whole.is_match(subject).then(|| case(&pattern.replace_all(subject, replacement)))
            }
        };
        self.0.iter().find_map(apply).filter(|name| !name.is_empty())
    }
}

impl Rule {
    fn new(pattern: &str, replacement: &str, case: &str) -> Result<Self, Flaw> {
        static SPECIAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)|\$(\d)").expect("it is valid"));
        let unusable = |error: regex::Error| {
            let reason = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            Flaw::Unusable(SETTING, format!("has {pattern:?}: {reason}"))
        };
        // Java takes the dash in `[\w-.]` for itself.
        let pattern = &pattern.replace(r"\w-", r"\w\-").replace(r"\d-", r"\d\-");
        let whole = Regex::new(&format!(r"\A(?:{pattern})\z")).map_err(unusable)?;
        // In Java a backslash quotes, and a group's number ends with its digits. One that the pattern lacks is text.
        let translate = |special: &Captures<'_>| match special.get(2).map(|digit| digit.as_str()) {
            Some(digit) if digit.parse().is_ok_and(|it: usize| it < whole.captures_len()) => format!("${{{digit}}}"),
            _ => special[0].replacen('\\', "", 1).replace('$', "$$"),
        };
        let replacement = SPECIAL.replace_all(replacement, translate).into_owned();
        let case = match case {
            "L" => str::to_lowercase,
            "U" => str::to_uppercase,
            _ => str::to_owned,
        };
        Ok(Self::Replace { pattern: Regex::new(pattern).map_err(unusable)?, whole, replacement, case })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_matches_all_of_a_subject_names_its_user() {
        let rules = r"RULE:^CN=(.*?),OU=a$/$1/, RULE:CN=([\w-.]{1,9}),OU=(.*)/$1_at_$2/U,RULE:O=a\/(.)/$1\/\$1$7/L";
        let mapping = Mapping::parse(rules).unwrap();
        for (subject, user) in [
            ("CN=Jo,OU=a", Some("Jo")),
            ("CN=Jo,OU=ab", Some("JO_AT_AB")),
            ("O=a/B", Some("b/$1$7")),
            ("O=a/B,C=x", None),
            ("CN=,OU=a", None),
        ] {
            assert_eq!(mapping.apply(subject).as_deref(), user, "{subject}");
        }
        assert_eq!(Mapping::parse("RULE:x/y/ , DEFAULT").unwrap().apply("CN=z").unwrap(), "CN=z");
        assert!(["RULE:x/y", "RULE:(/y/", "default", "RULE:(?=x)/y/"].iter().all(|it| Mapping::parse(it).is_err()));
    }
}
