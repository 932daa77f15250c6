//! Which records of a topic a link is about. Its parameters are the options of `kelpie search`, under their own names.

use kelpie_ops::{Target, When};
use kelpie_wire::{Str, Timestamp};
use kelpie_words::{Advice, Clock, now};

use crate::places;
use crate::problem::Problem;
use crate::web::link::Link;
use crate::web::zone::exact;

/// The options that take a value which only the command can judge.
const FILTERS: [&str; 6] = ["text", "where", "key", "header", "regex", "from-group"];
const FORMATS: [&str; 2] = ["key-format", "value-format"];
const IGNORE_CASE: &str = "ignore-case";
/// The ends of the selection, and those of the chart's axis.
const RANGES: [[&str; 2]; 2] = [["from", "until"], ["start", "end"]];

/// The start and the end of a range of time. One that is absent is that of the log.
pub(crate) type Times = [Option<Timestamp>; 2];

#[derive(Debug, Clone)]
pub(crate) struct Selection {
    pub(crate) target: Target,
    pub(crate) times: Times,
    pub(crate) axis: Times,
    /// The topic's page. It has no empty parameter, and each time is exact, so it means the same to every reader.
    pub(crate) link: Link,
}

impl Selection {
    pub(crate) fn read(topic: &Str, asked: &Link, clock: &Clock) -> Result<Self, Problem> {
        let target = asked.get("partition").map_or(topic.to_string(), |number| format!("{topic}:{}", number.trim()));
        let target = target.parse().map_err(Problem::invalid)?;
        let is_own = |name: &str| [&FILTERS[..], &FORMATS, &[IGNORE_CASE, "partition"]].concat().contains(&name);
        let mut link = asked.at(places::topic(topic).path()).keeping(|name, value| is_own(name) && !value.is_empty());
        let [times, axis] = RANGES.map(|names| read_range(asked, names, clock));
        let (times, axis) = (times?, axis?);
        for (name, time) in RANGES.as_flattened().iter().zip([times, axis].as_flattened()) {
            link = time.iter().fold(link, |link, &time| link.with(name, exact(time)));
        }
        Ok(Self { target, times, axis, link })
    }

    pub(crate) fn topic(&self) -> &Str {
        self.target.topic()
    }

    /// Whether a record within its times can fail it.
    pub(crate) fn has_filters(&self) -> bool {
        FILTERS.iter().any(|name| self.link.get(name).is_some())
    }

    pub(crate) fn has_times(&self) -> bool {
        self.times != [None; 2]
    }

    /// The part of it before a time. A time that no command takes leaves it as it is.
    pub(crate) fn until(&self, time: Timestamp) -> Self {
        let [from, until] = self.times;
        let is_narrower = time > from.unwrap_or(Timestamp(0)) && until.is_none_or(|until| time < until);
        let mut narrowed = self.clone();
        if is_narrower && jiff::Timestamp::from_millisecond(time.0).is_ok() {
            narrowed.times = [from, Some(time)];
            narrowed.link = self.link.with("until", exact(time));
        }
        narrowed
    }

    /// The same records, with more parameters of the page that shows them.
    pub(crate) fn link_with(&self, asked: &Link, names: &[&str]) -> Link {
        let given = names.iter().filter_map(|name| Some((name, asked.get(name)?)));
        given.fold(self.link.clone(), |link, (name, value)| link.with(name, value))
    }

    /// The command that reads these records.
    pub(crate) fn command(&self, name: &'static str) -> Command {
        let is_option = |name: &str| FILTERS.contains(&name) || FORMATS.contains(&name) || RANGES[0].contains(&name);
        let options = self.link.pairs().filter(|(name, _)| is_option(name));
        let command =
            options.fold(Command::new(name, &self.target), |command, (name, value)| command.with(name, value));
        let ignores_case = self.link.get(IGNORE_CASE).and(self.link.get("text").or(self.link.get("regex"))).is_some();
        if ignores_case { command.with_flag(IGNORE_CASE) } else { command }
    }
}

/// One of Kelpie's commands. A worker runs it, and the page shows it.
#[derive(Debug, Clone)]
pub(crate) struct Command {
    name: &'static str,
    target: String,
    /// Each one's name, and its value if it takes one.
    options: Vec<(String, Option<String>)>,
}

impl Command {
    pub(crate) fn new(name: &'static str, target: &Target) -> Self {
        Self { name, target: target.to_string(), options: Vec::new() }
    }

    pub(crate) fn with(mut self, option: &str, value: &str) -> Self {
        self.options.push((option.to_owned(), Some(value.to_owned())));
        self
    }

    pub(crate) fn with_flag(mut self, option: &str) -> Self {
        self.options.push((option.to_owned(), None));
        self
    }

    pub(crate) fn without(mut self, option: &str) -> Self {
        self.options.retain(|(name, _)| name != option);
        self
    }

    pub(crate) fn arguments(&self) -> Vec<String> {
        [self.name.to_owned()].into_iter().chain(self.words()).chain(["--".to_owned(), self.target.clone()]).collect()
    }

    pub(crate) fn shown(&self, advice: &Advice) -> String {
        let words: Vec<_> = self.words().collect();
        advice.kelpie(self.name, &self.target, &words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn words(&self) -> impl Iterator<Item = String> {
        self.options.iter().flat_map(|(name, value)| match value {
            // As a word of its own, it could be taken for another option.
            Some(value) if value.starts_with('-') => vec![format!("--{name}={value}")],
            _ => [format!("--{name}")].into_iter().chain(value.clone()).collect(),
        })
    }
}

fn read_range(link: &Link, names: [&str; 2], clock: &Clock) -> Result<Times, Problem> {
    let [start_text, end_text] = names.map(|name| link.get(name).filter(|text| !text.trim().is_empty()));
    let start_text = start_text.unwrap_or("earliest");
    let start = match clock.parse(start_text).map_err(Problem::invalid)? {
        When::Earliest => None,
        When::Latest => Some(now()),
        When::Time(time) => Some(time),
    };
    let end = match clock.parse_end(end_text.unwrap_or("latest"), start_text).map_err(Problem::invalid)? {
        When::Earliest => Some(Timestamp(0)),
        When::Latest => None,
        When::Time(time) => Some(time),
    };
    match end.filter(|&end| end <= start.unwrap_or(Timestamp(0))) {
        Some(end) => {
            Err(Problem::invalid(format!("the range ends at {}, which is not after its start", clock.show(end))))
        }
        None => Ok([start, end]),
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{self, TimeZone};

    use super::*;

    fn read(query: &str, offset_hours: i8) -> Result<Selection, String> {
        let link = Link::of(&format!("/anywhere?{query}").parse().unwrap());
        let clock = Clock::in_zone(TimeZone::fixed(tz::offset(offset_hours)));
        Selection::read(&"orders".into(), &link, &clock).map_err(|problem| problem.cause)
    }

    #[test]
    fn a_link_means_the_same_in_every_zone() {
        let typed = read("text=&from=2026-12-25+14:05&until=14:20&where=.value&other=1", 4).unwrap();
        let link = typed.link.to_string();
        assert_eq!(link, "/topics/orders?where=.value&from=2026-12-25T10%3A05%3A00Z&until=2026-12-25T10%3A20%3A00Z");
        assert_eq!(read(link.split_once('?').unwrap().1, -8).unwrap().link, typed.link);
    }

    #[test]
    fn no_parameter_becomes_another_option() {
        let selection = read("where=--parquet&partition=2&to-topic=x&ignore-case=on&key=a+b", 0).unwrap();
        let arguments = selection.command("search").with_flag("count").arguments();
        assert_eq!(arguments, ["search", "--where=--parquet", "--key", "a b", "--count", "--", "orders:2"]);
    }

    #[test]
    fn a_range_that_is_backwards_or_no_time_is_named() {
        assert!(read("from=2026-12-25&until=2026-12-24", 0).unwrap_err().contains("not after its start"));
        assert!(read("from=soon", 0).unwrap_err().contains("'soon'"));
        assert!(read("partition=x", 0).unwrap_err().contains("partition is a number"));
    }
}
