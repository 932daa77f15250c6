//! What the connections of one server share.

use std::sync::Arc;

use kelpie_host::threads::ThreadPool;
use kelpie_security::Security;
use kelpie_settings::Settings;

use crate::{Latencies, MemoryPool};

/// A broker has one and a controller another, so that no load on the one holds up the other.
#[derive(Debug)]
pub struct Transport {
    /// For the limits on sizes and times.
    pub settings: Arc<Settings>,
    /// Who may connect.
    pub security: Arc<Security>,
    /// For the requests that are being read, and the responses that are being sent.
    pub memory: Arc<MemoryPool>,
    /// Reads the parts of a response that have left the page cache.
    pub cold_reads: ThreadPool,
    /// `None` if nobody will ask for them.
    pub latencies: Option<Arc<Latencies>>,
}
