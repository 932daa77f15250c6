//! The ids that a classic group gives its members.
//!
//! They have Kafka's form, which tools show and some clients take apart: a name, a dash and a version 4 UUID. A static
//! member's also says when it was made. A classic group is not logged during a rebalance, so after a failover the log
//! may have an earlier id than the member was last given. The member must then join again, and not be fenced.

use crate::context::Context;
use crate::owned::Text;

/// Of the client id or instance id that a member id starts with.
const MAX_PREFIX_BYTES: usize = 255;
/// The second part of a UUID whose last part is a time, in milliseconds.
const STAMPED: u64 = 0x6b65;
const LAST_PART: u64 = (1 << 48) - 1;

pub(crate) fn for_dynamic(client_id: &str, cx: &mut Context<'_>) -> Text {
    let [second, last] = [cx.random.u64(..1 << 16), cx.random.u64(..=LAST_PART)];
    make(client_id, second, last, cx)
}

/// It is later than that of the member's `former` self, whatever the clock says.
pub(crate) fn for_static(instance_id: &str, former: Option<&str>, cx: &mut Context<'_>) -> Text {
    let earliest = former.and_then(stamp).map_or(0, |former| former + 1);
    make(instance_id, STAMPED, earliest.max(cx.now.wall.0.max(0) as u64).min(LAST_PART), cx)
}

/// Whether both ids say when they were made, and `id` was made after `other`.
pub(crate) fn is_later(id: &str, other: &str) -> bool {
    stamp(id).zip(stamp(other)).is_some_and(|(stamp, other)| stamp > other)
}

fn make(name: &str, second: u64, last: u64, cx: &mut Context<'_>) -> Text {
    let name = &name[..name.floor_char_boundary(MAX_PREFIX_BYTES)];
    let [first, third, fourth] = [32, 12, 14].map(|bits| cx.random.u64(..1 << bits));
    Text::copy(&format!("{name}-{first:08x}-{second:04x}-4{third:03x}-{:04x}-{last:012x}", 0x8000 | fourth))
}

fn stamp(id: &str) -> Option<u64> {
    let mut parts = id.rsplit('-').map(|part| u64::from_str_radix(part, 16).ok());
    let (last, second) = (parts.next()??, parts.nth(2)??);
    (second == STAMPED && last <= LAST_PART).then_some(last)
}
