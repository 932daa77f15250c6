//! The way back: where a group stood before each rewind that has not been undone.
//!
//! A group has one JSON file, which holds its saves oldest first and is replaced whole, so a crash leaves the old or
//! the new. The file is named by a hash, because a group's name may be any text of any length.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kelpie_client::{Commit, TopicPartition};
use kelpie_wire::{Offset, Str, Timestamp, Uuid};
use serde_json::{Value, json};

use super::Positions;
use crate::target::is_chosen;
use crate::{GroupKind, Target};

/// One group's history in one cluster.
#[derive(Debug)]
pub struct History {
    directory: PathBuf,
    cluster_id: Str,
    group: Str,
}

/// Where a group stood before one rewind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Saved {
    /// When the rewind was made.
    pub at: Timestamp,
    /// Every partition in its plan.
    pub positions: Positions,
    /// The ids of their topics. One that has none here is known by its cluster and its name alone.
    pub topic_ids: BTreeMap<Str, Uuid>,
    /// What the group was. A file that does not say is of a consumer group.
    pub kind: GroupKind,
    /// At most how many offsets a share group had finished past each position, where any. No undo brings those back.
    pub finished: BTreeMap<TopicPartition, i64>,
}

/// Why a history cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say what each variant means")]
pub enum HistoryError {
    #[error("cannot read the saved offsets in {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot save offsets in {}: {cause}; XDG_STATE_HOME chooses another place", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} does not hold this group's saved offsets; repair it or move it away", .0.display())]
    Damaged(PathBuf),
}

/// The saves, for as long as no other process can change them.
#[derive(Debug)]
pub(super) struct Locked<'a> {
    history: &'a History,
    saves: Vec<Saved>,
    _lock: File,
}

impl History {
    /// Names a history. Nothing is created until there is something to save.
    pub fn new(directory: PathBuf, cluster_id: Str, group: Str) -> Self {
        Self { directory, cluster_id, group }
    }

    /// The file that holds it.
    pub fn path(&self) -> PathBuf {
        let key = self.cluster_id.bytes().chain([0]).chain(self.group.bytes());
        self.directory.join(format!("{:016x}.json", fnv_1a(key)))
    }

    /// The newest save. With targets, it is the newest that has any part in them, and only that part.
    pub fn latest(&self, targets: &[Target]) -> Result<Option<Saved>, HistoryError> {
        Ok(self.load()?.into_iter().rev().find_map(|mut saved| {
            saved.positions.retain(|partition, _| is_chosen(targets, partition));
            saved.finished.retain(|partition, _| is_chosen(targets, partition));
            Some(saved).filter(|saved| !saved.positions.is_empty())
        }))
    }

    pub(super) fn lock(&self) -> Result<Locked<'_>, HistoryError> {
        let lock = || {
            create_durably(&self.directory)?;
            let file = File::create(self.path().with_extension("lock"))?;
            file.lock().map(|()| file)
        };
        let lock = lock().map_err(|cause| HistoryError::Write { path: self.directory.clone(), cause })?;
        Ok(Locked { history: self, saves: self.load()?, _lock: lock })
    }

    fn load(&self) -> Result<Vec<Saved>, HistoryError> {
        match fs::read(self.path()) {
            Ok(bytes) => self.decode(&bytes).ok_or_else(|| HistoryError::Damaged(self.path())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(vec![]),
            Err(cause) => Err(HistoryError::Read { path: self.path(), cause }),
        }
    }

    fn store(&self, saves: &[Saved]) -> Result<(), HistoryError> {
        let path = self.path();
        let draft = self.path().with_extension("draft");
        let replace = || {
            let mut file = File::create(&draft)?;
            file.write_all(format!("{:#}\n", self.encode(saves)).as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(&self.directory)?.sync_all()
        };
        replace().map_err(|cause| HistoryError::Write { path, cause })
    }

    fn encode(&self, saves: &[Saved]) -> Value {
        let position = |(partition, commit): (&TopicPartition, &Option<Commit>)| {
            json!({
                "topic": &*partition.topic,
                "partition": partition.partition,
                "offset": commit.as_ref().map(|commit| commit.offset.0),
                "metadata": commit.as_ref().map(|commit| &*commit.metadata),
            })
        };
        let save = |saved: &Saved| {
            let row = |(partition, commit)| {
                let mut row = position((partition, commit));
                if let Some(&finished) = saved.finished.get(partition) {
                    row["finished"] = finished.into();
                }
                row
            };
            let offsets: Value = saved.positions.iter().map(row).collect();
            let topic_ids: Value = saved.topic_ids.iter().map(|(name, id)| (&**name, id.to_string())).collect();
            json!({ "saved_at": saved.at.0, "type": saved.kind.name(), "topic_ids": topic_ids, "offsets": offsets })
        };
        let saves: Value = saves.iter().map(save).collect();
        json!({ "cluster_id": &*self.cluster_id, "group": &*self.group, "rewinds": saves })
    }

    fn decode(&self, bytes: &[u8]) -> Option<Vec<Saved>> {
        let position = |value: &Value| {
            let topic = value["topic"].as_str()?.into();
            let partition = value["partition"].as_i64()?.try_into().ok()?;
            let commit = match value.get("offset")? {
                Value::Null => None,
                offset => {
                    Some(Commit { offset: Offset(offset.as_i64()?), metadata: value["metadata"].as_str()?.into() })
                }
            };
            Some((TopicPartition { topic, partition }, commit.filter(|commit| commit.offset >= Offset(0))))
        };
        let save = |value: &Value| {
            let positions = value["offsets"].as_array()?.iter().map(position).collect::<Option<_>>()?;
            let topic_id = |(name, id): (&String, &Value)| Some((name.as_str().into(), id.as_str()?.parse().ok()?));
            let topic_ids =
                value["topic_ids"].as_object().into_iter().flatten().map(topic_id).collect::<Option<_>>()?;
            let kind = match value.get("type") {
                Some(name) => [GroupKind::Consumer, GroupKind::Share].into_iter().find(|kind| name == kind.name())?,
                None => GroupKind::Consumer,
            };
            let rows = value["offsets"].as_array()?.iter();
            let finished = rows.filter_map(|row| Some((position(row)?.0, row["finished"].as_i64()?))).collect();
            Some(Saved { at: Timestamp(value["saved_at"].as_i64()?), positions, topic_ids, kind, finished })
        };
        let is_ours = |file: &Value| file["cluster_id"] == *self.cluster_id && file["group"] == *self.group;
        let file = serde_json::from_slice(bytes).ok().filter(is_ours)?;
        file["rewinds"].as_array()?.iter().map(save).collect()
    }
}

impl Locked<'_> {
    /// Adds a save, and returns once it would survive a crash.
    pub(super) fn push(&mut self, saved: Saved) -> Result<(), HistoryError> {
        self.saves.push(saved);
        self.history.store(&self.saves)
    }

    /// Takes positions out of the newest save that holds them all.
    pub(super) fn release(&mut self, positions: &Positions) -> Result<(), HistoryError> {
        let holds = |saved: &&mut Saved| positions.iter().all(|(key, commit)| saved.positions.get(key) == Some(commit));
        if let Some(saved) = self.saves.iter_mut().rev().find(holds) {
            saved.positions.retain(|partition, _| !positions.contains_key(partition));
        }
        self.saves.retain(|saved| !saved.positions.is_empty());
        self.history.store(&self.saves)
    }
}

/// Creates a directory and its ancestors. A new one survives a crash only once its parent is synced.
fn create_durably(directory: &Path) -> io::Result<()> {
    let missing = directory.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(directory)?;
    directory.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// The standard library's hash may change between releases, and these names must not.
fn fnv_1a(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(at: i64, offsets: &[(i32, Option<i64>)]) -> Saved {
        let position = |&(partition, offset): &(i32, Option<i64>)| {
            let commit = offset.map(|offset| Commit { offset: Offset(offset), metadata: "\"é\"\n".into() });
            (TopicPartition { topic: "orders".into(), partition }, commit)
        };
        let topic_ids = [("orders".into(), Uuid::random(&mut fastrand::Rng::with_seed(1)))].into();
        let positions = offsets.iter().map(position).collect();
        Saved { at: Timestamp(at), positions, topic_ids, kind: GroupKind::Consumer, finished: [].into() }
    }

    struct State(PathBuf);

    impl State {
        fn new() -> Self {
            Self(std::env::temp_dir().join(format!("kelpie-state-{:x}", fastrand::u64(..))))
        }
    }

    impl Drop for State {
        fn drop(&mut self) {
            let _ = fs::remove_dir_all(&self.0);
        }
    }

    fn history(state: &State, cluster_id: &str, group: &str) -> History {
        History::new(state.0.join("kelpie/rewinds"), cluster_id.into(), group.into())
    }

    #[test]
    fn saves_come_back_newest_first_and_in_parts() {
        let state = State::new();
        let history = history(&state, "one", "billing");
        let (first, second) = (saved(1, &[(0, Some(9)), (1, None)]), saved(2, &[(0, Some(5))]));
        history.lock().unwrap().push(first.clone()).unwrap();
        history.lock().unwrap().push(second.clone()).unwrap();
        assert_eq!(history.latest(&[]).unwrap().as_ref(), Some(&second));

        let part = history.latest(&["orders:1".parse().unwrap()]).unwrap().unwrap();
        assert_eq!(part, saved(1, &[(1, None)]));
        history.lock().unwrap().release(&part.positions).unwrap();
        history.lock().unwrap().release(&second.positions).unwrap();
        assert_eq!(history.latest(&[]).unwrap(), Some(saved(1, &[(0, Some(9))])));
    }

    #[test]
    fn a_history_belongs_to_one_group_of_one_cluster_whatever_their_names() {
        let state = State::new();
        let name = "../".repeat(500);
        history(&state, "one", &name).lock().unwrap().push(saved(1, &[(0, Some(9))])).unwrap();
        assert_eq!(history(&state, "one", &name).path().parent(), Some(&*state.0.join("kelpie/rewinds")));
        assert_eq!(history(&state, "two", &name).latest(&[]).unwrap(), None);
        assert_eq!(history(&state, "one", "billing").latest(&[]).unwrap(), None);
    }

    #[test]
    fn a_file_without_topic_ids_opens_whole() {
        let state = State::new();
        let history = history(&state, "stored", "billing");
        drop(history.lock().unwrap());
        fs::write(state.0.join("kelpie/rewinds/5bf7c2d79e8b90e5.json"), include_str!("stored/without-topic-ids.json"))
            .unwrap();
        let old = history.latest(&[]).unwrap().unwrap();
        let offsets: Vec<_> = old.positions.values().map(|commit| commit.as_ref().map(|it| it.offset.0)).collect();
        // The second was saved as -2.
        assert_eq!((offsets, old.topic_ids.len()), (vec![Some(4), None, None], 0));
        assert_eq!(old.kind, GroupKind::Consumer);

        let new = saved(2, &[(0, Some(5))]);
        history.lock().unwrap().push(new.clone()).unwrap();
        history.lock().unwrap().release(&new.positions).unwrap();
        assert_eq!(history.latest(&[]).unwrap(), Some(old));
    }

    #[test]
    fn a_share_groups_save_keeps_its_kind_and_what_it_had_finished() {
        let state = State::new();
        let history = history(&state, "one", "workers");
        let finished = [(TopicPartition { topic: "orders".into(), partition: 1 }, 7)].into();
        let shared = Saved { kind: GroupKind::Share, finished, ..saved(1, &[(0, Some(9)), (1, Some(2))]) };
        history.lock().unwrap().push(shared.clone()).unwrap();
        assert_eq!(history.latest(&[]).unwrap(), Some(shared));
    }

    #[test]
    fn a_damaged_file_is_never_overwritten() {
        let state = State::new();
        let history = history(&state, "one", "billing");
        history.lock().unwrap().push(saved(1, &[(0, Some(9))])).unwrap();
        fs::write(history.path(), "[{").unwrap();
        assert!(matches!(history.lock(), Err(HistoryError::Damaged(_))));
    }
}
