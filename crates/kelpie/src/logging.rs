//! A broker's log: one event a line, on stderr.

use std::io::{self, IsTerminal, Write};

use kelpie_host::loggers::{self, Levels};
use kelpie_secret::redact_urls;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt, reload};

#[derive(Debug, clap::Args)]
pub(crate) struct Logging {
    /// The least severe events to log
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,

    /// How to write the log, which goes to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    /// Only what needs attention, for a command whose broker is in the background.
    pub(crate) const QUIET: Self = Self { log_level: Level::Warn, log_format: Format::Text };

    pub(crate) fn install(&self) {
        let level = match self.log_level {
            Level::Error => LevelFilter::ERROR,
            Level::Warn => LevelFilter::WARN,
            Level::Info => LevelFilter::INFO,
            Level::Debug => LevelFilter::DEBUG,
        };
        let levels = Levels::new(level);
        let (filter, handle) = reload::Layer::new(targets(&levels));
        // It fails only once the subscriber is gone.
        loggers::install(levels, move |levels| _ = handle.reload(targets(levels)));
        // A log that cannot be written, on a full disk for example, must not stop the broker.
        let lines = fmt::layer().with_writer(|| RedactedStderr).with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}

fn targets(levels: &Levels) -> Targets {
    // Libraries report the routine steps of their own work as information, and openraft each heartbeat that a dead
    // voter misses as an error. What matters of that is logged by the controller, and its failures stop the node.
    let raft = if levels.root() >= LevelFilter::DEBUG { LevelFilter::WARN } else { LevelFilter::OFF };
    Targets::new()
        .with_default(levels.root().min(LevelFilter::WARN))
        .with_target("kelpie", levels.root())
        .with_targets(levels.parts().map(|(name, level)| (name.replace('.', "_"), level)))
        .with_target(kelpie_console::AUDIT_TARGET, LevelFilter::INFO)
        .with_target("openraft", raft)
}

/// Keeps the credentials in URLs out of the log, whoever quotes them. It is given one whole event at a time.
struct RedactedStderr;

impl Write for RedactedStderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(redact_urls(&String::from_utf8_lossy(event)).as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
