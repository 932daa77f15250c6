//! The times that a chart covers, where the user leaves them to the log.

use std::ops::Range;

use kelpie_client::{Client, Error, TopicPartition};
use kelpie_wire::Timestamp;

use super::Frame;
use crate::When;

/// Gives the frame's start and end, or `None` if no record lies where one is needed to fix them.
pub(super) async fn resolve(
    client: &Client,
    mut partitions: Vec<TopicPartition>,
    frame: &Frame,
) -> Result<Option<Range<Timestamp>>, Error> {
    let time = |when| if let When::Time(time) = when { Some(time) } else { None };
    let (from, until) = (time(frame.from), time(frame.until));
    if let Some((from, until)) = from.zip(until) {
        return Ok(Some(from..until).filter(|span| !span.is_empty()));
    }
    let found = probe(client, &mut partitions, from.unwrap_or_default()).await?;
    let Some(&first) = found.iter().min() else { return Ok(None) };
    let until = match until {
        Some(until) => until,
        None => {
            let horizon = if first <= frame.now { frame.now } else { Timestamp(i64::MAX) };
            after_last_record(client, partitions, first, horizon).await?
        }
    };
    Ok(Some(from.unwrap_or(first)..until).filter(|span| !span.is_empty()))
}

/// Bisects for the time just after the last record, between one record's time and a horizon.
///
/// The lookup of the largest timestamp would be quicker, but Kafka 2.8 lacks it and later ones can answer it wrongly.
async fn after_last_record(
    client: &Client,
    mut partitions: Vec<TopicPartition>,
    Timestamp(mut reached): Timestamp,
    Timestamp(mut horizon): Timestamp,
) -> Result<Timestamp, Error> {
    while reached < horizon {
        let middle = reached.midpoint(horizon) + 1;
        match probe(client, &mut partitions, Timestamp(middle)).await?.into_iter().max() {
            Some(Timestamp(found)) => reached = found.clamp(middle, horizon),
            None => horizon = middle - 1,
        }
    }
    Ok(Timestamp(reached.saturating_add(1)))
}

/// Gives the times of the first records at or after a time. If there are any, partitions without one are dropped.
async fn probe(
    client: &Client,
    partitions: &mut Vec<TopicPartition>,
    time: Timestamp,
) -> Result<Vec<Timestamp>, Error> {
    let mut matches = vec![];
    for (partition, answer) in client.look_up_time(partitions.clone(), time).await {
        matches.extend(answer?.map(|found| (partition, found.timestamp)));
    }
    let (matching, times): (Vec<_>, _) = matches.into_iter().unzip();
    if !matching.is_empty() {
        *partitions = matching;
    }
    Ok(times)
}
