//! What each kind of group calls the place where it stands.

use kelpie_ops::GroupKind;

/// The noun for a group's place in a partition.
pub fn position(kind: GroupKind) -> &'static str {
    match kind {
        GroupKind::Consumer => "commit",
        GroupKind::Share => "start offset",
    }
}
