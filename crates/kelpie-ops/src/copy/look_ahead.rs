//! Reading a copy's source before anything is written.
//!
//! A batch's header gives only its latest time, and the oldest record may be anywhere. So where the destination has a
//! limit that the source's records may break, all that is to be copied is read twice.

use std::ops::{ControlFlow, Range};

use kelpie_client::{Client, TopicPartition};
use kelpie_records::Entry;
use kelpie_wire::batch::{Batch, BatchError, HEADER_BYTES, Moment};
use kelpie_wire::{Offset, Str};
use parking_lot::Mutex;

use super::{Admission, Evidence, Foreign, Overflow, Partitioning, Router, SchemaCheck, Undecided, Unwelcome, Volume};
use crate::cutoff::{Cutoff, Outlook};
use crate::produce::{Limits, Packing, Producer, TooLarge};
use crate::replay::{self, PartitionReader, Plan};
use crate::scan::{self, Scan, View, Visitor};
use crate::survey::{Each, Survey};
use crate::{Error, Lateness, Selection, topics};

/// The keys that show a source's hash are those at each end of some of its partitions.
const SAMPLED_PARTITIONS: usize = 64;
const SAMPLED_OFFSETS: i64 = 500;
const SAMPLE_BYTES: u64 = 32 << 20;

/// Why a copy should not begin.
#[derive(Debug)]
pub enum Refusal {
    /// The source could not be read.
    Source(replay::Error),
    /// The destination would lose or refuse the record at this offset.
    Record(TopicPartition, Offset, Unwelcome),
    /// The record at this offset is too large for the destination.
    Size(TopicPartition, Offset, TooLarge),
    /// The record at this offset would mean something else in the destination.
    Schema(TopicPartition, Offset, Foreign),
    /// Nothing says where the keys belong.
    Keys(Undecided),
}

/// A copy that has yet to begin.
#[derive(Debug)]
pub struct LookAhead<'a> {
    /// A client of the source's cluster.
    pub client: &'a Client,
    /// The source.
    pub topic: &'a Str,
    /// What is to be copied.
    pub plan: &'a Plan,
    /// Which of those records are.
    pub selection: &'a Selection,
    /// The destination's registry, if it has one of its own.
    pub schemas: Option<&'a SchemaCheck>,
    /// How late the source's records can be.
    pub lateness: Option<Lateness>,
    /// What the destination takes and keeps.
    pub admission: Admission,
    /// The destination.
    pub producer: &'a Producer,
    /// Whether the copy keeps its place. It may then stop at a record that is too large, and go on once that fits.
    pub is_resumable: bool,
    /// How the user wants records to be placed, if that was said.
    pub partitioning: Option<Partitioning>,
}

/// What the reading of all partitions has found.
#[derive(Debug)]
struct Findings {
    /// Whether every record has to be seen, unless one is refused.
    needs_all: bool,
    /// Whether keys have to be seen, until they show a hash.
    needs_keys: bool,
    evidence: Evidence,
    volume: Volume,
    refusal: Option<Refusal>,
}

impl LookAhead<'_> {
    /// Decides where records go, and says whether they exceed `retention.bytes` at the size that they have now.
    ///
    /// Before a long read, it tells `announce` how many offsets that covers.
    pub async fn run(&self, announce: impl FnOnce(u64)) -> Result<(Router, Option<Overflow>), Refusal> {
        let partitions = self.client.partitions(&[self.topic.clone()].into()).await;
        let partitions = partitions.map_err(|error| Refusal::Source(Error::from(error).into()))?;
        let source_count = partitions.len();
        let count = self.producer.partitions();
        let mut survey = Survey::new(self.client, partitions);
        let extents = survey.extents().await;

        let may_hash = self.partitioning.is_none() && count > 1 && source_count > 1;
        let must_hash = may_hash && source_count != count;
        let mut evidence = Evidence::new(Some(source_count), count);
        // A source that is followed may gain partitions.
        if must_hash || may_hash && self.plan.follow {
            evidence = sample(self.client, &extents, evidence).await;
        }
        let needs_all = self.needs_all().await;
        let needs_keys = must_hash && evidence.shown().is_none();
        let findings = Findings { needs_all, needs_keys, evidence, volume: Volume::new(count), refusal: None };
        let findings = Mutex::new(findings);

        let starts = if needs_all || needs_keys { None } else { Some(self.first_too_new(&mut survey).await) };
        let scan = |reader: &PartitionReader| {
            let extent = extents.get(&reader.partition)?;
            let start = starts.as_ref().map_or(Some(&extent.start), |starts| starts.get(&reader.partition))?;
            let offsets = reader.position.max(*start)..reader.end.map_or(extent.end, |end| end.min(extent.end));
            let cutoff = Cutoff::new(self.plan.times.end, self.lateness, None);
            let inspector = Inspector { copy: self, partition: reader.partition.clone(), cutoff, findings: &findings };
            Some(Scan::new(reader.partition.clone(), offsets, inspector))
        };
        let scans: Vec<_> = self.plan.readers.iter().filter_map(scan).collect();
        announce(scans.iter().map(|scan| (scan.unread.end.0 - scan.unread.start.0).max(0) as u64).sum());
        survey.scan(scans, View::Consumable).await;
        let mut outcomes = survey.finish(|_| ());
        for reader in self.plan.readers.iter().filter(|reader| !reader.is_finished()) {
            if let Some(Err(error)) = outcomes.remove(&reader.partition) {
                return Err(Refusal::Source(replay::Error::Partition(reader.partition.clone(), error)));
            }
        }

        let Findings { evidence, volume, refusal, .. } = findings.into_inner();
        let router = match (refusal, self.partitioning) {
            (Some(refusal), _) => return Err(refusal),
            (None, Some(partitioning)) => Router::fixed(count, partitioning),
            (None, None) => Router::for_copy(count, source_count, evidence).map_err(Refusal::Keys)?,
        };
        let overflow = volume.judge(&self.admission.limits, router.keeps_partitions()).err();
        Ok((router, overflow))
    }

    async fn needs_all(&self) -> bool {
        let limits = self.admission.limits;
        let source = topics::configs(self.client, self.topic).await.map_or(Limits::ASSUMED, |it| Limits::of(&it));
        // The source has refused whatever breaks its own limits.
        let is_tighter =
            limits.max_batch_bytes < source.max_batch_bytes || limits.codec.is_some() && limits.codec != source.codec;
        self.admission.earliest().is_some_and(|earliest| self.plan.times.start < earliest)
            || limits.retention_bytes.is_some()
            || self.schemas.is_some()
            || limits.is_compacted && !source.is_compacted
            || is_tighter && !self.is_resumable
    }

    /// Unlike an old record, one that is too far ahead can be looked up.
    async fn first_too_new(&self, survey: &mut Survey<'_>) -> Each<Offset> {
        let Some(latest) = self.admission.latest().filter(|&latest| latest < self.plan.times.end) else {
            return Each::new();
        };
        let found = survey.look_up_time(latest).await.into_iter();
        found.filter_map(|(partition, found)| Some((partition, found?.offset))).collect()
    }
}

/// Looks at the records that one partition is to give.
struct Inspector<'a> {
    copy: &'a LookAhead<'a>,
    partition: TopicPartition,
    cutoff: Cutoff,
    findings: &'a Mutex<Findings>,
}

impl Visitor for Inspector<'_> {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        let findings = &mut *self.findings.lock();
        let header = &batch.header;
        let times = &self.copy.plan.times;
        let admission = self.copy.admission;
        if findings.refusal.is_none() && scan::may_hold(header, times) {
            let is_wanted = |Moment { offset, timestamp }| offsets.contains(&offset) && times.contains(&timestamp);
            let mut records = batch.unpack()?;
            let mut wanted = 0;
            let packing = Packing { codec: header.attributes.codec()?, may_change_codec: true };
            let Selection { decoder, filter } = self.copy.selection;
            let mut session = decoder.session();
            while let Some(record) = records.next_where(is_wanted)? {
                let entry =
                    Entry { topic: &self.partition.topic, partition: self.partition.partition, record: &record };
                // The copy itself reports a record that the filter has trouble with.
                if filter.test(&mut session, entry) != Ok(true) {
                    continue;
                }
                wanted += 1;
                if let Err(why) = admission.judge(record.timestamp, record.key.is_some(), admission.started) {
                    findings.refusal = Some(Refusal::Record(self.partition.clone(), record.offset, why));
                    break;
                } else if !self.copy.is_resumable
                    && let Err(why) = self.copy.producer.check_size(&record, packing)
                {
                    findings.refusal = Some(Refusal::Size(self.partition.clone(), record.offset, why));
                    break;
                } else if let Some(Err(why)) = self.copy.schemas.map(|schemas| schemas.judge(&record)) {
                    findings.refusal = Some(Refusal::Schema(self.partition.clone(), record.offset, why));
                    break;
                } else if let Some(key) = record.key.filter(|_| findings.needs_keys) {
                    findings.evidence.observe(&key, self.partition.partition);
                }
            }
            let bytes = (header.size - HEADER_BYTES) as u64 * wanted / header.record_count.max(1) as u64;
            findings.volume.add(self.partition.partition, bytes);
        }
        let has_keys_enough = findings.needs_keys && findings.evidence.is_settled();
        let is_done = findings.refusal.is_some() || has_keys_enough && !findings.needs_all;
        let is_past = self.cutoff.observe(header) == Outlook::Past;
        Ok(if is_done || is_past { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

/// Learns from keys whether or not they are to be copied, so that a short range or a resumed copy gets the same answer.
async fn sample(client: &Client, extents: &Each<Range<Offset>>, evidence: Evidence) -> Evidence {
    let evidence = Mutex::new(evidence);
    let mut scans = Vec::new();
    for (partition, extent) in extents.iter().filter(|(_, extent)| !extent.is_empty()).take(SAMPLED_PARTITIONS) {
        let oldest = extent.start..extent.end.min(extent.start + SAMPLED_OFFSETS);
        let newest = oldest.end.max(extent.end + -SAMPLED_OFFSETS)..extent.end;
        let scan = |offsets| Scan::new(partition.clone(), offsets, Sampler(partition.partition, &evidence));
        scans.extend([oldest, newest].map(scan));
    }
    // A partition that fails only makes the sample smaller. If it is to be copied, that fails by name.
    scan::run_within(client, &mut scans, View::Consumable, SAMPLE_BYTES).await;
    evidence.into_inner()
}

struct Sampler<'a>(i32, &'a Mutex<Evidence>);

impl Visitor for Sampler<'_> {
    fn visit(&mut self, batch: &Batch, offsets: &Range<Offset>) -> Result<ControlFlow<()>, BatchError> {
        let Self(partition, evidence) = self;
        let mut records = batch.unpack()?;
        while let Some(record) = records.next_where(|moment| offsets.contains(&moment.offset))? {
            evidence.lock().learn(&record.key.unwrap_or_default(), *partition);
        }
        Ok(ControlFlow::Continue(()))
    }
}
