//! The first bytes of a key or a value, as `hexdump -C` shows them.

use std::fmt;

const MAX_BYTES: usize = 2048;
const LINE_BYTES: usize = 16;

#[derive(Debug)]
pub(super) struct Dump {
    start: Vec<u8>,
    pub(super) total: u64,
}

impl Dump {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self { start: bytes[..bytes.len().min(MAX_BYTES)].to_vec(), total: bytes.len() as u64 }
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, line) in self.start.chunks(LINE_BYTES).enumerate() {
            let hex: String = line.iter().map(|byte| format!("{byte:02x} ")).collect();
            let shown = |&byte: &u8| if byte.is_ascii_graphic() || byte == b' ' { char::from(byte) } else { '.' };
            writeln!(formatter, "{:04x}  {hex:48} {}", index * LINE_BYTES, line.iter().map(shown).collect::<String>())?;
        }
        match self.total - self.start.len() as u64 {
            0 => Ok(()),
            more => writeln!(formatter, "and {more} more bytes"),
        }
    }
}
