//! An export or a redrive, from its confirmation to its end.

pub(crate) mod review;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::IntoResponse;
use futures_util::stream;

use crate::layout::{Page, Reply};
use crate::places;
use crate::problem::Problem;
use crate::transfers::{Destination, State, Transfer};
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::{amount, number};

const REFRESH: Duration = Duration::from_millis(400);
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Template)]
#[template(path = "transfer.html")]
struct TransferPage<'a> {
    path: &'a str,
    title: &'a str,
    transfer: &'a Transfer,
    state: &'a State,
}

fn find(visit: &Visit) -> Result<(Arc<Transfer>, Link), Problem> {
    let name: String = visit.capture("name")?;
    let transfer = visit.console.transfers.get(&name).ok_or_else(Problem::expired)?;
    Ok((transfer, Link::to(format!("/transfers/{name}"))))
}

pub(crate) async fn confirm(visit: Visit) -> Result<Reply, Problem> {
    let (transfer, link) = find(&visit)?;
    if transfer.is_change() {
        visit.ensure_writable()?;
    }
    let Visit { console, reader, .. } = visit;
    transfer.start(&console.cluster.client, &console.cluster.launcher, reader, &console.ledger).await?;
    Ok(Reply::SeeOther(link))
}

pub(crate) async fn stop(visit: Visit) -> Result<Reply, Problem> {
    let (transfer, link) = find(&visit)?;
    transfer.stop(visit.reader);
    Ok(Reply::SeeOther(link))
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    let (transfer, link) = find(&visit)?;
    let Some(state) = transfer.state() else { return Ok(Reply::SeeOther(transfer.order.origin.clone())) };
    let title = match &transfer.order.destination {
        Destination::File(_) => format!("Export of {}", transfer.order.source.name),
        Destination::Topic(topic) => format!("Redrive from {} to {topic}", transfer.order.source.name),
    };
    let page =
        Page::new(&title, &TransferPage { path: link.path(), title: &title, transfer: &transfer, state: &state });
    Ok(page.refreshed(state.ending.is_none().then_some(REFRESH)).into())
}

pub(crate) async fn file(visit: Visit) -> Result<Reply, Problem> {
    let (transfer, link) = find(&visit)?;
    let (Some(file), Destination::File(extension)) =
        (transfer.state().and_then(|it| it.file), &transfer.order.destination)
    else {
        return Ok(Reply::SeeOther(link));
    };
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{}.{extension}\"", transfer.order.source.name)),
        (CONTENT_LENGTH, file.metadata().map_err(Problem::failed)?.len().to_string()),
    ];
    Ok(Reply::Other((headers, Body::from_stream(stream::try_unfold((file, 0), next_chunk))).into_response()))
}

type Cursor = (Arc<File>, u64);

/// It reads at a position of its own, since several readers may be downloading the file.
async fn next_chunk((file, position): Cursor) -> io::Result<Option<(Vec<u8>, Cursor)>> {
    let read = move || {
        let mut chunk = vec![0; CHUNK_BYTES];
        let length = file.read_at(&mut chunk, position)?;
        chunk.truncate(length);
        Ok((length > 0).then_some((chunk, (file, position + length as u64))))
    };
    tokio::task::spawn_blocking(read).await?
}
