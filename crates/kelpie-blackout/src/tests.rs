//! The disk loses all that it may and nothing that it may not, and otherwise does as a real one does.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use kelpie_host::fs::{self, File, Watch};
use rustix::io::Errno;

use super::*;

fn step(root: &Path, line: &str) -> io::Result<()> {
    let words: Vec<_> = line.split(' ').collect();
    let path = root.join(words[1]);
    match words[0] {
        "write" => fs::write(path, words[2]),
        "append" => File::options().append(true).open(path)?.write_all(words[2].as_bytes()),
        "patch" => File::options().write(true).open(path)?.write_all_at(words[3].as_bytes(), words[2].parse().unwrap()),
        "resize" => File::options().write(true).open(path)?.set_len(words[2].parse().unwrap()),
        "sync" => File::open(path)?.sync_all(),
        "sync-all" => File::open(path)?.sync_file_system(),
        "move" => fs::rename(path, root.join(words[2])),
        "link" => fs::hard_link(path, root.join(words[2])),
        "remove" => fs::remove_file(path),
        "make" => fs::create_dir(path),
        "clear" => fs::remove_dir_all(path),
        other => panic!("{other} is no command"),
    }
}

fn run(disk: &Disk, script: &str) {
    script.split("; ").for_each(|line| step(disk.path(), line).unwrap());
}

fn after(script: &str) -> Disk {
    let disk = Disk::at("/disk", 1);
    run(&disk, script);
    disk
}

/// Its files and their contents.
fn describe(disk: &Disk) -> String {
    let describe = |path: &Path| format!("{}={}", path.display(), String::from_utf8_lossy(&disk.read(path).unwrap()));
    disk.files().iter().map(|(path, _)| describe(path)).collect::<Vec<_>>().join(" ").replace('\0', "0")
}

fn errno<T>(result: io::Result<T>) -> Option<Errno> {
    result.err().and_then(|error| Errno::from_io_error(&error))
}

/// Runs a script, and gives all that a power cut may then leave.
fn outcomes(script: &str) -> BTreeSet<String> {
    let disk = Disk::empty();
    run(&disk, script);
    // By way of a crash of the process, which must change nothing.
    let ((_, moment), mut random) = (Disk::watched(&disk.moments().1).moments(), fastrand::Rng::with_seed(1));
    (0..2000).map(|_| describe(&Disk::unwatched(&moment.cut_power(&mut random)))).collect()
}

#[test]
fn only_what_was_synced_is_sure() {
    let saved = "write a x; sync a; sync .";
    for (why, script, expected) in [
        ("a file and its name", saved.into(), &["a=x"][..]),
        ("the whole file system", "make d; write d/a x; sync-all .".into(), &["d/a=x"]),
        ("a file alone", "write a x; sync a".into(), &["", "a=x"]),
        ("a name alone", "write a xy; sync .".into(), &["a=", "a=0", "a=00", "a=x", "a=xy"]),
        ("the same bytes again", format!("{saved}; write a x"), &["a=", "a=0", "a=x"]),
        ("an append", format!("{saved}; append a y"), &["a=x", "a=x0", "a=xy"]),
        ("writes in place", format!("{saved}; patch a 0 y; patch a 0 z"), &["a=x", "a=y", "a=z"]),
        ("a truncation", "write a xy; sync-all .; resize a 1".into(), &["a=x", "a=x0", "a=xy"]),
        ("a rename", format!("{saved}; write b y; sync b; move b a"), &["a=x", "a=x b=y", "a=y"]),
        ("removals", format!("write b y; sync b; {saved}; remove a; remove b"), &["", "a=x", "a=x b=y", "b=y"]),
        ("a folder's own name", "make d; write d/a x; sync d/a; sync d".into(), &["", "d/a=x"]),
        (
            "a folder's removal",
            "make d; write d/a x; write d/b y; sync d/a; sync d/b; sync d; sync .; clear d".into(),
            &["", "d/a=x", "d/a=x d/b=y", "d/b=y"],
        ),
        (
            "a removal long ago",
            format!("{saved}; remove a; make d{}; clear d", "; write d/b y; remove d/b; sync d".repeat(200)),
            &["", "a=x"],
        ),
    ] {
        assert_eq!(Vec::from_iter(outcomes(&script)), expected, "{why}");
    }
}

#[test]
fn any_calls_have_the_outcomes_that_they_have_on_a_real_disk() {
    const PATHS: [&str; 6] = ["a", "b", "d", "d/a", "d/b", "a/a"];

    let (real, disk) = (tempfile::tempdir().unwrap(), Disk::at("/disk", 1));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let [path, other] = [(); 2].map(|()| random.choice(PATHS).unwrap());
        let line = match random.u8(..10) {
            0 | 1 => format!("write {path} xyz"),
            2 => format!("append {path} w"),
            3 => format!("patch {path} {} uv", random.u8(..8)),
            4 => format!("resize {path} {}", random.u8(..8)),
            5 if !fs::is_dir(disk.path().join(path)) || !other.contains('/') && !path.contains('/') => {
                format!("move {path} {other}")
            }
            6 => format!("link {path} {other}"),
            7 => format!("remove {path}"),
            8 => format!("make {path}"),
            _ => format!("clear {path}"),
        };
        assert_eq!(step(disk.path(), &line).is_ok(), step(real.path(), &line).is_ok(), "{line}");
        for path in PATHS {
            let read = |root: &Path| fs::read(root.join(path)).map_err(|error| error.kind());
            assert_eq!(read(disk.path()), read(real.path()), "{path} after {line}");
        }
    }
    disk.folders().iter().chain(disk.files().iter().map(|(path, _)| path)).for_each(|path| _ = disk.lose(path));
    assert_eq!(disk.used_bytes(), 0);
}

#[test]
fn an_armed_cut_strikes_before_its_operation_and_nothing_later_reaches_the_disk() {
    let disk = after("write a x; sync-all .");
    let file = File::options().write(true).open("/disk/a").unwrap();
    disk.cut_power_before(3);
    run(&disk, "patch a 0 y; sync a");
    assert!(!disk.is_stopped());
    assert_eq!(errno(file.write_all_at(b"z", 0)), Some(Errno::IO));
    assert!(disk.is_stopped() && fs::remove_file("/disk/a").is_err());
    disk.restart();
    assert_eq!(errno(file.set_len(0)), Some(Errno::IO));
    assert_eq!(describe(&disk), "a=y");
}

#[test]
fn what_a_kill_or_a_failed_sync_leaves_is_still_unsynced() {
    let left = |seed| {
        let disk = Disk::at("/disk", seed);
        run(&disk, "write a x; sync-all .; patch a 0 y");
        disk.set_failures(Failures { syncs: true, ..Failures::default() });
        assert_eq!(errno(step(disk.path(), "sync a")), Some(Errno::IO));
        disk.kill_process();
        assert_eq!(describe(&disk), "a=y");
        disk.cut_power();
        describe(&disk)
    };
    let outcomes: Vec<_> = (0..20).map(left).collect();
    assert_eq!(outcomes, Vec::from_iter((0..20).map(left)), "a seed replays");
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(outcomes)), ["a=x", "a=y"]);
}

#[test]
fn a_flipped_bit_shows_once_its_page_has_left_the_cache() {
    type Eviction = fn(&Disk);
    let evictions: [Eviction; 3] = [Disk::drop_caches, Disk::cut_power, |disk| {
        disk.set_eviction_chance(1.0);
        while File::open("/disk/a").unwrap().is_cached(0..1) {}
    }];
    for evict in evictions {
        let disk = after("write a b; sync-all .");
        assert!(disk.flip_bit("a", 0) && !disk.flip_bit("a", 8));
        disk.kill_process();
        disk.restart();
        assert_eq!((fs::read("/disk/a").unwrap(), describe(&disk)), (b"b".into(), "a=c".into()));
        evict(&disk);
        disk.restart();
        assert!(!File::open("/disk/a").unwrap().read_cached(0..1, &mut Vec::new()));
        assert_eq!(fs::read("/disk/a").unwrap(), b"c");
    }
}

#[test]
fn failing_reads_spare_what_is_cached() {
    let disk = after("write a x");
    disk.set_failures(Failures { reads: true, writes: true, syncs: false });
    assert_eq!(errno(step(disk.path(), "append a y")), Some(Errno::IO));
    assert_eq!(fs::read("/disk/a").unwrap(), b"x");
    disk.drop_caches();
    assert_eq!(errno(fs::read("/disk/a")), Some(Errno::IO));
}

#[test]
fn a_full_disk_takes_what_fits_and_has_room_again_when_a_removed_file_is_closed() {
    let disk = after("write a xyz");
    disk.set_capacity(5);
    assert_eq!(errno(fs::write("/disk/b", "uvw")), Some(Errno::NOSPC));
    assert_eq!(describe(&disk), "a=xyz b=uv");
    run(&disk, "patch b 0 w");
    let open = File::open("/disk/a").unwrap();
    assert!(disk.lose("/disk/a") && !disk.lose("a"));
    assert_eq!(errno(fs::create_dir("/disk/d")), Some(Errno::NOSPC));
    drop(open);
    assert_eq!(fs::space("/disk").unwrap().available_bytes, 3);
    assert_eq!(errno(File::create("/disk/c").unwrap().allocate(4)), Some(Errno::NOSPC));
}

#[test]
fn a_restored_file_is_a_copy_and_a_remounted_one_is_the_original() {
    let disk = after("make d; write d/a x");
    let (original, backup) = (fs::metadata("/disk/d/a").unwrap(), disk.backup());
    run(&disk, "append d/a y");
    disk.unmount();
    assert_ne!(fs::metadata("/disk").unwrap().dev(), original.dev());
    run(&disk, "write b z");
    assert_eq!(describe(&disk), "b=z");
    disk.remount();
    assert_eq!((describe(&disk), fs::metadata("/disk/d/a").unwrap().ino()), ("d/a=xy".into(), original.ino()));

    disk.restore(&backup);
    let copy = fs::metadata("/disk/d/a").unwrap();
    assert!(copy.ino() != original.ino() && copy.created().unwrap() != original.created().unwrap());
    assert_eq!(copy.modified().unwrap(), original.modified().unwrap());
    disk.cut_power();
    assert_eq!(describe(&disk), "d/a=x");
    disk.wipe();
    assert!(disk.folders().is_empty());
}

#[test]
fn a_watch_notices_a_visitor() {
    let _disk = after("write a x");
    let file = File::open("/disk/a").unwrap();
    let watch = Watch::new(&file).unwrap();
    assert_eq!(watch.visits(), Some(0));
    let visitor = File::open("/disk/a").unwrap();
    assert_eq!(watch.visits(), None);
    drop(visitor);
    assert!(watch.visits() > Some(0));
}

#[test]
fn each_thread_may_have_its_own_disk_at_one_path() {
    let disk = after("write a x");
    assert_eq!(std::thread::spawn(|| describe(&after("write b y"))).join().unwrap(), "b=y");
    assert!(!std::thread::spawn(|| fs::exists("/disk/a")).join().unwrap());
    assert_eq!(describe(&disk), "a=x");
}
