//! The disk loses all that it may, and nothing that it may not.

use std::collections::BTreeSet;
use std::fs;

use super::*;

/// Runs a script, and gives all that a power cut may then leave, each as its files and their contents.
fn outcomes(script: &str) -> BTreeSet<String> {
    let disk = Disk::empty();
    for line in script.split("; ") {
        let words: Vec<_> = line.split(' ').collect();
        let path = disk.path().join(words[1]);
        match words[0] {
            "write" => fs::write(path, words[2]).unwrap(),
            "sync" => assert!(take_sync(&File::open(&path).unwrap(), &path)),
            "sync-unseen" => File::open(path).unwrap().sync_all().unwrap(),
            "move" => fs::rename(path, disk.path().join(words[2])).unwrap(),
            "remove" => fs::remove_file(path).unwrap(),
            "make" => fs::create_dir(path).unwrap(),
            "clear" => fs::remove_dir_all(path).unwrap(),
            other => panic!("{other} is no command"),
        }
    }
    // By way of a crash of the process, which must change nothing.
    let ((_, moment), mut random) = (Disk::watched(&disk.moments().1).moments(), fastrand::Rng::with_seed(1));
    let describe = |moment: Moment| {
        let files = moment.walk().into_iter().filter_map(|(path, id)| match &*moment.nodes[id] {
            moment::Node::File(it) => Some(format!("{}={}", path.display(), String::from_utf8_lossy(it.current()))),
            moment::Node::Folder(_) => None,
        });
        files.collect::<Vec<_>>().join(" ").replace('\0', "0")
    };
    (0..2000).map(|_| describe(moment.cut_power(&mut random))).collect()
}

#[test]
fn only_what_was_synced_is_sure() {
    let saved = "write a x; sync a; sync .";
    for (why, script, expected) in [
        ("a file and its name", saved.into(), &["a=x"][..]),
        ("a file alone", "write a x; sync a".into(), &["", "a=x"]),
        ("a name alone", "write a xy; sync .".into(), &["a=", "a=0", "a=00", "a=x", "a=xy"]),
        ("a sync that goes around", "write a x; sync-unseen a; sync .".into(), &["a=", "a=0", "a=x"]),
        ("the same bytes again", format!("{saved}; write a x"), &["a=", "a=0", "a=x"]),
        ("an append", "write a.log x; sync a.log; sync .; write a.log xy".into(), &["a.log=x", "a.log=x0", "a.log=xy"]),
        ("a rename", format!("{saved}; write b y; sync b; move b a"), &["a=x", "a=x b=y", "a=y"]),
        ("removals", format!("write b y; sync b; {saved}; remove a; remove b"), &["", "a=x", "a=x b=y", "b=y"]),
        ("a folder's own name", "make d; write d/a x; sync d/a; sync d".into(), &["", "d/a=x"]),
        (
            "a folder's removal",
            "make d; write d/a x; write d/b y; sync d/a; sync d/b; sync d; sync .; clear d".into(),
            &["", "d/a=x", "d/a=x d/b=y", "d/b=y"],
        ),
    ] {
        assert_eq!(Vec::from_iter(outcomes(&script)), expected, "{why}");
    }
}
