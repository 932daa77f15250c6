//! The APIs of consumer groups. `kelpie-groups` has the rules.

mod describe;
mod membership;
mod offsets;

use kelpie_groups::Client;
use kelpie_wire::frame::RequestHeader;

use super::Caller;

impl Caller {
    fn as_client<'a>(&'a self, header: &'a RequestHeader) -> Client<'a> {
        Client { id: header.client_id.as_deref().unwrap_or_default(), host: &self.host, version: header.version }
    }
}
