//! When one name is a slip for another. A node and the commands judge their settings by this one rule.

/// How a slip in whole words ranks: behind any in letters.
const WORD_SLIP: usize = 3;

const UNITS_OF_TIME: [&str; 15] = [
    "ms", "millis", "s", "sec", "secs", "seconds", "min", "mins", "minutes", "h", "hrs", "hours", "day", "days",
    "weeks",
];

/// The known name that `name` most likely stands for, or the first of several that are as likely.
///
/// Case, punctuation and what cannot be seen count for nothing. Beyond that, a near miss has a wrong, missing, extra
/// or swapped letter (two in a long name), its words in another order, one word left out, cut short or written out, or
/// another unit of time. An extra word makes another name, since that is how plug-ins make theirs.
pub fn near_miss<Known: AsRef<str>>(name: &str, known: impl IntoIterator<Item = Known>) -> Option<Known> {
    let written = Spelling::of(name);
    let ranked =
        known.into_iter().filter_map(|known| Some((written.distance_to(&Spelling::of(known.as_ref()))?, known)));
    ranked.min_by_key(|&(distance, _)| distance).map(|(_, known)| known)
}

/// Whether two names differ only in case, punctuation and what cannot be seen.
pub(crate) fn has_same_letters(one: &str, other: &str) -> bool {
    Spelling::of(one).letters == Spelling::of(other).letters
}

struct Spelling {
    words: Vec<String>,
    letters: String,
}

impl Spelling {
    fn of(name: &str) -> Self {
        let words = name.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.map(str::to_lowercase).collect();
        Self { letters: words.concat(), words }
    }

    fn distance_to(&self, known: &Self) -> Option<usize> {
        self.edits_to(known).or_else(|| self.misplaces_a_word_of(known).then_some(WORD_SLIP))
    }

    fn edits_to(&self, known: &Self) -> Option<usize> {
        let allowed = match known.letters.len() {
            ..5 => 0,
            5..12 => 1,
            12.. => 2,
        };
        let is_close = self.letters.chars().count().abs_diff(known.letters.len()) <= allowed;
        is_close.then(|| strsim::osa_distance(&self.letters, &known.letters)).filter(|&edits| edits <= allowed)
    }

    fn misplaces_a_word_of(&self, known: &Self) -> bool {
        let shared = self.words.iter().zip(&known.words).take_while(|(own, other)| own == other).count();
        match (&self.words[shared..], &known.words[shared..]) {
            // Without its first word, a name is often a client's: `session.timeout.ms`.
            (rest, [_, after @ ..]) if rest == after => shared > 0 && self.words.len() > 1,
            ([own, rest @ ..], [other, after @ ..]) if rest == after => {
                known.words.len() > 1 && is_other_form(own, other)
            }
            (own, other) => own.len() == other.len() && other.iter().all(|word| own.contains(word)),
        }
    }
}

fn is_other_form(one: &str, other: &str) -> bool {
    let abbreviates = |short: &str, long: &str| short.len() >= 3 && long.starts_with(short);
    abbreviates(one, other) || abbreviates(other, one) || [one, other].iter().all(|word| UNITS_OF_TIME.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_another_name() {
        for (name, known, is_near) in [
            ("SSL_CLIENT_AUTH", "ssl.client.auth", true),
            ("sslClientAuth", "ssl.client.auth", true),
            ("ssl..client-auth.", "ssl.client.auth", true),
            ("ssl.cli\u{ad}ent.auth\u{2060}", "ssl.client.auth", true),
            ("ssl.\u{441}lient.auth", "ssl.client.auth", true),
            ("sll.client.auht", "ssl.client.auth", true),
            ("ssl.auth.client", "ssl.client.auth", true),
            ("ssl.auth", "ssl.client.auth", true),
            ("ssl.client.authentication", "ssl.client.auth", true),
            ("log.retention.days", "log.retention.hours", true),
            ("ldap.ssl.client.auth", "ssl.client.auth", false),
            ("ssl.client.auth.mode", "ssl.client.auth", false),
            ("ssl.client.cert", "ssl.client.auth", false),
            ("session.timeout.ms", "broker.session.timeout.ms", false),
            ("external", "internal", false),
            ("sasl", "ssl", false),
            ("node", "node.id", false),
            ("", "node.id", false),
        ] {
            assert_eq!(near_miss(name, [known]).is_some(), is_near, "{name:?}");
        }
    }
}
