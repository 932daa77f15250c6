//! How a transaction ended, on which everyone must agree.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use kelpie_wire::batch::TxnResult;
use parking_lot::Mutex;

use crate::clock;

/// Its clones are the same transaction.
#[derive(Debug, Clone)]
pub(crate) struct Transaction {
    pub(super) began: Duration,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    is_commit_requested: bool,
    /// With the first evidence of it.
    result: Option<(TxnResult, String)>,
}

impl Transaction {
    pub(crate) fn begin() -> Self {
        Self { began: clock::now(), state: Arc::default() }
    }

    pub(crate) fn request_commit(&self) {
        self.state.lock().is_commit_requested = true;
    }

    pub(super) fn is_commit_requested(&self) -> bool {
        self.state.lock().is_commit_requested
    }

    pub(super) fn result(&self) -> Option<TxnResult> {
        self.state.lock().result.as_ref().map(|(result, _)| *result)
    }

    pub(crate) fn ended(&self, result: TxnResult, evidence: impl Display) {
        let (mut state, began) = (self.state.lock(), self.began);
        assert!(
            result == TxnResult::Abort || state.is_commit_requested,
            "{evidence}, but its producer has not asked to commit that transaction, which began at {began:?}"
        );
        let (known, earlier) =
            state.result.get_or_insert_with(|| (result, format!("at {:?} {evidence}", clock::now())));
        assert!(
            *known == result,
            "a transaction that began at {began:?} has two results: {earlier}, and now {evidence}"
        );
    }
}
