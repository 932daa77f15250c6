//! What reaches the terminal. Text from users and brokers must stay text there, and never act as a command to it.

mod outlet;

use std::env;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
pub(crate) use kelpie_words::{self as words, Tone, escape, escape_bytes};

pub(crate) use self::outlet::Outlet;

/// Turns tones into colours, or leaves text alone.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Palette {
    has_colour: bool,
}

impl Palette {
    pub(crate) const PLAIN: Self = Self { has_colour: false };

    /// Has colour if stdout is a terminal that can show it, unless `NO_COLOR` is set to something.
    pub(crate) fn for_stdout() -> Self {
        let is_declined = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { has_colour: io::stdout().is_terminal() && !is_declined && !is_dumb }
    }

    pub(crate) fn has_colour(self) -> bool {
        self.has_colour
    }

    /// Colours text that has been [escaped](escape).
    pub(crate) fn paint(self, tone: Tone, text: &str) -> String {
        let style = match tone {
            Tone::Heading if self.has_colour => Style::new().bold(),
            Tone::Warning if self.has_colour => AnsiColor::Yellow.on_default(),
            Tone::Failure if self.has_colour => AnsiColor::Red.on_default(),
            Tone::Found if self.has_colour => AnsiColor::Red.on_default().bold(),
            Tone::Aside if self.has_colour => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{text}{style:#}")
    }
}

/// The room that there is for output.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Size {
    pub(crate) columns: u16,
    pub(crate) rows: u16,
}

/// The size of the terminal. A pipe gets what `COLUMNS` and `LINES` say, or else 80 by 24.
pub(crate) fn size() -> Size {
    let window = rustix::termios::tcgetwinsize(io::stdout()).ok();
    let choose = |actual: Option<u16>, variable, default| {
        let stated = env::var(variable).ok().and_then(|text| text.parse().ok());
        actual.into_iter().chain(stated).find(|&length| length > 0).unwrap_or(default)
    };
    let columns = choose(window.map(|window| window.ws_col), "COLUMNS", 80);
    Size { columns, rows: choose(window.map(|window| window.ws_row), "LINES", 24) }
}

/// Writes a command's result to stdout. A reader that has gone away changes nothing, least of all the exit status.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    stream(text).or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// Writes a result as indented JSON, in which names stay text.
pub(crate) fn print_json(value: &serde_json::Value) -> anyhow::Result<()> {
    let escaped = |line: &str| if escape(line) == line { line.to_owned() } else { escape_json(line.as_bytes()) };
    print(&format!("{value:#}").lines().map(|line| escaped(line) + "\n").collect::<String>())
}

/// Whether the reader has seen all that it wants, as `head` does.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

/// Writes a part of an output that ends only when its reader goes away.
pub(crate) fn stream(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).context("cannot write the output")
}

/// Writes one line for a person to stderr, escaped.
pub(crate) fn note(line: &str) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{}", escape(line));
}

/// Reads the answer to a question whose default is no.
pub(crate) fn read_yes() -> anyhow::Result<bool> {
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// JSON leaves some characters alone that a terminal obeys. They get JSON's own escapes, so the line means the same.
pub(crate) fn escape_json(line: &[u8]) -> String {
    let spell = |character: char| match character.to_string() {
        plain if escape(&plain) == plain => plain,
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    String::from_utf8_lossy(line).chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_palette_with_colour_paints() {
        assert_eq!(Palette { has_colour: true }.paint(Tone::Failure, "no"), "\x1b[31mno\x1b[0m");
        assert_eq!(Palette { has_colour: true }.paint(Tone::Warning, "no"), "\x1b[33mno\x1b[0m");
        assert_eq!(Palette { has_colour: true }.paint(Tone::Heading, "no"), "\x1b[1mno\x1b[0m");
        assert_eq!(Palette { has_colour: true }.paint(Tone::Plain, "no"), "no");
        assert_eq!(Palette::PLAIN.paint(Tone::Failure, "no"), "no");
    }

    #[test]
    fn json_gets_its_own_escapes() {
        assert_eq!(escape_json("\"\u{9b}ü\u{202e}\"".as_bytes()), r#""\u009bü\u202e""#);
    }
}
