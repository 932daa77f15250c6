//! Subscription patterns, which KIP-848 defines as those of RE2/J.
//!
//! The `regex` crate has nearly the same syntax, but not for quoting, octal escapes, stray braces or brackets within
//! classes. So a pattern is read by RE2's rules and written out again with every literal escaped.

use std::collections::BTreeSet;

use regex::{Regex, RegexBuilder};

/// Bounds the time and memory that one pattern can take.
const MAX_COMPILED_BYTES: usize = 1 << 20;
/// A class such as `\pL` takes milliseconds to fold for case, before the size limit can apply.
const MAX_UNICODE_CLASSES: usize = 8;
/// RE2's limit on a count in braces.
const MAX_REPEAT: u32 = 1000;

/// To RE2 these are ASCII only.
const PERL_CLASSES: [(&str, &str); 6] =
    [(r"\d", "digit"), (r"\D", "^digit"), (r"\s", "space"), (r"\S", "^space"), (r"\w", "word"), (r"\W", "^word")];

/// What is wrong with a pattern, for its author.
type Fault = &'static str;
const BAD_ESCAPE: Fault = "The pattern has an escape that RE2/J does not know.";
const BAD_GROUP: Fault = "The pattern has a group that RE2/J does not know, such as a look-around.";
const BAD_REPEAT: Fault = "The pattern has a repetition that RE2/J does not allow.";
const BAD_CLASS: Fault = "The pattern has a character class that is not closed, or not known.";
const MALFORMED: Fault = "The pattern is not a regular expression in RE2/J's syntax.";

/// A regular expression that matches the whole names that `pattern` does.
pub(super) fn compile(pattern: &str) -> Result<Regex, Fault> {
    let translated = Translator { rest: pattern, group_names: BTreeSet::new(), unicode_classes: 0 }.translate()?;
    let built = RegexBuilder::new(&format!(r"\A(?:{translated})\z")).size_limit(MAX_COMPILED_BYTES).build();
    built.map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => "The pattern would take more than 1 MiB of memory.",
        _ => MALFORMED,
    })
}

struct Translator<'a> {
    rest: &'a str,
    group_names: BTreeSet<&'a str>,
    unicode_classes: usize,
}

impl<'a> Translator<'a> {
    fn translate(mut self) -> Result<String, Fault> {
        let (mut output, mut depth, mut after_repeat) = (String::new(), 0_usize, false);
        loop {
            if let Some(repeat) = self.repeat()? {
                // To Java, `a*+` is possessive. RE2 refuses it rather than give it another meaning.
                if std::mem::replace(&mut after_repeat, true) {
                    return Err(BAD_REPEAT);
                }
                output += repeat;
                continue;
            }
            after_repeat = false;
            if let Some(class) = self.named_class()? {
                output += &ascii_only(&class);
                continue;
            }
            let Some(next) = self.next() else { return if depth == 0 { Ok(output) } else { Err(MALFORMED) } };
            output += &match next {
                '(' => {
                    let opening = self.group()?;
                    depth += usize::from(opening.ends_with(':'));
                    opening
                }
                ')' => {
                    depth = depth.checked_sub(1).ok_or(MALFORMED)?;
                    next.into()
                }
                '|' | '^' | '$' => next.into(),
                '.' => "[ -~]".into(),
                '[' => ascii_only(&self.class()?),
                '\\' if self.eat("Q") => {
                    self.until(r"\E").unwrap_or_else(|| self.take(self.rest.len())).chars().map(literal).collect()
                }
                '\\' if self.rest.starts_with(['A', 'z', 'b', 'B']) => format!(r"\{}", self.take(1)),
                '\\' => literal(self.escape()?),
                other => literal(other),
            };
        }
    }

    /// A repetition, if one comes next. A brace that does not start one is a literal.
    fn repeat(&mut self) -> Result<Option<&'a str>, Fault> {
        let length = if self.rest.starts_with(['*', '+', '?']) {
            1
        } else {
            let Some((counts, _)) = self.rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) else {
                return Ok(None);
            };
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let numbers = [least, if most.is_empty() { least } else { most }];
            let is_number =
                |text: &str| text == "0" || text.starts_with(|c| matches!(c, '1'..='9')) && is_all(text, 10);
            if !numbers.into_iter().all(is_number) {
                return Ok(None);
            } else if !numbers.into_iter().all(|number| number.parse().is_ok_and(|count: u32| count <= MAX_REPEAT)) {
                return Err(BAD_REPEAT);
            }
            counts.len() + 2
        };
        let is_lazy = self.rest[length..].starts_with('?');
        Ok(Some(self.take(length + usize::from(is_lazy))))
    }

    /// What follows `(`: the start of a group, which ends in a colon, or a change of flags.
    fn group(&mut self) -> Result<String, Fault> {
        if self.eat("?P<") || self.eat("?<") {
            let name = self.until(">").ok_or(BAD_GROUP)?;
            let is_word = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_word || !self.group_names.insert(name) {
                return Err(BAD_GROUP);
            }
        } else if self.eat("?") {
            let flags = self.take(self.rest.find(|c| !"imsU-".contains(c)).ok_or(BAD_GROUP)?);
            return match self.next() {
                Some(')') if flags.is_empty() => Ok(String::new()),
                Some(end @ (':' | ')')) => Ok(format!("(?{flags}{end}")),
                _ => Err(BAD_GROUP),
            };
        }
        Ok("(?:".into())
    }

    /// What follows `[`. A `]` that comes first is a literal.
    fn class(&mut self) -> Result<String, Fault> {
        let (negation, mut items) = (if self.eat("^") { "^" } else { "" }, String::new());
        while items.is_empty() || !self.eat("]") {
            if self.rest.starts_with("[:") && self.rest[2..].contains(":]") {
                let name = &self.until(":]").and_then(|item| item.get(2..)).ok_or(BAD_CLASS)?;
                let known = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                known.split(' ').find(|&known| known == name.strip_prefix('^').unwrap_or(name)).ok_or(BAD_CLASS)?;
                items += &format!("[:{name}:]");
            } else if let Some(class) = self.named_class()? {
                items += &class;
            } else {
                items += &self.class_character()?;
                if !self.rest.starts_with("-]") && self.eat("-") {
                    items += &format!("-{}", self.class_character()?);
                }
            }
        }
        Ok(format!("[{negation}{items}]"))
    }

    fn class_character(&mut self) -> Result<String, Fault> {
        let character = match self.next().ok_or(BAD_CLASS)? {
            '\\' => self.escape()?,
            other => other,
        };
        // Beyond ASCII, a range adds nothing but the time to fold it for case.
        Ok(literal(character.min('\x7f')))
    }

    /// One such as `\d`, `\pL` or `\p{^Greek}`, if it comes next.
    fn named_class(&mut self) -> Result<Option<String>, Fault> {
        if let Some((_, name)) = PERL_CLASSES.into_iter().find(|(escape, _)| self.eat(escape)) {
            return Ok(Some(format!("[[:{name}:]]")));
        }
        let is_negated = match self.rest.get(..2) {
            Some(r"\p" | r"\P") => self.take(2) == r"\P",
            _ => return Ok(None),
        };
        self.unicode_classes += 1;
        if self.unicode_classes > MAX_UNICODE_CLASSES {
            return Err("The pattern has more than 8 Unicode classes.");
        }
        let name = match self.next().ok_or(BAD_CLASS)? {
            '{' => self.until("}").ok_or(BAD_CLASS)?.to_owned(),
            letter => letter.into(),
        };
        let (is_negated, name) = name.strip_prefix('^').map_or((is_negated, &*name), |name| (!is_negated, name));
        if !name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') {
            return Err(BAD_CLASS);
        }
        Ok(Some(format!(r"\{}{{{name}}}", if is_negated { 'P' } else { 'p' })))
    }

    /// The character that a backslash and what follows stand for.
    fn escape(&mut self) -> Result<char, Fault> {
        let number = |digits: &str, radix| {
            let code = u32::from_str_radix(digits, radix).ok().filter(|_| is_all(digits, radix));
            code.and_then(char::from_u32).ok_or(BAD_ESCAPE)
        };
        let octal_digits = self.rest.chars().take(3).take_while(|c| c.is_digit(8)).count();
        // A lone digit other than 0 would be a back-reference.
        if octal_digits > 1 || self.rest.starts_with('0') {
            return number(self.take(octal_digits), 8);
        }
        match self.next().ok_or(BAD_ESCAPE)? {
            'x' if self.eat("{") => number(self.until("}").ok_or(BAD_ESCAPE)?, 16),
            'x' if self.rest.is_char_boundary(2) => number(self.take(2), 16),
            'a' => Ok('\x07'),
            'f' => Ok('\x0c'),
            'n' => Ok('\n'),
            'r' => Ok('\r'),
            't' => Ok('\t'),
            'v' => Ok('\x0b'),
            other if other.is_ascii_alphanumeric() => Err(BAD_ESCAPE),
            other => Ok(other),
        }
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.take(next.len_utf8());
        Some(next)
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// All before `end`, which is passed too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_once(end)?;
        Some(taken)
    }
}

fn is_all(digits: &str, radix: u32) -> bool {
    digits.chars().all(|digit| digit.is_digit(radix))
}

fn literal(character: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(character))
}

/// Topic names are printable ASCII, and a class cut down to that compiles to a hundredth of the size.
fn ascii_only(class: &str) -> String {
    format!("[{class}&&[ -~]]")
}

#[cfg(test)]
mod tests {
    use super::compile;

    #[test]
    fn a_pattern_means_what_it_does_to_re2j() {
        for (pattern, matching, other) in [
            ("a|bc", "bc", "abc"),
            ("t-.*", "t-1", "at-1"),
            (r"\Qa.b\E+", "a.bb", "axb"),
            (r"\Qa.b", "a.b", "axb"),
            (r"\101\x42\x{43}", "ABC", "abc"),
            ("a{|b", "b", "a"),
            ("a{,3}|b{2,}", "bbb", "aa"),
            ("(?i)orders", "ORDERS", "order"),
            ("(?P<x>a)(?<y>b)(?i:c)", "abC", "Abc"),
            ("[]a-c[]+?", "cab", "d"),
            ("[a&&b]", "a", "c"),
            (r"[\w.-]+", "a_b.c-1", ""),
            ("[^[:digit:]]+", "abc", "a1"),
            (r"\pL\p{^Lu}\PL", "Aa1", "AA1"),
            (r"^\w{1,249}\b$", "orders", "or.ders"),
        ] {
            let regex = compile(pattern).unwrap_or_else(|fault| panic!("{pattern}: {fault}"));
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }

    #[test]
    fn what_re2j_refuses_is_refused() {
        let patterns =
            r"t-[ a)(b (a *a a** a*+ a{1001} a{3,2} (?=a) (?<!a)b (?x)a (a)\1 \Z \u0041 a\ [z-a] [[:x:]] \p{No-}";
        for pattern in patterns.split(' ').chain(["(?P<x>a)(?P<x>b)", "((a{1000}){1000}){1000}"]) {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn no_text_makes_it_panic() {
        let (mut random, alphabet) =
            (fastrand::Rng::with_seed(1), Vec::from_iter(r"\\\[[]](){}:^-?*,01PpQExé<>".chars()));
        for _ in 0..3000 {
            let pattern: String = (0..random.usize(..9)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            compile(&pattern).ok();
        }
    }
}
