//! Raft's values as they are stored, in Kafka's flexible encoding, and the frame that checksums them.
//!
//! | Bytes | Field of a frame |
//! |---|---|
//! | 0..4 | length of the body |
//! | 4..8 | CRC-32C of the body |
//! | 8..12 | CRC-32C of the frame's position in its file, as an int64, and of bytes 0..8 |
//! | 12.. | body: an int16 version and a message |
//!
//! The second checksum lets a reader search for frames cheaply, and never take one that a client put inside a
//! record for a real one.

use std::collections::{BTreeMap, BTreeSet};

use kelpie_settings::Address;
use kelpie_wire::batch::Batch;
use kelpie_wire::{
    Bytes, DecodeError, LeaderEpoch, Message, NodeId, Offset, Reader, Str, Timestamp, Uuid, Writer, crc32c,
};
use openraft::EntryPayload;
use openraft::vote::RaftLeaderId;
use openraft::vote::leader_id_std::{CommittedLeaderId, LeaderId};

use super::types::{Entry, LogId, Membership, Proposal, Vote, Voter};

pub(super) const FRAME_HEADER_BYTES: usize = 12;

/// One write to the journal. Its parts take effect in this order.
#[derive(Message, Debug, Clone)]
#[message(versions = 0..=0, flexible = 0)]
pub(super) struct Update {
    pub(super) vote: Option<StoredVote>,
    /// This entry and all before it are gone.
    pub(super) purged: Option<StoredLogId>,
    /// The index of the first of the entries that are cut off the end, or -1.
    #[field(default = -1)]
    pub(super) truncated_from: i64,
    pub(super) entries: Vec<StoredEntry>,
}

/// What a snapshot needs beside its checkpoint.
#[derive(Message, Debug, Clone)]
#[message(versions = 0..=0, flexible = 0)]
pub(super) struct SnapshotManifest {
    pub(super) last_log_id: Option<StoredLogId>,
    pub(super) membership_log_id: Option<StoredLogId>,
    pub(super) membership: StoredMembership,
    pub(super) end_offset: Offset,
    pub(super) last_epoch: LeaderEpoch,
    pub(super) last_time: Timestamp,
}

#[derive(Message, Debug, Clone)]
pub(super) struct StoredVote {
    term: i64,
    candidate: StoredVoter,
    committed: bool,
}

#[derive(Message, Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct StoredLogId {
    term: i64,
    index: i64,
}

/// Has a batch or a membership, or neither if it opens a term.
#[derive(Message, Debug, Clone)]
pub(super) struct StoredEntry {
    log_id: StoredLogId,
    batch: Option<Bytes>,
    membership: Option<StoredMembership>,
}

#[derive(Message, Debug, Clone)]
pub(super) struct StoredMembership {
    /// Two sets while the voters are changing, else one.
    voter_sets: Vec<Vec<StoredVoter>>,
    /// Those, and any that are catching up.
    members: Vec<StoredMember>,
}

#[derive(Message, Debug, Clone)]
pub(super) struct StoredMember {
    voter: StoredVoter,
    /// Empty for a node that was alone and had no listener for controllers.
    host: Str,
    port: u16,
}

#[derive(Message, Debug, Clone, Copy)]
pub(super) struct StoredVoter {
    node_id: NodeId,
    directory_id: Uuid,
}

/// The frame that holds `message` at `position` in a file.
pub(super) fn frame<M: Message>(message: &M, position: usize) -> Vec<u8> {
    let version = *M::VERSIONS.end();
    let mut writer = Writer::default();
    writer.put(&version);
    writer.message(message, version);
    let body = writer.finish().bytes;
    let fields = [(body.len() as u32).to_be_bytes(), crc32c::of(&body).to_be_bytes()].concat();
    [&fields[..], &header_checksum(&fields, position), &body].concat()
}

/// The body of the frame at `position`, if an intact one is there.
pub(super) fn body_at(file: &Bytes, position: usize) -> Option<Bytes> {
    let (header, rest) = file.get(position..)?.split_first_chunk::<FRAME_HEADER_BYTES>()?;
    let [length, checksum, check] = *header.as_chunks().0 else { return None };
    let body = rest.get(..u32::from_be_bytes(length) as usize).filter(|body| !body.is_empty())?;
    (check == header_checksum(&header[..8], position) && checksum == crc32c::of(body).to_be_bytes())
        .then(|| file.slice_ref(body))
}

/// The one bit of the file that keeps the frame at `position` from being intact, if that is all that is wrong with it.
pub(super) fn flipped_bit_at(file: &[u8], position: usize) -> Option<usize> {
    let (&header, rest) = file.get(position..)?.split_first_chunk::<FRAME_HEADER_BYTES>()?;
    let parse = |header: [u8; FRAME_HEADER_BYTES]| {
        let [length, checksum, check] = *header.as_chunks().0 else { return None };
        let body = rest.get(..u32::from_be_bytes(length) as usize).filter(|body| !body.is_empty())?;
        (check == header_checksum(&header[..8], position)).then_some((body, u32::from_be_bytes(checksum)))
    };
    let mends_header = |bit: &usize| {
        let mut header = header;
        header[bit / 8] ^= 1 << (bit % 8);
        parse(header).is_some_and(|(body, checksum)| crc32c::of(body) == checksum)
    };
    let bit = match parse(header) {
        Some((body, checksum)) => FRAME_HEADER_BYTES * 8 + crc32c::flipped_bit(body, checksum)?,
        None => (0..FRAME_HEADER_BYTES * 8).find(mends_header)?,
    };
    Some(position * 8 + bit)
}

pub(super) fn decode<M: Message>(body: &Bytes) -> Result<M, DecodeError> {
    let mut reader = Reader::new(body);
    let version = reader.get()?;
    reader.message(version)
}

fn header_checksum(fields: &[u8], position: usize) -> [u8; 4] {
    crc32c::extend(crc32c::of(&(position as u64).to_be_bytes()), fields).to_be_bytes()
}

impl From<Voter> for StoredVoter {
    fn from(Voter { node_id, directory_id }: Voter) -> Self {
        Self { node_id, directory_id }
    }
}

impl From<StoredVoter> for Voter {
    fn from(StoredVoter { node_id, directory_id }: StoredVoter) -> Self {
        Self { node_id, directory_id }
    }
}

impl From<(Voter, Address)> for StoredMember {
    fn from((voter, Address { host, port }): (Voter, Address)) -> Self {
        Self { voter: voter.into(), host: host.into(), port }
    }
}

impl From<StoredMember> for (Voter, Address) {
    fn from(StoredMember { voter, host, port }: StoredMember) -> Self {
        (voter.into(), Address { host: host.to_string(), port })
    }
}

impl From<Vote> for StoredVote {
    fn from(Vote { leader_id, committed }: Vote) -> Self {
        Self { term: leader_id.term.cast_signed(), candidate: leader_id.voted_for.into(), committed }
    }
}

impl From<StoredVote> for Vote {
    fn from(StoredVote { term, candidate, committed }: StoredVote) -> Self {
        Self { leader_id: LeaderId::new(term.cast_unsigned(), candidate.into()), committed }
    }
}

impl From<LogId> for StoredLogId {
    fn from(id: LogId) -> Self {
        Self { term: id.leader_id.term.cast_signed(), index: id.index.cast_signed() }
    }
}

impl From<StoredLogId> for LogId {
    fn from(StoredLogId { term, index }: StoredLogId) -> Self {
        Self::new(CommittedLeaderId::new(term.cast_unsigned()), index.cast_unsigned())
    }
}

impl From<&Membership> for StoredMembership {
    fn from(membership: &Membership) -> Self {
        let store = |voters: &BTreeSet<Voter>| voters.iter().copied().map(Into::into).collect();
        Self {
            voter_sets: membership.get_joint_config().iter().map(store).collect(),
            members: membership.nodes().map(|(&voter, address)| (voter, address.clone()).into()).collect(),
        }
    }
}

impl TryFrom<StoredMembership> for Membership {
    type Error = DecodeError;

    fn try_from(StoredMembership { voter_sets, members }: StoredMembership) -> Result<Self, DecodeError> {
        if voter_sets.is_empty() {
            return Ok(Self::default());
        }
        let load = |voters: Vec<StoredVoter>| voters.into_iter().map(Into::into).collect();
        let members: BTreeMap<Voter, Address> = members.into_iter().map(Into::into).collect();
        Self::new(voter_sets.into_iter().map(load).collect(), members).map_err(|_| DecodeError::Truncated)
    }
}

impl From<&Entry> for StoredEntry {
    fn from(entry: &Entry) -> Self {
        let (batch, membership) = match &entry.payload {
            EntryPayload::Blank => (None, None),
            EntryPayload::Normal(Proposal(batch)) => (Some(batch.to_vec().into()), None),
            EntryPayload::Membership(membership) => (None, Some(membership.into())),
        };
        Self { log_id: entry.log_id.into(), batch, membership }
    }
}

impl TryFrom<StoredEntry> for Entry {
    type Error = DecodeError;

    fn try_from(stored: StoredEntry) -> Result<Self, DecodeError> {
        let payload = match (stored.batch, stored.membership) {
            (Some(mut bytes), _) => {
                EntryPayload::Normal(Proposal(Batch::split_from(&mut bytes).map_err(|_| DecodeError::Truncated)?))
            }
            (None, Some(membership)) => EntryPayload::Membership(membership.try_into()?),
            (None, None) => EntryPayload::Blank,
        };
        Ok(Self { log_id: stored.log_id.into(), payload })
    }
}
