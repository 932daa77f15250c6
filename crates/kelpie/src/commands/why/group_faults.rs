//! Explaining what is wrong with the group itself: with its commits and its members.

use kelpie_client::{Member, TopicPartition};
use kelpie_ops::lag::Standing;
use kelpie_wire::Timestamp;

use super::explanation::{Case, Explanation, Fix, first_few};
use crate::terminal::words::{self, some_of};

impl Case<'_> {
    pub(super) fn commit_deleted(&self, partitions: &[TopicPartition]) -> Explanation {
        let evidence = self.facts(partitions, |standing| {
            let (committed, earliest) = (standing.committed?, standing.bounds?.earliest);
            let lost = words::count(earliest - committed, "record");
            Some(format!("the commit is {committed} and the log starts at {earliest}, so it lost {lost}"))
        });
        Explanation {
            cause: "commit_out_of_range",
            summary: format!("The commit in {} is out of range: retention has passed it.", some_of(partitions)),
            evidence,
            fixes: vec![Fix::new(
                self.once_stopped("go on from the oldest record left:"),
                self.reset(partitions, "earliest"),
            )],
        }
    }

    pub(super) fn commit_beyond_end(&self, partitions: &[TopicPartition]) -> Explanation {
        let mut evidence = self.facts(partitions, |standing| {
            Some(format!("the commit is {} and the log ends at {}", standing.committed?, standing.bounds?.end))
        });
        evidence.push("The log was cut short or made anew, or the commit was set by hand.".to_owned());
        Explanation {
            cause: "commit_out_of_range",
            summary: format!("The commit in {} is out of range: it is beyond the end of the log.", some_of(partitions)),
            evidence,
            fixes: vec![
                Fix::new(self.once_stopped("read all that the log holds:"), self.reset(partitions, "earliest")),
                Fix::new("Or read only what comes from now on:", self.reset(partitions, "latest")),
            ],
        }
    }

    pub(super) fn rebalancing(&self, partitions: &[TopicPartition], count: u32) -> Explanation {
        let group = &self.diagnosis.lag.group;
        let seen = words::count(count, "rebalance");
        let mut evidence = vec![format!("{seen} in {}, and the group is now {}.", self.watched(), group.state)];
        let clinging = group.members.iter().filter_map(|member| {
            let owed = some_of(member.assignment.difference(member.target.as_ref()?));
            (!owed.is_empty()).then(|| format!("Member {} has yet to give up {owed}.", words::member(member)))
        });
        let clinging = first_few(clinging, "member");
        evidence.extend(if clinging.is_empty() { self.members() } else { clinging });
        evidence.extend(self.facts(partitions, |standing| self.backlog(standing)));
        let action = "Restart the member that hangs or keeps rejoining; if it is only slow, raise its \
                      max.poll.interval.ms. To see who comes and goes:";
        let members = self.advice.kafka(
            "kafka-consumer-groups.sh",
            self.brokers,
            &["--describe", "--members", "--group", self.group],
        );
        Explanation {
            cause: "rebalancing",
            summary: match count {
                1 => {
                    "The group is held up by a rebalance, which ends only when every member has taken part.".to_owned()
                }
                _ => "The group keeps rebalancing, and its members cannot work meanwhile.".to_owned(),
            },
            evidence,
            fixes: vec![Fix::new(action, members)],
        }
    }

    pub(super) fn no_members(&self, partitions: &[TopicPartition]) -> Explanation {
        let mut evidence = vec![format!("Its state is {}.", self.diagnosis.lag.group.state)];
        evidence.extend(self.facts(partitions, |standing| self.backlog(standing)));
        Explanation {
            cause: "no_members",
            summary: "The group has no members: no consumer is running.".to_owned(),
            evidence,
            fixes: vec![Fix::new("Start the application, and watch it catch up:", self.watch_lag())],
        }
    }

    pub(super) fn not_committing(&self, partitions: &[TopicPartition], member: &Member) -> Explanation {
        let mut evidence =
            vec![format!("It holds {}, and committed nothing there in {}.", some_of(partitions), self.watched())];
        evidence.extend(self.facts(partitions, |standing| self.backlog(standing)));
        let restart = format!("Look at the consumer on {}, restart it, and watch it catch up:", member.host);
        let mut fixes = vec![Fix::new(restart, self.watch_lag())];
        fixes.extend(partitions.iter().find_map(|partition| self.skip_next(partition)));
        Explanation {
            cause: "not_committing",
            summary: format!("Member {} does not commit.", words::member(member)),
            evidence,
            fixes,
        }
    }

    pub(super) fn unassigned(&self, partitions: &[TopicPartition]) -> Explanation {
        let mut evidence = self.facts(partitions, |standing| self.backlog(standing));
        evidence.extend(self.members());
        let action =
            "Subscribe the application to the topic, unless it is meant to have left it, and watch it catch up:";
        Explanation {
            cause: "unassigned",
            summary: format!("No member is assigned {}, so the group does not commit there.", some_of(partitions)),
            evidence,
            fixes: vec![Fix::new(action, self.watch_lag())],
        }
    }

    fn members(&self) -> Vec<String> {
        let members = self.diagnosis.lag.group.members.iter();
        first_few(members.map(|member| format!("It has member {}.", words::member(member))), "member")
    }

    fn backlog(&self, standing: &Standing) -> Option<String> {
        let next = standing.next_record()?;
        let position = standing.committed.map_or("there is no commit".to_owned(), |at| format!("the commit is {at}"));
        let since = Some(next.timestamp).filter(|&time| time > Timestamp::NONE).map(|time| self.moment(time));
        let since = since.map(|moment| format!(", and the next record is from {moment}")).unwrap_or_default();
        Some(format!("{position}, the end is {}{since}", standing.bounds?.end))
    }

    /// Skipping loses data, so this command stops at the plan and asks.
    fn skip_next(&self, partition: &TopicPartition) -> Option<Fix> {
        let next = self.standing(partition).next_record().filter(|next| next.timestamp > Timestamp::NONE)?;
        let (target, after) = (partition.to_string(), next.timestamp.0.checked_add(1)?.to_string());
        let command = self.advice.kelpie("rewind", self.group, &["--topic", &target, "--to", &after, "--wait"]);
        Some(Fix::new(format!("If it fails on record {} of {partition}, plan to skip that:", next.offset), command))
    }

    fn once_stopped(&self, action: &str) -> String {
        match self.diagnosis.lag.group.members.is_empty() {
            true => format!("Make the group {action}"),
            false => format!("Stop the consumers, and make the group {action}"),
        }
    }

    fn reset(&self, partitions: &[TopicPartition], to: &str) -> String {
        let targets = partitions.iter().map(ToString::to_string).collect::<Vec<_>>().join(",");
        let mut options = vec!["--topic", &targets, "--to", to, "--execute"];
        if !self.diagnosis.lag.group.members.is_empty() {
            options.push("--wait");
        }
        self.advice.kelpie("rewind", self.group, &options)
    }
}
