//! How members stay, how they go, and whose offsets they may touch.

use std::collections::BTreeSet;
use std::time::Instant;

use kelpie_wire::ErrorCode;

use super::record::MemberKeys;
use super::{ConsumerGroup, Member, Timer};
use crate::assignor::Partition;
use crate::context::{Context, millis};
use crate::owned::Text;
use crate::progress::CommitScope;
use crate::roster::Identity;
use crate::tagged::Tagged;

impl ConsumerGroup {
    /// Derives what the log does not hold, and gives every member a whole session in which to find us.
    pub(crate) fn begin(&mut self, cx: &Context<'_>) {
        for id in self.members.keys().cloned().collect::<Vec<_>>() {
            let Member { profile, progress } = &self.members[&id];
            self.owned.extend(progress.owned());
            if progress.is_revoking() {
                self.deadlines.set(Timer::Rebalance(id.clone()), cx.after(millis(profile.rebalance_timeout_ms)));
            }
            self.renew_session(&id, cx);
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.next()
    }

    pub(crate) fn tick(&mut self, cx: &mut Context<'_>) {
        while let Some(timer) = self.deadlines.pop_due(cx.now.instant) {
            let (id, reason) = timer.expired();
            self.remove(&[id].into(), reason, cx);
        }
    }

    pub(super) fn renew_session(&mut self, id: &Text, cx: &Context<'_>) {
        let timeout = match &self.members[id].profile.classic_member_metadata {
            Some(Tagged(classic)) => millis(classic.session_timeout_ms),
            None => cx.consumer_session_timeout(),
        };
        self.deadlines.set(Timer::Session(id.clone()), cx.after(timeout));
    }

    pub(super) fn remove(&mut self, ids: &BTreeSet<Text>, reason: &str, cx: &mut Context<'_>) {
        self.raise_epoch(cx);
        for id in ids {
            tracing::info!(group = &**cx.group_id, member = id.as_str(), reason, "removed a member");
            MemberKeys::new(cx.group_id, id).tombstones().into_iter().for_each(|entry| cx.log(entry));
            self.forget(id);
        }
        if self.is_empty() {
            self.target_epoch = self.epoch;
            cx.log(self.target_epoch_entry(cx.group_id));
        }
    }

    pub(super) fn forget(&mut self, id: &Text) {
        for partition in self.members.remove(id).unwrap_or_default().progress.owned() {
            self.owned.remove(&partition);
        }
        self.targets.remove(id);
        if self.is_empty() {
            self.matches.clear();
        }
        self.deadlines.cancel(&Timer::Session(id.clone()));
        self.deadlines.cancel(&Timer::Rebalance(id.clone()));
    }

    /// What `who` may commit offsets for. `version` is that of an OffsetCommit, and `None` in a transaction.
    pub(crate) fn commit_scope(
        &self,
        who: Identity<'_>,
        epoch: i32,
        version: Option<i16>,
    ) -> Result<CommitScope<'_, Partition>, ErrorCode> {
        let Some(member) = self.members.committer(who, epoch, version.is_none())? else { return Ok(CommitScope::ANY) };
        if !member.profile.is_classic() && version.is_some_and(|version| version < 9) {
            return Err(ErrorCode::UNSUPPORTED_VERSION);
        }
        member.progress.commit_scope(epoch, stale_code(member))
    }

    /// Anyone may read the offsets, but one who claims to be a member must be up to date.
    pub(crate) fn accept_fetch(&self, member_id: Option<&str>, epoch: i32) -> Result<(), ErrorCode> {
        let Some(member) = self.members.fetcher(member_id, epoch)? else { return Ok(()) };
        if epoch == member.progress.epoch { Ok(()) } else { Err(stale_code(member)) }
    }
}

fn stale_code(member: &Member) -> ErrorCode {
    if member.profile.is_classic() { ErrorCode::ILLEGAL_GENERATION } else { ErrorCode::STALE_MEMBER_EPOCH }
}
