//! A match on its way to a list, which decodes it only if it is still among the newest when a batch is sent.
//!
//! In a log that is read forwards, nearly every match is the newest so far, and only for a moment.

use kelpie_ops::Render;
use kelpie_ops::replay::SortKey;
use kelpie_records::{Entry, Session, Trouble};
use kelpie_wire::Bytes;
use kelpie_wire::batch::Record;
use kelpie_worker::Preview;

/// A larger record is made a preview at once, so that a list never holds much.
const MAX_RECORD_BYTES: usize = 16 << 10;

/// A rendering's first byte. After this one come the key, the value and the headers, each part with its length.
const RECORD: u8 = 0;
/// After this one comes JSON.
const PREVIEW: u8 = 1;
const ABSENT: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Undecoded;

impl Render for Undecoded {
    fn render(&self, session: &mut Session<'_>, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<(), Trouble> {
        let Record { key, value, headers, .. } = entry.record;
        let headers = headers.iter().flat_map(|(name, value)| [Some(&name[..]), value.as_deref()]);
        let parts = [key.as_deref(), value.as_deref()].into_iter().chain(headers);
        if parts.clone().map(|part| size_of::<u32>() + part.map_or(0, <[u8]>::len)).sum::<usize>() > MAX_RECORD_BYTES {
            out.push(PREVIEW);
            serde_json::to_writer(out, &Preview::of(session, entry)).expect("a Vec takes any preview");
            return Ok(());
        }
        out.push(RECORD);
        for part in parts {
            out.extend(part.map_or(ABSENT, |part| part.len() as u32).to_le_bytes());
            out.extend_from_slice(part.unwrap_or_default());
        }
        Ok(())
    }
}

/// Decodes what [`Undecoded`] made of the record at this place.
pub(super) fn preview(session: &mut Session<'_>, topic: &str, place: SortKey, mut rendering: Bytes) -> Preview {
    if rendering.split_to(1)[0] == PREVIEW {
        return serde_json::from_slice(&rendering).expect("it was written above");
    }
    let mut next_part = || {
        let length = u32::from_le_bytes(*rendering.first_chunk()?);
        let _ = rendering.split_to(size_of::<u32>());
        Some((length != ABSENT).then(|| rendering.split_to(length as usize)))
    };
    let (key, value) = (next_part().flatten(), next_part().flatten());
    let headers = std::iter::from_fn(|| Some((next_part()??, next_part()?))).collect();
    let record = Record { offset: place.offset, timestamp: place.timestamp, key, value, headers };
    Preview::of(session, Entry { topic, partition: place.partition, record: &record })
}

#[cfg(test)]
mod tests {
    use kelpie_records::Decoder;
    use kelpie_wire::{Offset, Timestamp};

    use super::*;

    #[test]
    fn a_preview_is_the_same_whenever_it_is_made() {
        let (decoder, offset, timestamp) = (Decoder::default(), Offset(7), Timestamp(9));
        for value in [None, Some(String::new()), Some("[1]".into()), Some("x".repeat(1 << 20))] {
            let headers = vec![("".into(), None), ("cause".into(), Some("timeout".into()))];
            let record = Record { offset, timestamp, key: None, value: value.map(Into::into), headers };
            let (entry, mut rendering) = (Entry { topic: "t", partition: 3, record: &record }, Vec::new());
            Undecoded.render(&mut decoder.session(), entry, &mut rendering).unwrap();
            assert!(rendering.len() < MAX_RECORD_BYTES);
            let place = SortKey { timestamp, partition: 3, offset };
            let late = preview(&mut decoder.session(), "t", place, rendering.into());
            assert_eq!(late, Preview::of(&mut decoder.session(), entry));
        }
    }
}
