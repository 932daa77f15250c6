//! What a reader has reviewed, kept under a name until they confirm it. So what is carried out is what was shown.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::web::random_name;

const CAPACITY: usize = 64;
const LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub(crate) struct Shelf<T>(Mutex<VecDeque<Item<T>>>);

#[derive(Debug)]
struct Item<T> {
    name: String,
    value: Arc<T>,
    /// When it was last seen to be in use, or else when it was put here.
    used: Instant,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Shelf<T> {
    /// Makes room by dropping the oldest item that is not in use.
    pub(crate) fn put(&self, value: impl Into<Arc<T>>) -> String {
        let mut items = self.0.lock();
        if let Some(oldest) = items.iter().position(|item| !item.is_in_use()).filter(|_| items.len() >= CAPACITY) {
            items.remove(oldest);
        }
        let name = random_name();
        items.push_back(Item { name: name.clone(), value: value.into(), used: Instant::now() });
        name
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<T>> {
        self.0.lock().iter().find(|item| item.name == name).map(|item| Arc::clone(&item.value))
    }

    /// The name of the newest item of a kind.
    pub(crate) fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<String> {
        self.0.lock().iter().rfind(|item| is_wanted(&item.value)).map(|item| item.name.clone())
    }

    /// Drops what has lain for an hour.
    pub(crate) fn tidy(&self) {
        self.0.lock().retain_mut(|item| {
            if item.is_in_use() {
                item.used = Instant::now();
            }
            item.used.elapsed() < LIFETIME
        });
    }
}

impl<T> Item<T> {
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.value) > 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn what_is_in_use_outlasts_both_limits() {
        let shelf = Shelf::<usize>::default();
        let (used, idle) = (shelf.put(0), shelf.put(1));
        let _running = shelf.get(&used);
        let newest = (0..CAPACITY).map(|value| shelf.put(value)).collect::<Vec<_>>().pop().unwrap();
        assert_eq!([&used, &idle, &newest].map(|name| shelf.get(name).is_some()), [true, false, true]);
        tokio::time::advance(LIFETIME).await;
        shelf.tidy();
        assert_eq!([&used, &newest].map(|name| shelf.get(name).is_some()), [true, false]);
    }
}
