//! What a power cut may leave in a file.

use std::sync::Arc;

use fastrand::Rng;

/// Far less than on any disk, so that small records are torn as large ones would be.
const SECTOR_BYTES: usize = 32;

/// What a file had at its last sync, and all that it has had since.
#[derive(Debug, Clone)]
pub(crate) struct Contents {
    versions: Vec<Arc<[u8]>>,
}

impl Contents {
    pub(crate) fn synced(bytes: Arc<[u8]>) -> Self {
        Self { versions: vec![bytes] }
    }

    pub(crate) fn current(&self) -> &Arc<[u8]> {
        self.versions.last().unwrap()
    }

    pub(crate) fn change(&mut self, bytes: Arc<[u8]>) {
        self.versions.push(bytes);
    }

    pub(crate) fn sync(&mut self) {
        self.versions.drain(..self.versions.len() - 1);
    }

    pub(crate) fn oldest(&self) -> Arc<[u8]> {
        Arc::clone(&self.versions[0])
    }

    /// Any one version, or a length between those of two with each sector from any, and zeros where that had none.
    pub(crate) fn after_cut(&self, random: &mut Rng) -> Arc<[u8]> {
        let any = |random: &mut Rng| random.choice(&self.versions).unwrap();
        let main = if random.bool() { self.current() } else { any(random) };
        if self.versions.len() == 1 || random.bool() {
            return Arc::clone(main);
        }
        let other = any(random).len();
        let len = if random.bool() { main.len() } else { random.usize(other.min(main.len())..=other.max(main.len())) };
        let (mut bytes, odds) = (vec![0; len], random.choice([1, 2, 8]).unwrap());
        for (number, sector) in bytes.chunks_mut(SECTOR_BYTES).enumerate() {
            let version = if random.u8(..odds) == 0 { any(random) } else { main };
            let rest = version.get(number * SECTOR_BYTES..).unwrap_or_default();
            let len = rest.len().min(sector.len());
            sector[..len].copy_from_slice(&rest[..len]);
        }
        bytes.into()
    }
}
