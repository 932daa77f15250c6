//! Runs decisions one at a time, each against an image that has the records of all earlier ones.

use std::sync::Arc;

use kelpie_host::random;
use kelpie_metadata::records::{FeatureLevelRecord, Record, UserScramCredentialRecord};
use kelpie_metadata::{FEATURES, FEATURES_OF_KELPIE_VERSION_1, KELPIE_VERSION_FEATURE};
use kelpie_security::Authorizer;
use kelpie_settings::Settings;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::report_log_ends::{ReportLogEndsRequest, ReportLogEndsResponse};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, MutexGuard};

use crate::decide::{Context, Decision, LogReports, Operation};
use crate::quorum::{CommitError, Quorum};
use crate::refusal::Refusal;

pub(crate) struct Decider {
    settings: Arc<Settings>,
    quorum: Arc<Quorum>,
    /// The users that a new cluster begins with.
    bootstrap_users: Vec<UserScramCredentialRecord>,
    log_reports: parking_lot::Mutex<LogReports>,
    runtime: Handle,
    /// Held from a decision until it is applied, since the next one must see its effect.
    write_lock: Arc<Mutex<()>>,
}

impl Decider {
    /// Decisions run on the current runtime, whichever one asks for them.
    pub(crate) fn new(
        settings: Arc<Settings>,
        quorum: Arc<Quorum>,
        bootstrap_users: Vec<UserScramCredentialRecord>,
    ) -> Self {
        Self {
            settings,
            quorum,
            bootstrap_users,
            log_reports: parking_lot::Mutex::default(),
            runtime: Handle::current(),
            write_lock: Arc::default(),
        }
    }

    /// Answers a request once its records are committed and applied.
    pub(crate) async fn serve<O: Operation>(self: &Arc<Self>, request: O, authorizer: &Authorizer) -> O::Response {
        let request = Arc::new(request);
        let deciding = Arc::clone(&request);
        let outcome = self.decide(authorizer.clone(), move |context| deciding.decide(context)).await;
        outcome.unwrap_or_else(|refusal| request.refuse(&refusal))
    }

    /// Commits what nobody asked for. If that fails, it is still due the next time, or under the next controller.
    pub(crate) async fn carry_out(self: &Arc<Self>, decide: impl FnOnce(&Context<'_>) -> Vec<Record> + Send + 'static) {
        let outcome =
            self.decide(Authorizer::default(), |context| Ok(Decision { records: decide(context), reply: () }));
        if let Err(refusal) = outcome.await {
            tracing::debug!(cause = &*refusal.message, "a decision was not committed");
        }
    }

    /// As [`Self::serve`], and keeps the reports for the elections that they do not settle yet.
    pub(crate) async fn report_log_ends(
        self: &Arc<Self>,
        request: ReportLogEndsRequest,
        authorizer: &Authorizer,
    ) -> ReportLogEndsResponse {
        self.log_reports.lock().note(&self.quorum.image(), &request);
        let response = self.serve(request, authorizer).await;
        self.log_reports.lock().forget_outdated(&self.quorum.image());
        response
    }

    /// Whether a live broker has yet to report on some partition that has no leader.
    pub(crate) fn are_log_reports_due(&self) -> bool {
        self.log_reports.lock().are_due(&self.quorum.image())
    }

    /// Waits for the decisions that were asked for earlier, and holds up later ones until the guard is dropped.
    pub(crate) async fn pause(&self) -> MutexGuard<'_, ()> {
        self.write_lock.lock().await
    }

    async fn decide<Reply: Send + 'static>(
        self: &Arc<Self>,
        authorizer: Authorizer,
        decide: impl FnOnce(&mut Context<'_>) -> Result<Decision<Reply>, Refusal> + Send + 'static,
    ) -> Result<Reply, Refusal> {
        let term = self.quorum.term()?;
        let in_order = async {
            let write_guard = Arc::clone(&self.write_lock).lock_owned().await;
            let decider = Arc::clone(self);
            // A task, because a caller that gives up must not free the lock while its records are still on their way.
            let task = self.runtime.spawn(async move {
                let _write_guard = write_guard;
                decider.decide_and_commit(authorizer, decide).await
            });
            task.await.unwrap_or_else(|error| Err(Refusal::new(ErrorCode::UNKNOWN_SERVER_ERROR, error)))
        };
        // A commit that cannot find a majority keeps the lock, and nobody should wait for it or behind it.
        tokio::select! {
            biased;
            outcome = in_order => outcome,
            () = self.quorum.deposed(term) => Err(CommitError::NotLeader.into()),
        }
    }

    /// The caller holds the write lock.
    async fn decide_and_commit<Reply>(
        &self,
        authorizer: Authorizer,
        decide: impl FnOnce(&mut Context<'_>) -> Result<Decision<Reply>, Refusal>,
    ) -> Result<Reply, Refusal> {
        let term = self.quorum.term()?;
        if self.quorum.image().last_offset().is_none() {
            self.quorum.commit(&self.bootstrap_records().await, term).await?;
        }
        let image = self.quorum.image();
        let decision = decide(&mut Context {
            image: &image,
            settings: &self.settings,
            cluster_id: self.quorum.cluster_id(),
            log_reports: &self.log_reports.lock(),
            is_controller: &|id| self.quorum.members().iter().any(|member| member.voter.node_id == id),
            authorizer,
            random: random::rng(),
        })?;
        self.quorum.commit(&decision.records, term).await?;
        Ok(decision.reply)
    }

    /// A new cluster starts at the highest level of each feature, unless a controller may lack ours.
    async fn bootstrap_records(&self) -> Vec<Record> {
        let are_all_upgraded = self.quorum.outdated_members().await.is_empty();
        let is_new =
            |name| name == KELPIE_VERSION_FEATURE || FEATURES_OF_KELPIE_VERSION_1.iter().any(|it| it.0 == name);
        let features = FEATURES.into_iter().filter(|&(name, _)| are_all_upgraded || !is_new(name));
        let levels =
            features.map(|(name, levels)| FeatureLevelRecord { name: name.into(), feature_level: *levels.end() });
        levels.map(Record::from).chain(self.bootstrap_users.iter().cloned().map(Record::from)).collect()
    }
}
