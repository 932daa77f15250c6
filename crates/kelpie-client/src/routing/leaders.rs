//! Questions for partitions' leaders.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use futures_util::future::join_all;
use kelpie_wire::messages::Request;

use super::{Attempt, complete};
use crate::metadata_cache::Route;
use crate::pool::Lease;
use crate::{Answers, Broker, Client, Error, TopicPartition};

/// One partition's part in a request.
pub(crate) struct Asked<Question> {
    pub(crate) partition: TopicPartition,
    pub(crate) route: Route,
    pub(crate) question: Question,
}

/// An API that a partition's leader serves, for many partitions in one request.
pub(crate) trait LeaderApi {
    type Request: Request;
    type Question: Clone;
    type Answer;

    /// Puts the questions into a request, and gives the versions in which it means what it says.
    fn request(&self, asked: &[Asked<Self::Question>]) -> (Self::Request, RangeInclusive<i16>);

    /// Takes a response apart.
    fn answers(asked: &[Asked<Self::Question>], response: ResponseTo<Self>) -> Answers<Self::Answer>;

    /// Puts the questions to their leader.
    async fn ask(&self, mut leader: Lease, asked: &[Asked<Self::Question>]) -> Result<Answers<Self::Answer>, Error> {
        let (request, versions) = self.request(asked);
        Ok(Self::answers(asked, leader.call(&request, versions).await?))
    }
}

type ResponseTo<Api> = <<Api as LeaderApi>::Request as Request>::Response;

/// Splits a request's questions, which are in order, into one run for each topic. No run is empty.
pub(crate) fn by_topic<Question>(asked: &[Asked<Question>]) -> impl Iterator<Item = &[Asked<Question>]> {
    asked.chunk_by(|a, b| a.partition.topic == b.partition.topic)
}

impl Client {
    /// Asks until every partition has an answer that a new leader would not change, or the time to retry is up.
    pub(crate) async fn ask_leaders<Api: LeaderApi>(
        &self,
        api: &Api,
        questions: BTreeMap<TopicPartition, Api::Question>,
    ) -> Answers<Api::Answer> {
        let questions = &questions;
        let ask = |partitions, attempt| async move {
            self.find_leaders(&partitions, attempt).await?;
            Ok(self.ask_known_leaders(api, questions, partitions).await)
        };
        self.retry_each(questions.keys().cloned().collect(), ask).await
    }

    async fn find_leaders(&self, partitions: &BTreeSet<TopicPartition>, attempt: Attempt) -> Result<(), Error> {
        let topics: BTreeSet<_> = partitions.iter().map(|partition| partition.topic.clone()).collect();
        if !topics.iter().all(|topic| self.cache().knows(topic)) {
            self.metadata(&topics).await?;
        } else if attempt == Attempt::Repeated {
            // If no broker answers, the known leaders are tried again, and their errors say more than this one.
            let _ = self.metadata(&topics).await;
        }
        Ok(())
    }

    /// Sends one request to each leader, all at once.
    async fn ask_known_leaders<Api: LeaderApi>(
        &self,
        api: &Api,
        questions: &BTreeMap<TopicPartition, Api::Question>,
        partitions: BTreeSet<TopicPartition>,
    ) -> Answers<Api::Answer> {
        let mut answers = Answers::new();
        let mut by_leader = HashMap::<Broker, Vec<_>>::new();
        for partition in partitions {
            match self.cache().route(&partition) {
                Ok((leader, route)) => {
                    let question = questions[&partition].clone();
                    by_leader.entry(leader.clone()).or_default().push(Asked { partition, route, question });
                }
                Err(error) => _ = answers.insert(partition, Err(error)),
            }
        }
        let calls = by_leader.into_iter().map(|(leader, asked)| async move {
            let outcome = async { api.ask(self.connect(&leader).await?, &asked).await }.await;
            complete(asked.iter().map(|asked| &asked.partition), outcome)
        });
        let given = join_all(calls).await;
        answers.extend(given.into_iter().flatten());
        answers
    }
}
