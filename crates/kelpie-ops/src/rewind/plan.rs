//! What a rewind, a skip or an undo would do. Making a plan changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::BoxFuture;
use kelpie_client::{Client, Commits, Metadata, TopicPartition};
use kelpie_wire::{ErrorCode, Str};

use super::destinations::{self, Origin};
use super::request::Scope;
use super::{
    Budget, Destination, Effect, Error, Move, Obstacle, Positions, Request, Saved, commits, counting, describe,
};
use crate::survey::Each;
use crate::{Application, TopicIdentity, When, lag, target};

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
        let commits = commits(client, &request.group).await?;
        let application = group.as_ref().map(|group| Application::of(&request.group, group, &commits)).transpose()?;
        let assigned = group.iter().flat_map(|group| &group.members).flat_map(|member| &member.assignment);
        read.extend(commits.keys().chain(assigned).map(|partition| partition.topic.clone()));
        let (moves, internal, vanished, replaced, topics) = Default::default();
        let mut plan = Self { request, application, moves, internal, vanished, replaced, topics };
        let partitions = match plan.request.destination.clone() {
            Destination::Saved(saved) => plan.choose_surviving(client, saved, &commits).await?,
            _ => plan.choose_requested(client, &read).await?,
        };
        let origins = plan.origins(client, &commits, &partitions).await;
        plan.moves.append(&mut destinations::find(client, &plan.request, origins).await?);
        plan.count(client).await;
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

    async fn choose_surviving(
        &mut self,
        client: &Client,
        saved: Saved,
        commits: &Commits,
    ) -> Result<BTreeSet<TopicPartition>, Error> {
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
            let is_deleted = is_unknown && !commits.contains_key(&partition);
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

    /// Gives where the group stands in each partition. Those whose bounds are not known become failed rows.
    async fn origins(
        &mut self,
        client: &Client,
        commits: &Commits,
        partitions: &BTreeSet<TopicPartition>,
    ) -> Each<Origin> {
        let mut origins = Each::new();
        for (partition, bounds) in lag::bounds(client, partitions).await {
            let commit = commits.get(&partition).cloned();
            match bounds {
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
        counting::count(client, moves, time, *budget).await;
        if destination.is_relative() {
            // Where there is no record to pass, the commit stays as it is.
            for step in self.moves.values_mut().flatten().filter(|step| step.count.records == 0) {
                step.to = step.from.clone();
            }
        }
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
