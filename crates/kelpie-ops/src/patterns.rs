//! Names of groups with wildcards in them.

use std::collections::BTreeSet;

use kelpie_wire::Str;
use regex::Regex;

/// Whether a word has `*`, for any text, or `?`, for any one character.
pub fn is_pattern(word: &str) -> bool {
    word.contains(['*', '?'])
}

/// Whether [`expand`] needs the cluster's list of groups for these words.
pub(crate) fn needs_list(words: &BTreeSet<Str>) -> bool {
    words.is_empty() || words.iter().any(|word| is_pattern(word))
}

/// The names that words stand for, or all if there is no word.
///
/// A pattern that is itself a group's name, or that matches none, stands for itself.
pub(crate) fn expand<'a>(words: &BTreeSet<Str>, listed: impl Iterator<Item = &'a Str> + Clone) -> BTreeSet<Str> {
    if words.is_empty() {
        return listed.cloned().collect();
    }
    let expand = |word: &Str| {
        let is_literal = !is_pattern(word) || listed.clone().any(|name| name == word);
        let regex = format!("(?s)^{}$", regex::escape(word).replace(r"\*", ".*").replace(r"\?", "."));
        let regex = if is_literal { None } else { Regex::new(&regex).ok() };
        let matches: Vec<_> =
            regex.iter().flat_map(|it| listed.clone().filter(|name| it.is_match(name))).cloned().collect();
        if matches.is_empty() { vec![word.clone()] } else { matches }
    };
    words.iter().flat_map(expand).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_stands_for_the_groups_that_it_matches() {
        let listed = ["billing", "billing.eu", "billingXeu", "odd*", "oddity"].map(Str::from);
        for (word, expected) in [
            ("bill*", &["billing", "billing.eu", "billingXeu"][..]),
            ("*.e?", &["billing.eu"]),
            ("odd*", &["odd*"]),
            ("x*", &["x*"]),
            ("unlisted", &["unlisted"]),
        ] {
            assert_eq!(Vec::from_iter(expand(&[word.into()].into(), listed.iter())), expected);
        }
    }
}
