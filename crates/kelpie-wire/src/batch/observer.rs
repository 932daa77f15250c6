//! Looking at records during a pass that is made for another purpose.

use crate::Timestamp;

/// Is shown parts of each record while a batch is parsed. If the parsing fails, what it has seen means nothing.
pub trait Observer {
    /// If not, the parser spares itself gathering a key that comes in pieces.
    const LOOKS_AT_CONTENTS: bool = true;

    /// A record's time.
    fn time(&mut self, time: Timestamp);

    /// A key that is not null.
    fn key(&mut self, key: &[u8]);

    /// The name of a header.
    fn header(&mut self, name: &[u8]);

    /// A key or a name was too large to be shown.
    fn overlook(&mut self);
}

/// Nobody is looking.
impl Observer for () {
    const LOOKS_AT_CONTENTS: bool = false;

    fn time(&mut self, _: Timestamp) {}
    fn key(&mut self, _: &[u8]) {}
    fn header(&mut self, _: &[u8]) {}
    fn overlook(&mut self) {}
}
