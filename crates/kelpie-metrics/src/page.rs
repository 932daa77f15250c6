//! A page of metrics. Values are read when it is asked for, so nothing is registered, and nothing goes stale.

use std::fmt::{self, Display, Write};

use kelpie_host::threads::give_way;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

/// The metrics of one scrape, or some of them: the texts of several pages may be joined.
#[derive(Debug, Default)]
pub struct Page(Vec<Family>);

/// How a metric behaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It only rises, until the process ends. Its name ends in `_total`.
    Counter,
    /// It rises and falls.
    Gauge,
    /// It counts observations by size.
    Histogram,
}

/// One metric on a page, which takes its samples.
#[derive(Debug)]
pub struct Family {
    name: &'static str,
    kind: Kind,
    help: &'static str,
    /// The values of all labels, end to end. There may be a million, which are too many to allocate one by one.
    label_values: String,
    /// Each label's name, and the length of its value.
    labels: Vec<(&'static str, usize)>,
    /// Each with its number of labels.
    samples: Vec<(usize, Sample)>,
}

#[derive(Debug)]
enum Sample {
    Number(Number),
    Histogram { sum: f64, buckets: Vec<(f64, u64)> },
}

/// The value of a counter or a gauge. To Prometheus every one is a float.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Number(f64);

macro_rules! numbers_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Number {
            fn from(value: $source) -> Self {
                Self(value as f64)
            }
        }
    )*};
}
numbers_from!(u8, i32, i64, u64, usize, f64);

impl Page {
    /// Begins a metric.
    pub fn family(&mut self, name: &'static str, kind: Kind, help: &'static str) -> &mut Family {
        self.0.push_mut(Family {
            name,
            kind,
            help,
            label_values: String::new(),
            labels: Vec::new(),
            samples: Vec::new(),
        })
    }

    /// The page in Prometheus's text format.
    pub fn encode(self) -> String {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}

impl Family {
    /// Adds a sample to a counter or a gauge. A label's value may be any text.
    pub fn sample(&mut self, labels: &[(&'static str, &dyn Display)], value: impl Into<Number>) {
        self.add(labels, Sample::Number(value.into()));
    }

    /// Adds a sample to a histogram. Each bucket is an upper bound, and the count between the last bound and that.
    pub fn histogram(&mut self, labels: &[(&'static str, &dyn Display)], sum: f64, buckets: Vec<(f64, u64)>) {
        self.add(labels, Sample::Histogram { sum, buckets });
    }

    fn add(&mut self, labels: &[(&'static str, &dyn Display)], sample: Sample) {
        for &(name, value) in labels {
            let start = self.label_values.len();
            write!(Printable(&mut self.label_values), "{value}").expect("a string takes any text");
            self.labels.push((name, self.label_values.len() - start));
        }
        self.samples.push((labels.len(), sample));
        give_way();
    }
}

impl Collector for Page {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for Family { name, kind, help, label_values, labels, samples } in &self.0 {
            let (name, metric_type) = match kind {
                // The encoder adds the suffix.
                Kind::Counter => (name.trim_end_matches("_total"), MetricType::Counter),
                Kind::Gauge => (*name, MetricType::Gauge),
                Kind::Histogram => (*name, MetricType::Histogram),
            };
            let mut family = encoder.encode_descriptor(name, help, None, metric_type)?;
            let (mut labels, mut values, mut own) = (labels.iter(), label_values.as_str(), Vec::new());
            for (count, sample) in samples {
                own.clear();
                for &(name, len) in labels.by_ref().take(*count) {
                    own.push((name, &values[..len]));
                    values = &values[len..];
                }
                sample.encode(*kind, family.encode_family(&own)?)?;
                give_way();
            }
        }
        Ok(())
    }
}

impl Sample {
    fn encode(&self, kind: Kind, mut encoder: MetricEncoder<'_>) -> fmt::Result {
        match *self {
            Self::Number(Number(value)) if kind == Kind::Counter => {
                encoder.encode_counter::<NoLabelSet, _, u64>(&(value as u64), None)
            }
            // As a float it would end in `.0`, which a shell cannot compare.
            Self::Number(Number(value)) if value.fract() == 0.0 => encoder.encode_gauge(&(value as i64)),
            Self::Number(Number(value)) => encoder.encode_gauge(&value),
            Self::Histogram { sum, ref buckets } => {
                let count = buckets.iter().map(|(_, count)| count).sum();
                encoder.encode_histogram::<NoLabelSet>(sum, count, buckets, None)
            }
        }
    }
}

/// The format has no escape for control characters but the newline, so those are spelt out for a terminal's sake.
struct Printable<'a>(&'a mut String);

impl Write for Printable<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let is_unprintable = |character: char| character.is_control() && character != '\n';
        if !text.contains(is_unprintable) {
            return self.0.write_str(text);
        }
        text.chars()
            .for_each(|it| if is_unprintable(it) { self.0.extend(it.escape_default()) } else { self.0.push(it) });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_break_out_of_its_quotes_or_its_line() {
        let mut page = Page::default();
        let family = page.family("lag", Kind::Gauge, "How far behind.");
        family.sample(&[("group", &"a\"} 1\nup{b=\"\\\x1b"), ("partition", &3)], 1.5);
        family.sample(&[], 2);
        let expected = [
            "# HELP lag How far behind.",
            "# TYPE lag gauge",
            r#"lag{group="a\"} 1\nup{b=\"\\\\u{1b}",partition="3"} 1.5"#,
            "lag 2",
        ];
        assert_eq!(page.encode().lines().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn counters_and_histograms_are_named_as_they_are_given() {
        let mut page = Page::default();
        page.family("reads_total", Kind::Counter, "Reads.").sample(&[], 7);
        let buckets = vec![(0.5, 2), (1.0, 0), (f64::INFINITY, 1)];
        page.family("seconds", Kind::Histogram, "Times.").histogram(&[("api", &"Fetch")], 2.5, buckets);
        let expected = [
            "# HELP reads_total Reads.",
            "# TYPE reads_total counter",
            "reads_total 7",
            "# HELP seconds Times.",
            "# TYPE seconds histogram",
            r#"seconds_bucket{api="Fetch",le="0.5"} 2"#,
            r#"seconds_bucket{api="Fetch",le="1"} 2"#,
            r#"seconds_bucket{api="Fetch",le="+Inf"} 3"#,
            r#"seconds_sum{api="Fetch"} 2.5"#,
            r#"seconds_count{api="Fetch"} 3"#,
        ];
        assert_eq!(page.encode().lines().collect::<Vec<_>>(), expected);
    }
}
