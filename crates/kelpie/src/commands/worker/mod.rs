//! `kelpie worker`: the child's side of [`kelpie_worker`]. It is hidden, since only the console starts it.

mod contrast;
mod coverage;
mod line;
mod list;
mod shortlist;
mod undecoded;

use std::{io, process, thread};

use anyhow::{Context, bail};
use kelpie_worker::{Job, Mode, Progress};

use self::line::Line;
use crate::cluster::Cluster;
use crate::reporting;

pub(super) fn run() -> anyhow::Result<()> {
    kelpie_worker::impose_limits().context("cannot set the worker's limits")?;
    let Job { connection, mode, arguments } = Job::read(io::stdin().lock()).context("cannot read the worker's job")?;
    end_with_parent().context("cannot watch the worker's parent")?;
    let buckets = if let Mode::List { edges, .. } = &mode { list::empty_buckets(edges) } else { Vec::new() };
    reporting::during(Progress { buckets, ..Progress::default() }, || {
        match (mode, Line::parse(&arguments, Cluster::of_parent(&connection)?)?) {
            (Mode::List { keep, edges }, Line::Search(search)) => list::run(&search, keep, edges),
            (Mode::Contrast, Line::Search(search)) => contrast::run(&search),
            (Mode::Run, Line::Search(search)) => search.run(),
            (Mode::Run, Line::Replay(replay)) => replay.run(),
            (_, Line::Replay(_)) => bail!("only a search can be listed or compared"),
        }
    })
}

/// However the parent ends, that closes this process's stdin.
fn end_with_parent() -> io::Result<()> {
    let watch = || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(1)
    };
    thread::Builder::new().spawn(watch).map(drop)
}
