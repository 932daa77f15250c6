//! What a rewind, a skip or an undo would do. Making a plan changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::{Client, Group, Metadata, TopicPartition};
use kelpie_wire::{ErrorCode, Str};

use super::destinations::{self, Origin};
use super::request::Scope;
use super::{
    Budget, Destination, Effect, Error, Move, Obstacle, Positions, Request, Saved, Uncounted, counting, describe,
};
use crate::standing::{self, Standing};
use crate::survey::Each;
use crate::{Application, GroupKind, TopicIdentity, When, lag, target};

/// Consumers that have been stopped are often started again at once, and the move must come between.
const HURRIED: Duration = Duration::from_secs(1);

/// A move or a failure for each partition.
#[derive(Debug)]
pub struct Plan {
    /// What was asked for.
    pub request: Request,
    /// What runs the group, unless there is no such group yet.
    pub application: Option<Application>,
    /// Every partition in question, even those that stay where they are.
    pub moves: BTreeMap<TopicPartition, Result<Move, Obstacle>>,
    /// The internal topics of Kafka Streams, which are left out unless they are named.
    pub internal: BTreeSet<Str>,
    /// The saved positions that an undo leaves out, because their topics have been deleted.
    pub vanished: Positions,
    /// Those that it leaves out because their topics have been deleted and made again.
    pub replaced: Positions,
    /// The topics that the offsets are in.
    pub(super) topics: BTreeMap<Str, TopicIdentity>,
    /// Where the group stood.
    pub(super) standing: Standing,
}

impl Plan {
    /// Plans a move. Partitions without a commit are included, since a consumer might otherwise start them at their end.
    pub fn make(client: &Client, request: Request) -> BoxFuture<'_, Result<Self, Error>> {
        Box::pin(async move { Self::knowing(client, request, BTreeSet::new()).await })
    }

    /// Plans the same move again, from where the consumers have left the group.
    ///
    /// A skip is of particular records, so it is refused if those are no longer the next.
    pub fn renew<'a>(&'a self, client: &'a Client) -> BoxFuture<'a, Result<Self, Error>> {
        Box::pin(async move {
            self.ensure_same_topics(client).await?;
            let mut request = self.request.clone();
            if let Destination::Skip(_) = request.destination {
                self.ensure_current(client).await?;
            }
            if request.budget != Budget::UNLIMITED {
                request.budget.time = request.budget.time.min(HURRIED);
            }
            // A topic in which the members never committed is forgotten when they leave.
            Self::knowing(client, request, self.topics.keys().cloned().collect()).await
        })
    }

    /// What the group is, or will be if the plan makes it.
    pub fn kind(&self) -> GroupKind {
        self.standing.kind
    }

    /// At most how many offsets a share group has finished past where it stands, in each partition that has any.
    pub fn finished(&self) -> BTreeMap<TopicPartition, i64> {
        let finished = self.moves.iter().filter_map(|(partition, step)| {
            let step = step.as_ref().ok()?;
            let room = step.extent.end - step.offsets().0?;
            Some((partition.clone(), self.standing.settled(partition).1.at_most.min(room)))
        });
        finished.filter(|&(_, finished)| finished > 0).collect()
    }

    /// What an undo cannot bring back: at most how many offsets a share group had finished past each saved position.
    pub fn unrestored(&self) -> BTreeMap<TopicPartition, i64> {
        let Destination::Saved(saved) = &self.request.destination else { return BTreeMap::new() };
        let finished = self.finished();
        let is_lost = |partition: &TopicPartition, then: &i64| match self.moves.get(partition) {
            Some(Ok(step)) => step.effect() != Effect::Stays || finished.get(partition) != Some(then),
            _ => false,
        };
        saved.finished.iter().filter(|(it, then)| is_lost(it, then)).map(|(it, &then)| (it.clone(), then)).collect()
    }

    /// Whether it leads back to saved positions.
    pub fn is_undo(&self) -> bool {
        matches!(self.request.destination, Destination::Saved(_))
    }

    /// Whether any partition would move.
    pub fn changes_anything(&self) -> bool {
        self.moves.values().flatten().any(|step| step.effect() != Effect::Stays)
    }

    /// The positions before and after. Half a rewind is worse than none, so one partition's failure fails them all.
    pub fn ends(&self) -> Result<(Positions, Positions), Error> {
        let ends = self.moves.iter().map(|(partition, step)| match step {
            Ok(Move { from, to, .. }) => Ok(((partition.clone(), from.clone()), (partition.clone(), to.clone()))),
            Err(error) => Err(Error::Incomplete { partition: partition.clone(), cause: error.to_string() }),
        });
        ends.collect()
    }

    /// `read` has topics that the group is known to read, whatever it shows now.
    async fn knowing(client: &Client, request: Request, mut read: BTreeSet<Str>) -> Result<Self, Error> {
        let group = describe(client, &request.group).await?;
        let kind = kind_of(&request, group.as_ref())?;
        let standing = standing::read_one(client, &request.group, kind).await?;
        let application =
            group.as_ref().map(|group| Application::behind(&request.group, group, &standing)).transpose()?;
        let assigned = group.iter().flat_map(|group| &group.members).flat_map(|member| &member.assignment);
        read.extend(standing.partitions().chain(assigned).map(|partition| partition.topic.clone()));
        let (moves, internal, vanished, replaced, topics) = Default::default();
        let mut plan = Self { request, application, moves, internal, vanished, replaced, topics, standing };
        let partitions = match plan.request.destination.clone() {
            Destination::Saved(saved) => plan.choose_surviving(client, saved).await?,
            _ => plan.choose_requested(client, &read).await?,
        };
        let origins = plan.origins(client, &partitions).await;
        plan.moves.append(&mut destinations::find(client, &plan.request, origins, plan.standing.view()).await?);
        plan.count(client).await;
        if kind == GroupKind::Share {
            plan.count_forgotten();
        }
        if plan.application == Some(Application::Streams)
            && !matches!(plan.request.destination, Destination::Saved(_) | Destination::Copied(_))
        {
            plan.moves.values_mut().flatten().for_each(keep_stream_time);
        }
        Ok(plan)
    }

    async fn choose_requested(
        &mut self,
        client: &Client,
        read: &BTreeSet<Str>,
    ) -> Result<BTreeSet<TopicPartition>, Error> {
        let Request { group, targets, destination, .. } = &self.request;
        let can_start = matches!(destination, Destination::Listed(_) | Destination::Copied(_))
            || !(targets.is_empty() || destination.is_relative());
        if self.application.is_none() && read.is_empty() && !can_start {
            return Err(Error::NoGroup(group.clone()));
        }
        let Scope { targets, internal } = self.request.scope(read)?;
        self.internal = internal;
        self.topics = identities(&client.metadata(&targets.iter().map(|it| it.topic().clone()).collect()).await?);
        Ok(target::resolve(client, &targets).await?)
    }

    async fn choose_surviving(&mut self, client: &Client, saved: Saved) -> Result<BTreeSet<TopicPartition>, Error> {
        let metadata = client.metadata(&saved.positions.keys().map(|it| it.topic.clone()).collect()).await?;
        self.topics = identities(&metadata);
        let mut surviving = BTreeSet::new();
        for (partition, position) in saved.positions {
            let ids = saved.topic_ids.get(&partition.topic).zip(self.topics.get(&partition.topic).and_then(|it| it.id));
            let is_unknown = match &metadata.topics[&partition.topic] {
                Ok(topic) => !topic.partitions.contains_key(&partition.partition),
                Err(error) => error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
            };
            // A broker that has yet to hear of a topic says the same, but only deletion takes its commits as well.
            let is_deleted = is_unknown && !self.standing.commits.contains_key(&partition);
            if ids.is_some_and(|(&then, now)| then != now) {
                self.replaced.insert(partition, position);
            } else if is_deleted {
                self.vanished.insert(partition, position);
            } else {
                surviving.insert(partition);
            }
        }
        Ok(surviving)
    }

    /// Gives where the group stands in each partition. Those where that or the bounds are not known become failed rows.
    async fn origins(&mut self, client: &Client, partitions: &BTreeSet<TopicPartition>) -> Each<Origin> {
        let mut origins = Each::new();
        for (partition, bounds) in lag::bounds(client, partitions).await {
            let (commit, _) = self.standing.settled(&partition);
            let log = bounds.map(|bounds| bounds.seen_at(self.standing.delivery.isolation));
            match self.standing.failed.get(&partition).cloned().map_or(log, Err) {
                Ok(log) => _ = origins.insert(partition, Origin { commit, log }),
                Err(error) => _ = self.moves.insert(partition, Err(Obstacle::Cluster(error.into()))),
            }
        }
        origins
    }

    async fn count(&mut self, client: &Client) {
        let Request { destination, budget, .. } = &self.request;
        let time = if let Destination::Time(When::Time(time)) = *destination { Some(time) } else { None };
        let moves = self.moves.iter_mut().filter_map(|(partition, step)| Some((partition, step.as_mut().ok()?)));
        counting::count(client, moves, time, self.standing.view(), *budget).await;
        if destination.is_relative() {
            // Where there is no record to pass, the commit stays as it is.
            for step in self.moves.values_mut().flatten().filter(|step| step.count.records == 0) {
                step.to = step.from.clone();
            }
        }
    }

    /// A share group forgets its acknowledgements in each partition that is written, even to the offset that it has.
    fn count_forgotten(&mut self) {
        let finished = self.finished();
        for (partition, step) in self.moves.iter_mut().filter_map(|(it, step)| Some((it, step.as_mut().ok()?))) {
            // A start offset has no metadata, whichever group it is copied from.
            step.to.iter_mut().for_each(|to| to.metadata = Str::new());
            let is_left_alone = step.from == step.to
                && match &self.request.destination {
                    Destination::Saved(saved) => saved.finished.get(partition) == finished.get(partition),
                    other => other.is_relative(),
                };
            if !is_left_alone {
                step.forget(finished.get(partition).copied().unwrap_or(0));
            }
            if self.standing.delivery.isolation.is_none() && step.count.records > 0 {
                step.count.uncounted.get_or_insert(Uncounted::UnknownIsolation);
            }
        }
    }
}

/// A group that does not exist becomes a consumer group, unless an undo brings a share group back.
fn kind_of(request: &Request, group: Option<&Group>) -> Result<GroupKind, Error> {
    let saved = if let Destination::Saved(saved) = &request.destination { Some(saved.kind) } else { None };
    match (group.map(GroupKind::of), saved) {
        (Some(now), Some(then)) if now != then => Err(Error::OtherKind { group: request.group.clone(), then, now }),
        (now, then) => Ok(now.or(then).unwrap_or_default()),
    }
}

fn identities(metadata: &Metadata) -> BTreeMap<Str, TopicIdentity> {
    metadata.topics.keys().filter_map(|name| Some((name.clone(), TopicIdentity::of(metadata, name).ok()?))).collect()
}

/// The latest time that Kafka Streams has seen stays true further on. Further back it would make every record late.
fn keep_stream_time(step: &mut Move) {
    if let (Some(from), Some(to)) = (&step.from, &mut step.to)
        && from.offset < to.offset
    {
        to.metadata = from.metadata.clone();
    }
}
