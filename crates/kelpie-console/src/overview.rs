//! Every group at one moment, worst first, as the first page shows it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use kelpie_client::Client;
use kelpie_ops::why::{Diagnosis, Status, Watch};
use kelpie_wire::{Str, Timestamp};
use kelpie_words::lag::Summary;
use kelpie_words::why::Explainer;
use kelpie_words::{Advice, Clock, Tone, now};

use crate::monitor::Gauge;
use crate::web::text::sentence;

/// How many measurements a group's history has at most, and over how long.
const HISTORY: (usize, Duration) = (60, Duration::from_secs(600));

#[derive(Debug)]
pub(crate) struct Overview {
    pub(crate) groups: Vec<Standing>,
    /// Why some brokers did not list their groups.
    pub(crate) unlisted: Vec<kelpie_client::Error>,
}

/// How one group is doing.
#[derive(Debug)]
pub(crate) struct Standing {
    pub(crate) name: Str,
    /// Neither is known of a group that could not be measured.
    pub(crate) measured: Option<(Status, Summary)>,
    pub(crate) cause: String,
    pub(crate) topics: BTreeSet<Str>,
    pub(crate) history: History,
}

/// How far behind a group was at the last measurements, oldest first.
pub(crate) type History = VecDeque<(Timestamp, Duration)>;

#[derive(Debug)]
pub(crate) struct GroupGauge {
    client: Client,
    watch: Watch,
    histories: HashMap<Str, History>,
}

impl GroupGauge {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, watch: Watch::default(), histories: HashMap::new() }
    }

    fn standing(&self, name: Str, diagnosis: &Diagnosis, mut history: History, clock: &Clock) -> Standing {
        let now = now();
        // The trend of the partitions that answer would pass for that of the group.
        let is_whole = diagnosis.lag.partitions.values().all(|partition| partition.failure().is_none());
        let summary = Summary::of(&name, &diagnosis.lag, now, is_whole.then(|| self.watch.trend()));
        match summary.oldest.filter(|_| is_whole) {
            Some(behind) => history.push_back((now, behind)),
            None => history.clear(),
        }
        let is_old = |(at, _): &(Timestamp, Duration)| Duration::from_millis(at.0.abs_diff(now.0)) > HISTORY.1;
        while history.len() > HISTORY.0 || history.front().is_some_and(is_old) {
            history.pop_front();
        }
        // Only the first sentence is taken, which has no command and no time in it.
        let (advice, records) = (&Advice::default(), &BTreeMap::new());
        let explainer = Explainer { group: &name, diagnosis, now, clock, advice, brokers: &[], records };
        let status = diagnosis.status();
        let cause = match (diagnosis.findings.first(), status) {
            (Some(finding), Status::Stalled | Status::Unknown) => explainer.explain(finding).summary,
            _ if summary.tone != Tone::Plain => sentence(&summary.remark),
            _ => explainer.brief().to_owned(),
        };
        let topics = diagnosis.lag.partitions.keys().map(|partition| partition.topic.clone()).collect();
        Standing { name, measured: Some((status, summary)), cause, topics, history }
    }
}

impl Gauge for GroupGauge {
    type Reading = Overview;

    async fn read(&mut self) -> Result<Overview, kelpie_ops::Error> {
        let look = self.watch.look(&self.client).await?;
        let (mut histories, clock) = (std::mem::take(&mut self.histories), Clock::new(true));
        let standing = |(name, diagnosis): (Str, Result<Diagnosis, String>)| {
            let history = histories.remove(&name).unwrap_or_default();
            match diagnosis {
                Ok(diagnosis) => self.standing(name, &diagnosis, history, &clock),
                Err(error) => Standing { name, measured: None, cause: sentence(error), topics: [].into(), history },
            }
        };
        let mut groups: Vec<_> = look.groups.into_iter().map(standing).collect();
        // A group that has stopped needs someone, and one that is further behind and moving may not.
        let rank = |(status, summary): &(Status, Summary)| Reverse((*status == Status::Stalled, summary.gravity));
        groups.sort_by_key(|group| group.measured.as_ref().map(rank));
        self.histories = groups.iter().map(|group| (group.name.clone(), group.history.clone())).collect();
        Ok(Overview { groups, unlisted: look.unlisted })
    }
}
