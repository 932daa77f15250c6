//! The limit on memory that Linux's control groups put on this process, as a container or a systemd unit has.

use std::fs;
use std::path::Path;

/// `None` if there is none, or no way to tell.
pub(super) fn memory_limit_bytes() -> Option<u64> {
    limit_under(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?)
}

/// The least limit of a group and its ancestors. A container may be told a path that it cannot see, with its own group
/// mounted as the root, and that is among the ancestors too.
fn limit_under(root: &Path, memberships: &str) -> Option<u64> {
    let limit_of = |membership: &str| {
        let (controllers, group) = membership.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(read).min()
    };
    memberships.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_on_the_way_to_the_root_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("slice/memory.max", "500\n"),
            ("slice/unit/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "900\n"),
            ("memory/job/memory.limit_in_bytes", "700\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, limit)).unwrap();
        }
        for (memberships, expected) in [
            ("0::/slice/unit\n", Some(500)),
            ("0::/\n", None),
            ("5:cpu:/slice\n4:memory:/job\n0::/\n", Some(700)),
            ("4:memory:/docker/out-of-sight\n", Some(900)),
            ("nonsense", None),
        ] {
            assert_eq!(limit_under(root.path(), memberships), expected, "{memberships}");
        }
    }
}
