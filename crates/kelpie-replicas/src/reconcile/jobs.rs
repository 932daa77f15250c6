//! The jobs that are under way: at most one for each partition's name, since a name is a folder.

use std::ops::Range;
use std::sync::Arc;

use kelpie_host::collections::HashMap;
use kelpie_host::threads::ThreadPool;
use kelpie_metadata::Image;
use kelpie_wire::{Offset, Str};
use tokio::task::JoinSet;

use super::copies::Copies;
use super::disposal::remove_strays;
use super::job::Job;
use super::step::{Assignment, Step};
use crate::ReplicaManager;
use crate::catalog::Replica;

/// So many partitions may hang in the same kind of work before any other has to wait.
const LEAST_THREADS: usize = 8;

/// A topic's name and a partition's index.
pub(super) type Name = (Str, usize);

#[derive(Debug)]
pub(super) struct Jobs {
    replicas: Arc<ReplicaManager>,
    copies: Arc<Copies>,
    /// A pool for each kind of step, so that a failover queues behind neither deletions nor a large new topic.
    opening: ThreadPool,
    roles: ThreadPool,
    deletion: ThreadPool,
    /// With one thread, so that no two remove the same folder.
    strays: ThreadPool,
    tasks: JoinSet<Outcome>,
    busy: HashMap<Name, Busy>,
    /// The causes of the removals of strays that are under way.
    sweeps: Vec<Range<Offset>>,
}

/// A partition that has a job.
#[derive(Debug)]
pub(super) struct Busy {
    /// The latest that is known for it. `None` if its topic is gone.
    pub(super) wanted: Option<Assignment>,
    /// Whether it needs another look once the job has ended.
    pub(super) is_outdated: bool,
    /// The records of the metadata that have called for the work.
    pub(super) cause: Range<Offset>,
}

impl Busy {
    /// Notes the latest assignment, for when the job has ended. Says whether it calls for anything new.
    pub(super) fn want(&mut self, wanted: Option<Assignment>, cause: Range<Offset>) -> bool {
        let is_news = match (&self.wanted, &wanted) {
            (Some(before), Some(now)) => before.differs_from(now),
            (before, now) => before.is_some() || now.is_some(),
        };
        if is_news {
            self.cause.end = cause.end;
        }
        (self.wanted, self.is_outdated) = (wanted, true);
        is_news
    }
}

/// A job that has ended.
pub(super) struct Finished {
    pub(super) name: Name,
    pub(super) job: Job,
    pub(super) replica: Replica,
}

enum Outcome {
    Partition(Finished),
    Strays(Range<Offset>),
}

impl Jobs {
    /// Logs are opened on `num.recovery.threads.per.data.dir` threads until [`Self::end_recovery`].
    pub(super) fn new(replicas: &Arc<ReplicaManager>) -> Self {
        let threads = recovery_threads(replicas);
        Self {
            replicas: Arc::clone(replicas),
            copies: Arc::default(),
            opening: ThreadPool::new("opening", threads),
            roles: ThreadPool::new("roles", threads.max(LEAST_THREADS)),
            deletion: ThreadPool::new("deletion", threads.max(LEAST_THREADS)),
            strays: ThreadPool::new("deletion", 1),
            tasks: JoinSet::new(),
            busy: HashMap::default(),
            sweeps: Vec::new(),
        }
    }

    pub(super) fn end_recovery(&mut self) {
        self.opening = ThreadPool::new("opening", recovery_threads(&self.replicas).max(LEAST_THREADS));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(super) fn busy(&mut self, name: &Name) -> Option<&mut Busy> {
        self.busy.get_mut(name)
    }

    /// Frees the name of a job that has ended.
    pub(super) fn release(&mut self, name: &Name) -> Busy {
        self.busy.remove(name).expect("a job keeps its partition busy")
    }

    /// The causes of all that is unfinished, each once.
    pub(super) fn causes(&self) -> Vec<Range<Offset>> {
        let mut causes: Vec<_> = self.busy.values().map(|busy| &busy.cause).chain(&self.sweeps).cloned().collect();
        causes.sort_unstable_by_key(|cause| (cause.start, cause.end));
        causes.dedup();
        causes
    }

    pub(super) fn start(&mut self, name: Name, job: Job, busy: Busy) {
        let pool = match job.step {
            Step::Open { .. } => self.opening.clone(),
            Step::TakeRole | Step::Refuse => self.roles.clone(),
            Step::DropTopic(_) | Step::MoveAway(_) => self.deletion.clone(),
        };
        let (replicas, copies) = (Arc::clone(&self.replicas), Arc::clone(&self.copies));
        self.busy.insert(name.clone(), busy);
        let work = move || Outcome::Partition(Finished { name, replica: job.run(&replicas, &copies), job });
        self.tasks.spawn(async move { pool.run(work).await });
    }

    /// Starts removing what was once set aside of the topics that have been deleted.
    pub(super) fn remove_strays(&mut self, image: &Arc<Image>, cause: Range<Offset>) {
        let (pool, replicas, image) = (self.strays.clone(), Arc::clone(&self.replicas), Arc::clone(image));
        self.sweeps.push(cause.clone());
        self.tasks.spawn(async move {
            pool.run(move || remove_strays(&image, replicas.directories())).await;
            Outcome::Strays(cause)
        });
    }

    /// Waits until a job ends, and gives it if it was a partition's. Nothing is lost if this is cancelled.
    pub(super) async fn next(&mut self) -> Option<Finished> {
        match self.tasks.join_next().await {
            Some(Ok(Outcome::Partition(finished))) => Some(finished),
            Some(Ok(Outcome::Strays(cause))) => {
                self.sweeps.retain(|sweep| *sweep != cause);
                None
            }
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // There is none, or the runtime is shutting down.
            Some(Err(_)) | None => std::future::pending().await,
        }
    }
}

fn recovery_threads(replicas: &ReplicaManager) -> usize {
    replicas.settings().recovery_threads_per_dir * replicas.settings().log_dirs.len()
}
