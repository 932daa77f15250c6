//! The few things that are asked of an object store, counted, and with errors that name the object.

use std::io;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use kelpie_host::fs::{self, access};
use kelpie_host::threads::blocking;
use kelpie_wire::Bytes;
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode};

use crate::identity::{self, Identity};
use crate::meters::{Counter, Meters};
use crate::{TierError, cause};

const DELETIONS_AT_ONCE: usize = 16;
/// What `file://` puts in the name of a file that it is still writing. It neither lists nor deletes those.
pub(crate) const DRAFT: char = '#';

/// One cluster's folder in an object store.
#[derive(Debug)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    pub(crate) root: Path,
    /// The directory that the URL names, if the store is one.
    directory: Option<PathBuf>,
    /// Whether it has warned that other users can read that directory.
    is_known_open: AtomicBool,
    pub(crate) identity: Identity,
    pub(crate) meters: Meters,
    #[cfg(test)]
    pub(crate) weather: crate::tests::Weather,
}

/// The names directly in a folder.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub(crate) folders: Vec<String>,
    pub(crate) objects: Vec<String>,
}

impl Store {
    /// A cluster's folder among objects that no URL names, such as those of a simulation.
    pub fn over(objects: Arc<dyn ObjectStore>, cluster_id: &str) -> Self {
        Self::new(objects, Path::from(cluster_id), None)
    }

    pub(crate) fn new(objects: Arc<dyn ObjectStore>, root: Path, directory: Option<PathBuf>) -> Self {
        Self {
            objects,
            root,
            directory,
            is_known_open: AtomicBool::new(false),
            identity: Identity::default(),
            meters: Meters::default(),
            #[cfg(test)]
            weather: Default::default(),
        }
    }

    pub(crate) async fn read(&self, object: &Path) -> Result<Bytes, TierError> {
        let whole = async { self.objects.get(object).await?.bytes().await };
        let contents = self.request("read", object, &self.meters.reads, whole).await?;
        self.meters.read_bytes.add(contents.len());
        Ok(contents)
    }

    pub(crate) async fn read_range(&self, object: &Path, range: Range<usize>) -> Result<Bytes, TierError> {
        let (start, end) = (range.start as u64, range.end as u64);
        let part = async {
            match self.on_disk(object) {
                // The store's own read zeroes its buffer first, which is a tenth of the cost of a replay.
                Some(path) => {
                    blocking(move || fs::read_range(path, start..end)).await.map(Bytes::from).map_err(file_error)
                }
                None => self.objects.get_range(object, start..end).await,
            }
        };
        let contents = self.request("read", object, &self.meters.reads, part).await?;
        self.meters.read_bytes.add(contents.len());
        if contents.len() == range.len() { Ok(contents) } else { Err(TierError::damaged(object, "it is too short")) }
    }

    /// Under a name that nothing else has, or ever will.
    pub(crate) async fn write(&self, object: &Path, contents: Bytes) -> Result<(), TierError> {
        self.put(object, contents, PutMode::Overwrite).await
    }

    /// Fails if the object exists.
    pub(crate) async fn create(&self, object: &Path, contents: Bytes) -> Result<(), TierError> {
        self.put(object, contents, PutMode::Create).await
    }

    pub(crate) async fn list(&self, folder: &Path) -> Result<Listing, TierError> {
        let listing = async {
            self.check_mounted().await?;
            if let Some(folder) = self.on_disk(folder) {
                return blocking(move || list_on_disk(&folder)).await.map_err(file_error);
            }
            let found = self.objects.list_with_delimiter(Some(folder)).await?;
            let name = |path: &Path| path.filename().unwrap_or_default().to_owned();
            Ok(Listing {
                folders: found.common_prefixes.iter().map(name).collect(),
                objects: found.objects.iter().map(|object| name(&object.location)).collect(),
            })
        };
        self.request("list", folder, &self.meters.listings, listing).await
    }

    /// Deletes objects that [`Self::list`] named. Those that are gone already are no error.
    pub(crate) async fn delete(&self, folder: &Path, names: Vec<String>) -> Result<(), TierError> {
        let delete = async |name: String| {
            let object = folder.clone().join(&*name);
            let deletion = async {
                let deleted = match self.on_disk(folder) {
                    Some(folder) => blocking(move || fs::remove_file(folder.join(name))).await.map_err(file_error),
                    None => self.objects.delete(&object).await,
                };
                if matches!(deleted, Err(Error::NotFound { .. })) { Ok(()) } else { deleted }
            };
            self.request("delete", &object, &self.meters.deletions, deletion).await
        };
        stream::iter(names).map(delete).buffer_unordered(DELETIONS_AT_ONCE).try_collect().await
    }

    /// Elsewhere a folder goes with its last object. One that is not empty stays.
    pub(crate) async fn delete_folder(&self, folder: &Path) {
        if let Some(folder) = self.on_disk(folder) {
            let _ = blocking(move || fs::remove_dir(folder)).await;
        }
    }

    /// Closes the cluster's folder in a directory store. The directory itself may be other clusters' too.
    pub(crate) async fn close_to_others(&self) {
        let Some(folder) = self.on_disk(&self.root) else { return };
        if let Err(cause) = blocking(move || access::close_to_others(&folder)).await
            && !self.is_known_open.swap(true, Ordering::Relaxed)
        {
            tracing::warn!(folder = %self.root, %cause, "cannot close the store to other users; use chmod o-rwx");
        }
    }

    async fn put(&self, object: &Path, contents: Bytes, mode: PutMode) -> Result<(), TierError> {
        let size = contents.len();
        let put = async {
            self.check_mounted().await?;
            self.objects.put_opts(object, contents.into(), mode.into()).await?;
            self.check_mounted().await
        };
        self.request("write", object, &self.meters.writes, put).await?;
        self.meters.written_bytes.add(size);
        Ok(())
    }

    /// A directory can be unmounted between any two requests. It must not then pass for an empty store, nor be made again.
    async fn check_mounted(&self) -> object_store::Result<()> {
        let Some(directory) = self.directory.clone() else { return Ok(()) };
        let identity = self.identity.id().zip(self.on_disk(&self.identity_object()));
        let is_mounted = move || match identity {
            Some((id, path)) => fs::read(path).is_ok_and(|contents| identity::parse(&contents) == Some(id)),
            None => fs::is_dir(directory),
        };
        let unmounted = || Error::Generic { store: "file", source: "the store's directory is not there".into() };
        blocking(is_mounted).await.then_some(()).ok_or_else(unmounted)
    }

    fn on_disk(&self, path: &Path) -> Option<PathBuf> {
        self.directory.as_ref().map(|_| format!("/{path}").into())
    }

    async fn request<T>(
        &self,
        action: &'static str,
        object: &Path,
        counter: &Counter,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, TierError> {
        counter.add(1);
        #[cfg(test)]
        let request = self.weather.on(request);
        let outcome = self.meters.outages.watch(action, without_panic(request)).await;
        if outcome.is_ok() { &self.meters.successes } else { &self.meters.failures }.add(1);
        outcome.map_err(|error| match error {
            Error::NotFound { .. } if action == "read" => TierError::Missing { object: object.to_string() },
            error => TierError::Unavailable {
                action,
                object: object.to_string(),
                cause: cause::describe(&error),
                is_transient: cause::is_transient(&error),
            },
        })
    }
}

/// The library panics at a malformed credential, which may also come from a file or a service. That must show as a
/// failing store, and not end the task that asked.
async fn without_panic<T>(request: impl Future<Output = object_store::Result<T>>) -> object_store::Result<T> {
    let cause = "the environment's endpoint or credentials are malformed; look for a missing scheme or a stray newline";
    let outcome = AssertUnwindSafe(request).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(Error::Generic { store: "store", source: cause.into() }))
}

/// Unlike the store's own listing, it has the [drafts](DRAFT) that a crash leaves.
fn list_on_disk(folder: &std::path::Path) -> io::Result<Listing> {
    let mut listing = Listing::default();
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(listing),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let names = if entry.is_dir()? { &mut listing.folders } else { &mut listing.objects };
        names.extend(entry.file_name().into_string());
    }
    Ok(listing)
}

fn file_error(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => Error::NotFound { path: String::new(), source: cause.into() },
        _ => Error::Generic { store: "file", source: cause.into() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_in_the_library_fails_its_request() {
        let outcome = without_panic::<()>(async { panic!("an invalid header") }).await;
        assert!(outcome.is_err_and(|error| !cause::is_transient(&error)));
    }
}
