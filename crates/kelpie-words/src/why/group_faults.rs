//! Explaining what is wrong with the group itself: with its commits and its members.

use kelpie_client::TopicPartition;
use kelpie_ops::Application;
use kelpie_ops::lag::{Flag, PartitionLag};
use kelpie_wire::arrival::Arrival;

use super::explanation::{Explainer, Explanation, Fix, first_few};
use crate::phrases::{self, some_of};

impl Explainer<'_> {
    pub(super) fn commit_deleted(&self, partitions: &[TopicPartition]) -> Explanation {
        let evidence = self.facts(partitions, |partition_lag| {
            let committed = partition_lag.committed?;
            let earliest = partition_lag.bounds?.earliest;
            let lost = phrases::count(earliest - committed, "record");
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
        let position = self.position();
        let mut evidence = self.facts(partitions, |partition_lag| {
            Some(format!(
                "the {position} is {} and the log ends at {}",
                partition_lag.committed?, partition_lag.bounds?.end
            ))
        });
        evidence.push(format!("The log was cut short or made anew, or the {position} was set by hand."));
        Explanation {
            cause: "commit_out_of_range",
            summary: format!(
                "The {position} in {} is out of range: it is beyond the end of the log.",
                some_of(partitions)
            ),
            evidence,
            fixes: vec![
                Fix::new(self.once_stopped("read all that the log holds:"), self.reset(partitions, "earliest")),
                Fix::new("Or read only what comes from now on:", self.reset(partitions, "latest")),
            ],
        }
    }

    pub(super) fn rebalancing(&self, partitions: &[TopicPartition], count: u32) -> Explanation {
        let group = &self.diagnosis.lag.group;
        let seen = phrases::count(count, "rebalance");
        let mut evidence = vec![format!("{seen} in {}, and the group is now {}.", self.watched(), group.state)];
        let clinging = group.members.iter().filter_map(|member| {
            let owed = some_of(member.assignment.difference(member.target.as_ref()?));
            (!owed.is_empty()).then(|| format!("Member {} has yet to give up {owed}.", phrases::member(member)))
        });
        let clinging = first_few(clinging, "member");
        evidence.extend(if clinging.is_empty() { self.members() } else { clinging });
        evidence.extend(self.facts(partitions, |partition_lag| self.backlog(partition_lag)));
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
        evidence.extend(self.facts(partitions, |partition_lag| self.backlog(partition_lag)));
        evidence.extend(self.may_trail(partitions));
        if !partitions.is_empty() && self.diagnosis.application == Application::Consumers {
            evidence.push(format!(
                "Nothing was committed in {}. A job that reads under its name without joining may need longer.",
                self.watched()
            ));
        }
        Explanation {
            cause: "no_members",
            summary: "The group has no members: its consumers have left it.".to_owned(),
            evidence,
            fixes: [self.start()].into_iter().chain(self.skip_next(partitions)).collect(),
        }
    }

    pub(super) fn self_assigned(&self, partitions: &[TopicPartition]) -> Explanation {
        let mut evidence = vec![
            "Flink and Spark jobs read so. They commit only at a checkpoint or after a batch, often minutes apart."
                .to_owned(),
            format!("Nothing was committed in {} in {}.", some_of(partitions), self.watched()),
        ];
        evidence.extend(self.facts(partitions, |partition_lag| self.backlog(partition_lag)));
        let watch =
            self.watch_longer("See whether the job runs, or watch for longer than its checkpoints take:", "10m");
        Explanation {
            cause: "self_assigned",
            summary: "Its offsets are committed without joining, by a consumer that assigns itself partitions or by a \
                      tool, so the broker cannot tell whether one is running."
                .to_owned(),
            evidence,
            fixes: [watch].into_iter().chain(self.skip_next(partitions)).collect(),
        }
    }

    pub(super) fn not_committing(&self, partitions: &[TopicPartition], member_id: &str) -> Explanation {
        let member = self.diagnosis.lag.group.members.iter().find(|member| member.id == member_id);
        let name = member.map_or(member_id.to_owned(), phrases::member);
        let mut evidence =
            vec![format!("It holds {}, and committed nothing there in {}.", some_of(partitions), self.watched())];
        evidence.extend(self.facts(partitions, |partition_lag| self.backlog(partition_lag)));
        if partitions.iter().any(|partition| self.partition_lag(partition).committed.is_none()) {
            evidence.push("Where there is no commit, a consumer that started at the end has none to make.".to_owned());
        }
        let (summary, mut fixes) = match self.too_brief() {
            Some((fact, fix)) => {
                evidence.push(fact);
                (format!("Member {name} has not committed yet."), vec![fix])
            }
            None => (format!("Member {name} does not commit."), vec![]),
        };
        fixes.extend(member.map(|member| self.restart(member)));
        fixes.extend(self.skip_next(partitions));
        Explanation { cause: "not_committing", summary, evidence, fixes }
    }

    pub(super) fn nothing_assigned(&self) -> Explanation {
        let mut evidence = vec![format!("Its state is {}.", self.diagnosis.lag.group.state)];
        evidence.extend(self.members());
        let action = "See that the topics that they subscribe to exist, and that they may read them:";
        Explanation {
            cause: "unassigned",
            summary: "The group has members, and none is assigned a partition.".to_owned(),
            evidence,
            fixes: vec![Fix::new(action, self.advice.kelpie_on("topics", &[], &[]))],
        }
    }

    pub(super) fn unassigned(&self, partitions: &[TopicPartition]) -> Explanation {
        let mut evidence = self.facts(partitions, |partition_lag| self.backlog(partition_lag));
        evidence.extend(self.members());
        let verb = if self.diagnosis.lag.group.is_share_group() { "take records" } else { "commit" };
        let action =
            "Subscribe the application to the topic, unless it is meant to have left it, and watch it catch up:";
        Explanation {
            cause: "unassigned",
            summary: format!("No member is assigned {}, so the group does not {verb} there.", some_of(partitions)),
            evidence,
            fixes: vec![Fix::new(action, self.watch_lag())],
        }
    }

    fn members(&self) -> Vec<String> {
        let members = self.diagnosis.lag.group.members.iter();
        first_few(members.map(|member| format!("It has member {}.", phrases::member(member))), "member")
    }

    pub(super) fn backlog(&self, partition_lag: &PartitionLag) -> Option<String> {
        let noun = self.position();
        let position =
            partition_lag.committed.map_or(format!("there is no {noun}"), |at| format!("the {noun} is {at}"));
        let unfinished = partition_lag.progress.and_then(|progress| progress.lag);
        let unfinished =
            unfinished.map(|lag| format!(" with {} unfinished", phrases::count(lag, "record"))).unwrap_or_default();
        let since = match partition_lag.arrival(self.now) {
            Arrival::Stamped(time) => format!(", and the next record is from {}", self.moment(time)),
            Arrival::Inferred(time) => {
                format!(", and the next record, whose timestamp is out of order, came around {}", self.moment(time))
            }
            Arrival::Unknown => String::new(),
        };
        Some(format!("{position}, the end is {}{unfinished}{since}", partition_lag.bounds?.end))
    }

    /// Skipping loses data, so this command stops at the plan and asks.
    pub(super) fn skip_next(&self, partitions: &[TopicPartition]) -> Option<Fix> {
        let in_range = partitions
            .iter()
            .filter(|it| !matches!(self.partition_lag(it).flag(self.now), Some(Flag::PassedByRetention(_))));
        let partition = in_range.min_by_key(|partition| self.partition_lag(partition).committed.is_none())?;
        let next = self.partition_lag(partition).next_record();
        let record = next.map_or("the next record".to_owned(), |next| format!("record {}", next.offset));
        let options: &[_] = if self.diagnosis.lag.group.members.is_empty() { &[] } else { &["--wait"] };
        let command = self.advice.kelpie_on("skip", &[self.group, &partition.to_string()], options);
        // For a consumer that starts at the end, this first commit would be a move back over the whole log.
        let start = if self.partition_lag(partition).committed.is_none() { "starts at the log start and " } else { "" };
        Some(Fix::new(format!("If it {start}fails on {record} of {partition}, plan to skip that:"), command))
    }

    pub(super) fn once_stopped(&self, action: &str) -> String {
        match self.diagnosis.lag.group.members.is_empty() {
            true => format!("Make the group {action}"),
            false => format!("{}, and make the group {action}", self.stop()),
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
