//! Making a segment, which must work on a full disk: deleting all of a log's records begins with a new one.

use std::path::Path;
use std::sync::Arc;

use kelpie_host::fs::File;
use kelpie_wire::Offset;

use super::DataDir;
use crate::error::Doing;
use crate::file_names::{OFFSET_INDEX, TIME_INDEX};
use crate::segment::{Segment, Summary};
use crate::{Caches, StorageError};

impl DataDir {
    /// Makes an empty segment's files.
    pub(crate) fn create_segment(
        &self,
        folder: &Path,
        base: Offset,
        caches: &Arc<Caches>,
    ) -> Result<Arc<Segment>, StorageError> {
        let segment = Segment::new(folder, base, &Summary::empty(base), caches);
        // The log comes last, so that a failure leaves no segment behind.
        for path in [OFFSET_INDEX, TIME_INDEX].map(|kind| segment.path_of(kind)) {
            self.using_reserve(|| File::create(&path)).doing("create", &path)?;
        }
        let file = self.using_reserve(|| File::create_new(segment.path())).doing("create", segment.path())?;
        segment.keep_open(file);
        Ok(segment)
    }
}
