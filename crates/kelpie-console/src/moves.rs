//! A rewind, a skip or an undo that has been reviewed. It is carried out once, however often it is confirmed.

use std::sync::Arc;

use kelpie_client::Client;
use kelpie_ops::rewind::{self, Effect, History, Plan};
use kelpie_words::{count, now};
use tokio::sync::OnceCell;

use crate::audit::Ledger;
use crate::web::access::Reader;
use crate::web::text::sentence;

/// The log names no more partitions than this. The history has them all.
const MAX_LOGGED: usize = 100;

#[derive(Debug)]
pub(crate) struct Move {
    pub(crate) plan: Plan,
    /// The command that makes the same move.
    pub(crate) command: String,
    history: History,
    outcome: OnceCell<Result<String, String>>,
}

impl Move {
    pub(crate) fn new(plan: Plan, history: History, command: String) -> Self {
        Self { plan, command, history, outcome: OnceCell::new() }
    }

    /// A sentence on how it went, once it has been carried out.
    pub(crate) fn outcome(&self) -> Option<&Result<String, String>> {
        self.outcome.get()
    }

    /// It runs in a task of its own, so that a tab which closes cannot leave half a move.
    pub(crate) async fn carry_out(self: Arc<Self>, client: Client, reader: Reader, ledger: Ledger) {
        let task = tokio::spawn(async move {
            let logged = async || {
                let change = ledger.begin(reader, self.command.clone(), &self.offsets());
                let outcome = self.execute(&client).await.map_err(sentence);
                change.end(&outcome);
                outcome
            };
            self.outcome.get_or_init(logged).await;
        });
        // Only a panic fails it, and then there is no outcome to show.
        let _ = task.await;
    }

    async fn execute(&self, client: &Client) -> Result<String, String> {
        let Self { plan, history, .. } = self;
        let members = rewind::members(client, &plan.request.group).await.map_err(|error| error.to_string())?;
        if !members.is_empty() {
            return Err(format!("nothing was changed, because the group has {} now", count(members.len(), "member")));
        }
        rewind::execute(client, plan, history, now()).await.map_err(|error| error.to_string())?;
        let verb = if plan.is_undo() { "Restored" } else { "Moved" };
        match plan.moves.len() {
            0 => Err("nothing was restored, because those topics are gone; the next undo goes one further back".into()),
            moves => Ok(format!("{verb} the group, and read back its offsets in {}.", count(moves, "partition"))),
        }
    }

    /// As in `orders:0 3360 to 2278`.
    fn offsets(&self) -> String {
        let show = |offset: Option<_>| offset.as_ref().map_or("none".to_owned(), ToString::to_string);
        let mut moves = self.plan.moves.iter().filter_map(|(partition, step)| {
            let step = step.as_ref().ok()?;
            let (from, to) = step.offsets();
            (step.effect() != Effect::Stays).then(|| format!("{partition} {} to {}", show(from), show(to)))
        });
        let mut listed: Vec<_> = moves.by_ref().take(MAX_LOGGED).collect();
        listed.extend(Some(moves.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
        listed.join(", ")
    }
}
