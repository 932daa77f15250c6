//! Checking text against RFC 8259, and writing the wanted parts of it as compact JSON.

use super::{MAX_DEPTH, begin_member, number, quote, separate, string, write};
use crate::wanted::Wanted;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum NotJson {
    Syntax,
    TooDeep,
}

/// Appends to `out`, which is left with a part of the value after an error.
pub(crate) fn compact(text: &str, wanted: &Wanted, out: &mut Vec<u8>) -> Result<(), NotJson> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut scanner = Scanner { text, at: 0, out };
    scanner.value::<true>(wanted, 0)?;
    scanner.peek().map_or(Ok(()), |_| Err(NotJson::Syntax))
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    out: &'a mut Vec<u8>,
}

/// With `WRITES` false, a method only checks.
impl<'a> Scanner<'a> {
    #[inline(always)]
    fn value<const WRITES: bool>(&mut self, wanted: &Wanted, depth: usize) -> Result<(), NotJson> {
        match self.peek().ok_or(NotJson::Syntax)? {
            b'"' => {
                let (token, has_escape) = self.string()?;
                match string::unquote(if WRITES && has_escape { token } else { "" }) {
                    Some(text) => write(self.out, &*text),
                    None => self.emit::<WRITES>(token),
                }
                Ok(())
            }
            b'-' | b'0'..=b'9' => {
                let (end, is_integer) = number::end(self.text.as_bytes(), self.at).ok_or(NotJson::Syntax)?;
                let token = self.take_until(end);
                let integer = if WRITES && !is_integer { number::as_integer(token) } else { None };
                self.emit::<WRITES>(integer.as_deref().unwrap_or(token));
                Ok(())
            }
            b'{' | b'[' if depth == MAX_DEPTH => Err(NotJson::TooDeep),
            b'{' => self.object::<WRITES>(wanted, depth + 1),
            b'[' => self.array::<WRITES>(depth + 1),
            b't' => self.word::<WRITES>("true"),
            b'f' => self.word::<WRITES>("false"),
            _ => self.word::<WRITES>("null"),
        }
    }

    fn object<const WRITES: bool>(&mut self, wanted: &Wanted, depth: usize) -> Result<(), NotJson> {
        self.emit::<WRITES>("{");
        let mut has_more = self.open(b'}');
        while has_more {
            self.peek().filter(|&byte| byte == b'"').ok_or(NotJson::Syntax)?;
            let (token, has_escape) = self.string()?;
            self.peek().filter(|&byte| byte == b':').ok_or(NotJson::Syntax)?;
            self.at += 1;
            let respelt = if WRITES && has_escape { string::unquote(token).map(|name| quote(&name)) } else { None };
            let name = respelt.as_deref().unwrap_or(token.as_bytes());
            match if WRITES { wanted.member(name) } else { None } {
                Some(wanted) => {
                    begin_member(self.out, name);
                    self.value::<true>(wanted, depth)?;
                }
                None => self.value::<false>(wanted, depth)?,
            }
            has_more = self.go_on(b'}')?;
        }
        self.emit::<WRITES>("}");
        Ok(())
    }

    fn array<const WRITES: bool>(&mut self, depth: usize) -> Result<(), NotJson> {
        self.emit::<WRITES>("[");
        let mut has_more = self.open(b']');
        while has_more {
            if WRITES {
                separate(self.out);
            }
            self.value::<WRITES>(&Wanted::All, depth)?;
            has_more = self.go_on(b']')?;
        }
        self.emit::<WRITES>("]");
        Ok(())
    }

    /// Passes an opening bracket, and says whether anything comes before the closing one.
    #[inline(always)]
    fn open(&mut self, closing: u8) -> bool {
        self.at += 1;
        let is_empty = self.peek() == Some(closing);
        self.at += usize::from(is_empty);
        !is_empty
    }

    /// Passes a comma or the closing bracket, and says whether it was a comma.
    #[inline(always)]
    fn go_on(&mut self, closing: u8) -> Result<bool, NotJson> {
        let byte = self.peek().filter(|&byte| byte == b',' || byte == closing).ok_or(NotJson::Syntax)?;
        self.at += 1;
        Ok(byte == b',')
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(&'a str, bool), NotJson> {
        let (end, has_escape) = string::end(self.text.as_bytes(), self.at).ok_or(NotJson::Syntax)?;
        Ok((self.take_until(end), has_escape))
    }

    #[inline(always)]
    fn word<const WRITES: bool>(&mut self, word: &str) -> Result<(), NotJson> {
        if !self.text.as_bytes()[self.at..].starts_with(word.as_bytes()) {
            return Err(NotJson::Syntax);
        }
        self.at += word.len();
        self.emit::<WRITES>(word);
        Ok(())
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn take_until(&mut self, end: usize) -> &'a str {
        let start = std::mem::replace(&mut self.at, end);
        self.text.get(start..end).unwrap_or_default()
    }

    #[inline(always)]
    fn emit<const WRITES: bool>(&mut self, token: &str) {
        if WRITES {
            self.out.extend_from_slice(token.as_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compacted(text: &str, wanted: &Wanted) -> Result<String, NotJson> {
        let mut out = Vec::new();
        compact(text, wanted, &mut out).map(|()| String::from_utf8(out).unwrap())
    }

    #[test]
    fn each_value_has_one_spelling() {
        for (text, expected) in [
            ("\u{feff} { \"a\" : [ 1 , { } , [ ] ] }\r\n", r#"{"a":[1,{},[]]}"#),
            (r#"{"\u0061":"Z\u00fcrich \/ \ud83d\ude00 \ud83d \u000A\""}"#, "{\"a\":\"Zürich / 😀 \u{fffd} \\n\\\"\"}"),
            ("[1e0,-4.515E3,120e-1,0e9,9007199254740993.0]", "[1,-4515,12,0,9007199254740993]"),
            (
                "[12.00,1.5e-1,1e400,1e99999999999,18446744073709551617]",
                "[12.00,1.5e-1,1e400,1e99999999999,18446744073709551617]",
            ),
        ] {
            assert_eq!(compacted(text, &Wanted::All).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn what_is_not_wanted_is_still_checked() {
        let mut wanted = Wanted::NO_MEMBERS;
        *wanted.reach(&["a".into(), "b".into()]) = Wanted::All;
        assert_eq!(compacted(r#"{"x":[1],"a":{"c":2,"b":{"d":3}}}"#, &wanted).as_deref(), Ok(r#"{"a":{"b":{"d":3}}}"#));
        assert_eq!(compacted(r#"{"a":1,"x":[1,]}"#, &wanted), Err(NotJson::Syntax));
        assert_eq!(compacted(&format!(r#"{{"x":{}"#, "[".repeat(100_000)), &wanted), Err(NotJson::TooDeep));
    }

    #[test]
    fn it_agrees_with_serde_on_what_is_json() {
        let sample = r#"{"id": -10.5, "tags": ["a\n\u00e9 long enough", true, false, null], "o": {"é": 0}}"#;
        for seed in 0..20_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut characters: Vec<_> = sample.chars().collect();
            for _ in 0..random.usize(1..3) {
                let at = random.usize(..characters.len());
                let other = random.choice("{}[]\",:\\ 01.-+u\t\x01é".chars().collect::<Vec<_>>()).unwrap();
                characters.splice(at..at + random.usize(..2), random.bool().then_some(other));
            }
            let text: String = characters.into_iter().collect();
            let parse = |text: &str| serde_json::from_str::<serde_json::Value>(text).ok();
            assert_eq!(compacted(&text, &Wanted::All).ok().map(|it| parse(&it).unwrap()), parse(&text), "{text}");
        }
    }
}
