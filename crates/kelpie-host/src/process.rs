//! Where this process runs, and what it may use.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::machine;

/// How many threads can run at once.
pub fn cores() -> usize {
    match machine::simulated() {
        Some(_) => 1,
        None => std::thread::available_parallelism().map_or(1, NonZero::get),
    }
}

/// How much memory it may fill, page cache included: the machine's, or less in a control group that has a limit.
pub fn memory_bytes() -> u64 {
    const SIMULATED_BYTES: u64 = 16 << 20;
    const UNKNOWN_BYTES: u64 = 1 << 30;

    match machine::simulated() {
        Some(_) => SIMULATED_BYTES,
        None => least_memory(|path| std::fs::read_to_string(path).unwrap_or_default()).unwrap_or(UNKNOWN_BYTES),
    }
}

fn least_memory(read: impl Fn(&Path) -> String) -> Option<u64> {
    let (machine, groups) = (read("/proc/meminfo".as_ref()), read("/proc/self/cgroup".as_ref()));
    let kib = machine.lines().find_map(|line| line.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok());
    let limits = groups.lines().flat_map(limit_files).filter_map(|path| read(&path).trim().parse().ok());
    limits.chain(kib.map(|kib: u64| kib << 10)).min()
}

/// The files that may limit the memory of the group in a line of `/proc/self/cgroup`: its own and its ancestors'.
fn limit_files(membership: &str) -> Vec<PathBuf> {
    let (root, file, group) = match membership.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
        [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
        _ => return Vec::new(),
    };
    Path::new(group.trim_start_matches('/')).ancestors().map(|group| Path::new(root).join(group).join(file)).collect()
}

/// Names one run of one machine. It is empty where the system does not say.
pub fn boot_id() -> String {
    match machine::simulated() {
        Some(machine) => machine.boot_id(),
        None => std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned(),
    }
}

/// How many files and sockets may be open.
pub fn open_file_limit() -> usize {
    getrlimit(Resource::Nofile).current.map_or(usize::MAX, |limit| limit as usize)
}

/// Raises that as far as the process may.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // Where this is refused, the current limit stands.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_the_least_of_the_machines_and_of_every_enclosing_groups() {
        for (group, file, limit, expected) in [
            ("0::/a/b", "/sys/fs/cgroup/a/b/memory.max", "max\n", 4096),
            ("0::/a/b", "/sys/fs/cgroup/a/memory.max", "1000\n", 1000),
            ("0::/", "/sys/fs/cgroup/memory.max", "9000\n", 4096),
            ("7:blkio:/\n4:memory:/unseen", "/sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n", 2000),
        ] {
            let files = [("/proc/meminfo", "MemTotal:   4 kB\n"), ("/proc/self/cgroup", group), (file, limit)];
            let read = |path: &Path| files.iter().find(|it| path == Path::new(it.0)).map_or("", |it| it.1).to_owned();
            assert_eq!(least_memory(read), Some(expected), "{file}");
        }
        assert_eq!(least_memory(|_| String::new()), None);
    }
}
