//! Taking the rounds of many shards to the write pool together.
//!
//! A commit is a few microseconds of work, and waking a thread for it and being woken in turn costs more. So the rounds that
//! are ready at one time share a job, and start their syncs together. None waits for others to arrive.

use std::sync::{Arc, Weak};

use kelpie_fetch::Unavailable;
use kelpie_host::collections::HashMap;
use kelpie_host::threads::ThreadPool;
use kelpie_replicas::{PendingAppend, ReplicaManager, WriteError};
use kelpie_wire::Uuid;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// What the last batch of a round has to wait for.
type Outcome = Result<Option<PendingAppend>, WriteError>;

struct Round {
    append: Box<dyn FnOnce() -> Outcome + Send>,
    caller: oneshot::Sender<Outcome>,
}

/// The rounds of a job. It is empty once the job has begun, and no more may join.
type Job = Mutex<Vec<Round>>;

/// The next job, for each log directory by its id. So a disk that hangs holds up only its own shards.
#[derive(Default)]
pub(super) struct Appends(Mutex<HashMap<Uuid, Weak<Job>>>);

impl Appends {
    /// Runs `append` in the write pool, and starts its sync.
    pub(super) async fn run(
        &self,
        replicas: &ReplicaManager,
        directory: Uuid,
        append: impl FnOnce() -> Outcome + Send + 'static,
    ) -> Outcome {
        let (caller, outcome) = oneshot::channel();
        self.join(replicas, directory, Round { append: Box::new(append), caller });
        // The job is lost only with a thread that is stopping.
        outcome.await.unwrap_or(Err(Unavailable::NotLeader.into()))
    }

    fn join(&self, replicas: &ReplicaManager, directory: Uuid, round: Round) {
        let mut jobs = self.0.lock();
        if let Some(job) = jobs.get(&directory).and_then(Weak::upgrade)
            && let mut rounds = job.lock()
            && !rounds.is_empty()
        {
            return rounds.push(round);
        }
        let (job, pools) = (Arc::new(Job::new(vec![round])), replicas.pools());
        jobs.insert(directory, Arc::downgrade(&job));
        // It runs after the tasks that are ready now, which is what lets their rounds join.
        tokio::spawn(run_job(job, pools.write.clone(), pools.sync.clone()));
    }
}

async fn run_job(job: Arc<Job>, write_pool: ThreadPool, sync_pool: ThreadPool) {
    let append_all = move || {
        let rounds = std::mem::take(&mut *job.lock());
        let mut done: Vec<_> = rounds.into_iter().map(|Round { append, caller }| (append(), caller)).collect();
        PendingAppend::start_syncs(
            done.iter_mut().filter_map(|(outcome, _)| outcome.as_mut().ok()?.as_mut()),
            &sync_pool,
        );
        done
    };
    for (outcome, caller) in write_pool.run(append_all).await {
        // Its thread may have stopped.
        let _ = caller.send(outcome);
    }
}
