//! The state of each data directory, and the room on its disk.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use kelpie_log::{DataDir, Space};
use kelpie_metrics::{Kind, Measurement, Page};
use kelpie_replicas::Directories;
use tokio::time::Instant;

/// A measurement for each open directory, so that a disk which hangs hides no other.
#[derive(Default)]
pub(super) struct Disks(OnceLock<Vec<Measurement<Option<Space>>>>);

pub(super) struct Disk<'a> {
    path: &'a Path,
    /// `None` if it had failed before the start.
    directory: Option<&'a DataDir>,
    space: Option<Space>,
}

impl Disks {
    pub(super) async fn measure<'a>(&self, directories: &'a Directories, deadline: Instant) -> Vec<Disk<'a>> {
        let measurements = self.0.get_or_init(|| directories.open().map(|_| Measurement::default()).collect());
        let mut attempts = Vec::new();
        for (directory, measurement) in directories.open().zip(measurements) {
            let own = Arc::clone(directory);
            attempts.push(measurement.blocking_by(deadline, move || own.space().ok()));
        }
        let open = directories.open().zip(join_all(attempts).await).map(|(directory, space)| Disk {
            path: directory.path(),
            directory: Some(directory),
            space: space.flatten(),
        });
        open.chain(directories.failed.iter().map(|path| Disk { path, directory: None, space: None })).collect()
    }
}

/// Says how many disks could not be measured.
pub(super) fn write(page: &mut Page, disks: &[Disk<'_>]) -> usize {
    let mut write = |name, help, value: fn(&Disk<'_>) -> Option<u64>| {
        let family = page.family(name, Kind::Gauge, help);
        for (disk, value) in disks.iter().filter_map(|disk| Some((disk, value(disk)?))) {
            family.sample(&[("directory", &disk.path.display())], value);
        }
    };
    write("kelpie_log_dir_offline", "1 if a data directory has failed.", |disk| {
        Some(disk.directory.is_none_or(DataDir::is_offline).into())
    });
    write("kelpie_log_dir_full", "1 while its disk is full, so that records are refused.", |disk| {
        if disk.directory?.is_full() { Some(1) } else { Some(disk.space?.is_used_up().into()) }
    });
    write("kelpie_log_dir_total_bytes", "The size of its disk.", |disk| Some(disk.space?.total_bytes));
    write("kelpie_log_dir_usable_bytes", "What is free on its disk.", |disk| Some(disk.space?.usable_bytes));
    disks.iter().filter(|disk| disk.directory.is_some() && disk.space.is_none()).count()
}
