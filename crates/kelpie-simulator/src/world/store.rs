//! An object store in memory, which may be slow, fail or hang.
//!
//! Its objects' times of modification are the real machine's. Kelpie reads none.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use parking_lot::Mutex;
use tokio::time::sleep;

use crate::clock::TICK;
use crate::entropy::{duration, one_in, pick};
use crate::report::{self, Kind};

/// Its clones are the same store.
#[derive(Debug, Clone, Default)]
pub(crate) struct Store {
    objects: Arc<InMemory>,
    weather: Arc<Mutex<Weather>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Weather {
    #[default]
    Fair,
    Slow,
    /// Half of the requests fail, before they have taken effect or after.
    Flaky,
    Down,
    /// Requests wait until the weather changes.
    Hung,
}

impl Store {
    pub(crate) fn set_weather(&self, weather: Weather) {
        *self.weather.lock() = weather;
    }

    /// Every object, with its name.
    pub(crate) fn contents(&self) -> Vec<(Path, Bytes)> {
        let read = async |ObjectMeta { location, .. }| {
            let contents = self.objects.get(&location).await?.bytes().await?;
            Ok((location, contents))
        };
        let all = self.objects.list(None).and_then(read).try_collect();
        all.now_or_never().and_then(Result::ok).expect("memory answers at once")
    }

    async fn request<T>(
        &self,
        kind: &'static str,
        object: &Path,
        effect: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        // At least a tick, so that nothing takes effect which a node asked for after its power was cut.
        sleep(TICK).await;
        self.travel().await;
        self.may_fail(self.weather() == Weather::Down)?;
        report::witness((kind, object));
        report::count(Kind::Work, kind, 1);
        let outcome = effect.await;
        self.travel().await;
        self.may_fail(false).and(outcome)
    }

    async fn travel(&self) {
        sleep(duration(if self.weather() == Weather::Slow { 0..1500 } else { 0..10 })).await;
        while self.weather() == Weather::Hung {
            sleep(duration(50..300)).await;
        }
    }

    fn may_fail(&self, must: bool) -> Result<()> {
        let fails = must || self.weather() == Weather::Flaky && one_in(4);
        if !fails {
            return Ok(());
        }
        let status = pick(["503 Service Unavailable", "500 Internal Server Error", "403 Forbidden"]);
        let source = format!("Server returned non-2xx status code: {status}: ").into();
        Err(Error::Generic { store: "simulated", source })
    }

    fn weather(&self) -> Weather {
        *self.weather.lock()
    }
}

impl fmt::Display for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a simulated store")
    }
}

fn unused() -> Error {
    Error::NotSupported { source: "the simulated store takes only the requests that Kelpie has made so far".into() }
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(&self, object: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.request("objects written", object, self.objects.put_opts(object, payload, options)).await
    }

    async fn get_opts(&self, object: &Path, options: GetOptions) -> Result<GetResult> {
        self.request("objects read", object, self.objects.get_opts(object, options)).await
    }

    fn delete_stream(&self, objects: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |object: Path| {
            let store = store.clone();
            async move {
                store.request("objects deleted", &object, store.objects.delete(&object)).await?;
                Ok(object)
            }
        };
        objects.and_then(delete).boxed()
    }

    async fn list_with_delimiter(&self, folder: Option<&Path>) -> Result<ListResult> {
        let listing = self.objects.list_with_delimiter(folder);
        self.request("folders of the store listed", &folder.cloned().unwrap_or_default(), listing).await
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        stream::iter([Err(unused())]).boxed()
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Err(unused())
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(unused())
    }
}
