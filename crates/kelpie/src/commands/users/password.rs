//! Reading a new password. It never comes from the arguments, which other users and the shell's history can see.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use kelpie_client::read_small_file;
use kelpie_secret::Secret;
use rustix::termios::{self, LocalModes, OptionalActions};

use crate::exit::UsageError;

const MAX_BYTES: usize = 4096;

/// Reads the file, or else asks twice on a terminal, or else reads stdin.
pub(super) fn read(file: Option<&Path>) -> anyhow::Result<Secret> {
    let bytes = match file {
        // The path is not repeated, in case a password was given in its place.
        Some(file) => read_small_file(file).context("cannot read the file that --password-file names")?,
        None if io::stdin().is_terminal() => ask_twice()?.into_bytes(),
        None => {
            let mut bytes = Vec::new();
            io::stdin().take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).context("cannot read the password")?;
            bytes
        }
    };
    Ok(parse(&bytes).map_err(|flaw| UsageError(format!("nothing was changed, because the password {flaw}")))?)
}

fn parse(bytes: &[u8]) -> Result<Secret, &'static str> {
    if bytes.len() > MAX_BYTES {
        return Err("is over 4 KiB");
    }
    let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8")?;
    let line = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text);
    match line {
        "" => Err("is empty; give it on stdin, or with --password-file"),
        _ if line.contains(['\r', '\n']) => Err("has more than one line"),
        _ => Ok(line.into()),
    }
}

fn ask_twice() -> anyhow::Result<String> {
    let usual = termios::tcgetattr(io::stdin()).context("cannot hide the password")?;
    let mut silent = usual.clone();
    silent.local_modes.remove(LocalModes::ECHO);
    silent.local_modes.insert(LocalModes::ECHONL);
    termios::tcsetattr(io::stdin(), OptionalActions::Flush, &silent).context("cannot hide the password")?;
    let answers = ask("New password: ").and_then(|first| Ok((first, ask("Again: ")?)));
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &usual).context("cannot restore the terminal")?;
    let (first, second) = answers.context("cannot read the password")?;
    ensure!(first == second, "nothing was changed, because the two passwords differ");
    Ok(first)
}

fn ask(prompt: &str) -> io::Result<String> {
    io::stderr().write_all(prompt.as_bytes())?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map(|_| answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_one_line_and_keeps_its_spaces() {
        for text in [" a b ", " a b \n", " a b \r\n"] {
            assert_eq!(parse(text.as_bytes()), Ok(" a b ".into()));
        }
        for bytes in [&b""[..], b"\n", b"a\nb", b"a\n\n", b"\xff", &[b'a'; MAX_BYTES + 1]] {
            assert!(parse(bytes).is_err(), "{bytes:?}");
        }
    }
}
