//! The pages that are being sent. Clients that do not read theirs cannot hold more memory than it allows.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_LENGTH;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use kelpie_host::threads::give_way_if_due;
use parking_lot::Mutex;

const MAX_BYTES: usize = 64 << 20;
/// What a connection copies out of its page at a time.
const CHUNK_BYTES: usize = 16 << 10;

/// The oldest page is first.
#[derive(Debug, Default)]
pub(crate) struct Outbox(Mutex<VecDeque<Arc<String>>>);

/// A response that breaks off if its page is pushed out of the outbox.
#[derive(Debug, Clone)]
pub(crate) struct Outgoing {
    text: Weak<String>,
    length: usize,
}

impl Outbox {
    /// The newest page is kept, whatever its size.
    pub(crate) fn add(&self, text: String) -> Outgoing {
        let (text, mut pages) = (Arc::new(text), self.0.lock());
        pages.retain(|page| Arc::weak_count(page) > 0);
        while !pages.is_empty() && pages.iter().chain([&text]).map(|page| page.len()).sum::<usize>() > MAX_BYTES {
            pages.pop_front();
        }
        pages.push_back(Arc::clone(&text));
        Outgoing { text: Arc::downgrade(&text), length: text.len() }
    }
}

impl IntoResponse for Outgoing {
    fn into_response(self) -> Response {
        let Self { text, length } = self;
        let chunks = (0..length).step_by(CHUNK_BYTES).map(move |start| {
            give_way_if_due();
            let text = text.upgrade().ok_or(io::ErrorKind::TimedOut)?;
            io::Result::Ok(Bytes::copy_from_slice(&text.as_bytes()[start..length.min(start + CHUNK_BYTES)]))
        });
        ([(CONTENT_LENGTH, length)], Body::from_stream(stream::iter(chunks))).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_page_that_is_not_read_gives_way_and_its_response_fails() {
        let outbox = Outbox::default();
        let length = MAX_BYTES / 3 + 1;
        let [first, second, third] = ["a", "b", "c"].map(|text| outbox.add(text.repeat(length)));
        let read = async |page: Outgoing| {
            axum::body::to_bytes(page.into_response().into_body(), MAX_BYTES).await.ok().map(|bytes| bytes.len())
        };
        assert_eq!([read(first).await, read(second).await, read(third).await], [None, Some(length), Some(length)]);
        outbox.add(String::new());
        assert_eq!(outbox.0.lock().len(), 1, "those that have been sent are dropped");
    }
}
