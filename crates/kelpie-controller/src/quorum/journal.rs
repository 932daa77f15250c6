//! The file that holds Raft's vote and log: a run of [frames](super::stored), each an [`Update`], and then zeros.
//!
//! The zeros are room that the disk has already granted, so an append cannot find it full, and syncing one rarely has
//! to touch the file system's own journal.
//!
//! The first frame is in place before the file gets its name, and each later one is synced before the next is begun.
//! So a crash can tear only the last. A bad frame with a good one after it is damage, and is never cut off.
//! A last frame that is whole but for one bit may be a vote or a commit that others count on, so that bit is put right.

use kelpie_host::fs::{self, File};
use kelpie_wire::Bytes;

use super::files::{Layout, read_if_present, sync_entry};
use super::stored::{self, FRAME_HEADER_BYTES, Update};
use crate::ControllerError;

/// Room that proposals leave alone. It is for their framing, and for the votes and the entry of each new term, which
/// cannot be refused.
const SLACK_BYTES: usize = 16 << 10;

/// The file grows by this much more than is needed, so that most appends do not grow it.
const GROWTH_BYTES: usize = 48 << 10;

#[derive(Debug)]
pub(super) struct Journal {
    layout: Layout,
    file: File,
    /// Where the next frame goes.
    end: usize,
    /// Where the zeros stop.
    size: usize,
}

impl Journal {
    /// Opens or creates the journal, and gives the body of each frame in it.
    pub(super) fn open(layout: &Layout) -> Result<(Self, Vec<Bytes>), ControllerError> {
        let path = layout.journal();
        let Some(contents) = read_if_present(&path)? else { return Ok((Self::create(layout)?, Vec::new())) };
        let (mut bodies, mut end) = (Vec::new(), 0);
        while let Some(body) = stored::body_at(&contents, end) {
            end += FRAME_HEADER_BYTES + body.len();
            bodies.push(body);
        }

        let written = contents.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        if end == 0 || (end..written).any(|position| stored::body_at(&contents, position).is_some()) {
            return Err(ControllerError::Damaged { path, position: end });
        }
        let file = File::options().write(true).open(&path).map_err(ControllerError::io(&path))?;
        let mut journal = Self { layout: layout.clone(), file, end, size: contents.len() };
        if let Some(bit) = stored::flipped_bit_at(&contents, end) {
            tracing::warn!(path = %path.display(), byte = bit / 8, "mended a flipped bit");
            journal.write_at(&[contents[bit / 8] ^ 1 << (bit % 8)], bit / 8)?;
            journal.file.sync_data().map_err(ControllerError::io(&path))?;
            (journal, bodies) = Self::open(layout)?;
        } else if written > end {
            tracing::warn!(path = %path.display(), bytes = written - end, "dropped an unfinished write");
            journal.write_at(&vec![0; written - end], end)?;
        }
        // The last process may have died before a sync, and Raft takes all that it finds for durable. The folder has the
        // snapshot's manifest too.
        journal.sync()?;
        sync_entry(&path)?;
        Ok((journal, bodies))
    }

    /// Makes sure that an entry with a batch of this size can be appended.
    pub(super) fn make_room(&mut self, batch_bytes: usize) -> Result<(), ControllerError> {
        let needed = self.end + batch_bytes + SLACK_BYTES;
        if needed <= self.size {
            return Ok(());
        }
        let grown = self.write_at(&vec![0; needed + GROWTH_BYTES - self.size], self.size);
        // A full disk may have taken some of the zeros, and those may be enough.
        self.size = self.file.metadata().map_err(ControllerError::io(&self.layout.journal()))?.len() as usize;
        if needed <= self.size { Ok(()) } else { grown }
    }

    /// Returns once the update is synced. After an error the journal must not be used again.
    pub(super) fn append(&mut self, update: &Update) -> Result<(), ControllerError> {
        let frame = stored::frame(update, self.end);
        self.write_at(&frame, self.end)?;
        self.sync()?;
        self.end += frame.len();
        self.size = self.size.max(self.end);
        Ok(())
    }

    /// Replaces the file with one that has only `whole`, and as much room, which may be promised to a proposal.
    /// Gives `false`, with nothing changed, if the new file cannot be written.
    pub(super) fn rewrite(&mut self, whole: &Update) -> Result<bool, ControllerError> {
        let (contents, end) = fresh_contents(whole, self.size - self.end);
        match self.layout.draft("journal", &contents) {
            Ok(draft) => {
                self.file = draft.rename(&self.layout.journal())?;
                (self.end, self.size) = (end, contents.len());
                Ok(true)
            }
            Err(error) => {
                tracing::warn!(%error, "the Raft journal will be shortened later");
                Ok(false)
            }
        }
    }

    fn create(layout: &Layout) -> Result<Self, ControllerError> {
        let (raft, path) = (layout.raft(), layout.journal());
        // The journal comes before every other file. To start afresh beside one would forget all topics.
        if layout.kafka_files().is_ok_and(|files| !files.is_empty()) {
            return Err(ControllerError::Missing { path });
        }
        fs::create_dir_all(&raft).map_err(ControllerError::io(&raft))?;
        Self::begin(layout, &Update::default())
    }

    /// Makes the file, in a folder that is there already.
    pub(super) fn begin(layout: &Layout, first: &Update) -> Result<Self, ControllerError> {
        let (contents, end) = fresh_contents(first, SLACK_BYTES + GROWTH_BYTES);
        sync_entry(&layout.raft())?;
        sync_entry(&layout.root())?;
        let file = layout.draft("journal", &contents)?.rename(&layout.journal())?;
        Ok(Self { layout: layout.clone(), file, end, size: contents.len() })
    }

    fn sync(&self) -> Result<(), ControllerError> {
        let path = self.layout.journal();
        self.file.sync_data().map_err(ControllerError::io(&path))
    }

    fn write_at(&self, bytes: &[u8], position: usize) -> Result<(), ControllerError> {
        let written = self.layout.directory.using_reserve(|| self.file.write_all_at(bytes, position as u64));
        written.map_err(ControllerError::io(&self.layout.journal()))
    }
}

/// A file of one frame and then `room` zeros, and where that frame ends.
fn fresh_contents(first: &Update, room: usize) -> (Vec<u8>, usize) {
    let mut contents = stored::frame(first, 0);
    let end = contents.len();
    contents.resize(end + room, 0);
    (contents, end)
}
