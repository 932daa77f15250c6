//! `kelpie inspect`: what a data directory holds, whether it is sound, and whether Kelpie can open it.

mod view;

use std::path::{Path, PathBuf};

use anyhow::bail;
use kelpie_controller::kafka::{self, Stored};
use kelpie_log::{Audit, PartitionName, Survey};
use kelpie_metadata::{Image, Lacks};

use crate::exit::CheckFailed;
use crate::terminal::{self, Palette, words};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  kelpie inspect /var/lib/kafka
  kelpie inspect kelpie-data --json

It reads every segment. It exits 3 if a file has a fault, or if Kelpie could not open the directory.")]
pub(crate) struct Inspect {
    /// One of a node's log.dirs
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
}

struct Report {
    survey: Survey,
    /// As far as this directory has it.
    image: Image,
    partitions: Vec<(PartitionName, Audit)>,
    /// Why a node would not start on it.
    obstacles: Vec<String>,
    /// What a start would change for good.
    consequences: Vec<String>,
}

impl Inspect {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let report = Report::of(&self.directory)?;
        terminal::print(&match self.json {
            true => format!("{:#}\n", view::json(&report)),
            false => view::text(&report, Palette::for_stdout()),
        })?;
        match report.partitions.iter().map(|(_, audit)| audit.faults.len()).sum::<usize>() {
            _ if !report.can_open() => bail!(CheckFailed("Kelpie cannot open all of this directory as it is.".into())),
            0 => Ok(()),
            faults => bail!(CheckFailed(format!("A start would mend {}.", words::count(faults, "fault")))),
        }
    }
}

impl Report {
    fn of(path: &Path) -> anyhow::Result<Self> {
        let survey = Survey::of(path)?;
        let partitions = survey.partitions.iter().map(|name| (name.clone(), survey.audit(name))).collect();
        let obstacles = survey.obstacles.iter().map(ToString::to_string).collect();
        let mut report = Self { survey, image: Image::default(), partitions, obstacles, consequences: Vec::new() };
        match Stored::read(path) {
            Ok(stored) if report.survey.is_kafkas => report.judge_kafkas(stored, path),
            Ok(stored) => report.image = stored.image,
            Err(obstacle) if report.survey.is_kafkas => report.obstacles.push(obstacle.to_string()),
            // Ours is rebuilt from the quorum's own files, and its faults are among the partitions'.
            Err(_) => {}
        }
        Ok(report)
    }

    fn judge_kafkas(&mut self, stored: Stored, path: &Path) {
        let node = self.survey.node;
        let lacks = stored.image.lacks();
        if stored.image.kafka_controllers().any(|controller| controller == node) {
            self.obstacles.extend(stored.check_takeover(node, &[path.to_owned()]).err().map(|it| it.to_string()));
            self.consequences.push("There is no way back to Kafka for a controller.".into());
            let turned_off = lacks.iter().filter(|lack| lack.nearest == 0);
            self.consequences.extend(turned_off.map(|it| format!("{} is turned off: {}.", it.feature, it.cost())));
        } else {
            self.obstacles.extend(kafka::check_broker(&stored.image, node).err().map(|it| it.to_string()));
            let has_run = stored.image.broker(node).is_some();
            let lacks = (has_run && !lacks.is_empty()).then(|| Lacks { lacks, controller: "HOST:PORT".into() });
            self.obstacles.extend(lacks.map(|lacks| format!("when this broker stopped, {lacks}")));
        }
        self.image = stored.image;
    }

    fn can_open(&self) -> bool {
        self.obstacles.is_empty() && !self.partitions.iter().flat_map(|(_, it)| &it.faults).any(|fault| fault.is_fatal)
    }
}
