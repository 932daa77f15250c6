//! Taking each partition's question to its leader, and asking again while the leader changes.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::time::Duration;

use futures_util::future::join_all;
use kelpie_wire::NodeId;
use kelpie_wire::messages::Request;
use tokio::time::{Instant, sleep};

use crate::connection::Connection;
use crate::layout::Route;
use crate::{Address, Client, Error, Timeouts, TopicPartition};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// An answer or an error for every partition that was asked about.
pub type Answers<T> = BTreeMap<TopicPartition, Result<T, Error>>;

/// One partition's part in a request.
pub(crate) struct Asked<'a, Question> {
    pub(crate) partition: &'a TopicPartition,
    pub(crate) route: Route<'a>,
    pub(crate) question: Question,
}

/// An API that a partition's leader serves, for many partitions in one request.
pub(crate) trait LeaderApi {
    type Request: Request;
    type Question: Copy;
    type Answer;

    /// Puts the questions into a request, and gives the versions in which it means what it says.
    fn request(&self, asked: &[Asked<'_, Self::Question>]) -> (Self::Request, RangeInclusive<i16>);

    /// Takes a response apart.
    fn answers(asked: &[Asked<'_, Self::Question>], response: ResponseTo<Self>) -> Answers<Self::Answer>;
}

type ResponseTo<Api> = <<Api as LeaderApi>::Request as Request>::Response;

/// Splits a request's questions, which are in order, into one run for each topic. No run is empty.
pub(crate) fn by_topic<'a, 'b, Q>(asked: &'a [Asked<'b, Q>]) -> impl Iterator<Item = &'a [Asked<'b, Q>]> {
    asked.chunk_by(|a, b| a.partition.topic == b.partition.topic)
}

impl Client {
    /// Asks until every partition has an answer that a new leader would not change, or the time to retry is up.
    pub(crate) async fn ask_leaders<Api: LeaderApi>(
        &mut self,
        api: &Api,
        mut questions: BTreeMap<TopicPartition, Api::Question>,
    ) -> Answers<Api::Answer> {
        let deadline = Instant::now() + self.timeouts.retry;
        let mut pause = FIRST_PAUSE;
        let mut answers = Answers::new();
        loop {
            answers.extend(self.ask_once(api, &questions).await);
            questions.retain(|partition, _| answers[partition].as_ref().is_err_and(Error::may_pass));
            if questions.is_empty() || Instant::now() + pause >= deadline {
                return answers;
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            // If no broker answers, the known leaders are tried again, and their errors say more than this one.
            let _ = self.refresh(&questions.keys().map(|partition| partition.topic.clone()).collect()).await;
        }
    }

    /// Sends one request to each leader, all at once.
    async fn ask_once<Api: LeaderApi>(
        &mut self,
        api: &Api,
        questions: &BTreeMap<TopicPartition, Api::Question>,
    ) -> Answers<Api::Answer> {
        let mut answers = Answers::new();
        let mut by_leader = HashMap::<_, Vec<_>>::new();
        for (partition, &question) in questions {
            match self.layout.route(partition) {
                Ok(route) => {
                    by_leader.entry((route.leader, route.address)).or_default().push(Asked {
                        partition,
                        route,
                        question,
                    });
                }
                Err(error) => _ = answers.insert(partition.clone(), Err(error)),
            }
        }
        let calls = by_leader.iter().map(|(&(leader, address), asked)| {
            call(api, asked, leader, address, self.idle.remove(address), self.timeouts)
        });
        let outcomes = join_all(calls).await;
        for ((&(_, address), asked), outcome) in by_leader.iter().zip(outcomes) {
            let (mut given, otherwise) = match outcome {
                Ok((connection, response)) => {
                    self.idle.insert(address.clone(), connection);
                    (Api::answers(asked, response), Error::Unanswered)
                }
                Err(error) => (Answers::new(), error),
            };
            for Asked { partition, .. } in asked {
                answers.insert((*partition).clone(), given.remove(partition).unwrap_or_else(|| Err(otherwise.clone())));
            }
        }
        answers
    }
}

async fn call<Api: LeaderApi>(
    api: &Api,
    asked: &[Asked<'_, Api::Question>],
    node: NodeId,
    address: &Address,
    idle: Option<Connection>,
    timeouts: Timeouts,
) -> Result<(Connection, ResponseTo<Api>), Error> {
    let mut connection = match idle {
        Some(connection) => connection,
        None => Connection::open(address, timeouts).await.map_err(|fault| Error::Advertised {
            node,
            address: address.clone(),
            fault,
        })?,
    };
    let (request, versions) = api.request(asked);
    match connection.call(&request, versions).await {
        Ok(response) => Ok((connection, response)),
        Err(fault) => Err(Error::Broker { address: address.clone(), fault }),
    }
}
