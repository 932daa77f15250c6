//! The bytes that `produce` reads: a file, which can be read twice, or a pipe, of which only the head can.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;
use std::{iter, thread};

use anyhow::Context;
use kelpie_ops::produce::MAX_JSON_BYTES;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

const CHUNK_BYTES: usize = 64 << 10;
/// How far reading may run ahead of the brokers.
const CHUNKS_AHEAD: usize = 64;
/// A pipe's head ends at this size, after this long, or with the first such pause.
const HEAD_BYTES: usize = 16 << 20;
const HEAD_TIME: Duration = Duration::from_secs(2);
const HEAD_PAUSE: Duration = Duration::from_millis(250);

/// A piece of the input. The last is empty or an error.
type Chunk = io::Result<Vec<u8>>;

#[derive(Debug)]
pub(super) struct Source {
    /// A regular file, and where in it the input starts.
    file: Option<(File, u64)>,
    head: VecDeque<Vec<u8>>,
    chunks: mpsc::Receiver<Chunk>,
}

impl Source {
    /// Opens a file, or else stdin.
    pub(super) fn open(path: Option<&Path>) -> anyhow::Result<Self> {
        let open = || {
            let mut input = match path {
                Some(path) => File::open(path)?,
                None => io::stdin().as_fd().try_clone_to_owned()?.into(),
            };
            let is_file = input.metadata()?.is_file();
            let file = if is_file { Some((input.try_clone()?, input.stream_position()?)) } else { None };
            io::Result::Ok(Self { file, head: VecDeque::new(), chunks: read_ahead(input) })
        };
        open().with_context(|| format!("cannot read {}", path.unwrap_or(Path::new("the input")).display()))
    }

    pub(super) fn is_file(&self) -> bool {
        self.file.is_some()
    }

    /// Sets the head of a pipe aside. It goes on for as long as `is_enough` says no to each chunk.
    pub(super) async fn gather_head(&mut self, mut is_enough: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
        let mut bytes = 0;
        let mut deadline = None;
        while !self.is_file() && bytes < deadline.map_or(MAX_JSON_BYTES, |_| HEAD_BYTES) {
            let chunk = match deadline {
                None => self.chunks.recv().await,
                Some(deadline) if Instant::now() >= deadline => None,
                Some(_) => timeout_at(Instant::now() + HEAD_PAUSE, self.chunks.recv()).await.unwrap_or(None),
            };
            let Some(chunk) = chunk.transpose()? else { break };
            deadline = deadline.or_else(|| is_enough(&chunk).then(|| Instant::now() + HEAD_TIME));
            bytes += chunk.len();
            self.head.push_back(chunk);
        }
        Ok(())
    }

    /// All of a file, or the head of a pipe, without using it up.
    pub(super) fn preview(&self) -> Box<dyn Iterator<Item = Chunk> + '_> {
        let Some((file, start)) = &self.file else { return Box::new(self.head.iter().cloned().map(Ok)) };
        let mut position = *start;
        Box::new(chunks(move |buffer| file.read_at(buffer, position).inspect(|&read| position += read as u64)))
    }

    pub(super) async fn next(&mut self) -> Option<Chunk> {
        match self.head.pop_front() {
            Some(chunk) => Some(Ok(chunk)),
            None => self.chunks.recv().await,
        }
    }

    /// Whether the next chunk has yet to come.
    pub(super) fn is_idle(&self) -> bool {
        self.head.is_empty() && self.chunks.is_empty()
    }
}

fn read_ahead(mut input: File) -> mpsc::Receiver<Chunk> {
    let (sender, receiver) = mpsc::channel(CHUNKS_AHEAD);
    thread::spawn(move || chunks(|buffer| input.read(buffer)).try_for_each(|chunk| sender.blocking_send(chunk)));
    receiver
}

fn chunks(mut read: impl FnMut(&mut [u8]) -> io::Result<usize>) -> impl Iterator<Item = Chunk> {
    let (mut buffer, mut has_ended) = (vec![0; CHUNK_BYTES], false);
    iter::from_fn(move || {
        let chunk = (!has_ended).then(|| read(&mut buffer))?.map(|length| buffer[..length].to_vec());
        has_ended = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
        Some(chunk)
    })
}
