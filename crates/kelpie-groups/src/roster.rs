//! A group's members, by member id and by instance id (KIP-345).

use std::collections::BTreeMap;
use std::ops::Deref;

use kelpie_wire::ErrorCode;

use crate::member_id;
use crate::owned::Text;

/// A member that may have an instance id, which outlives its member id.
pub(crate) trait Instance {
    fn instance_id(&self) -> Option<&Text>;
}

/// Who a request says that it is from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Identity<'a> {
    pub(crate) member_id: &'a str,
    pub(crate) instance_id: Option<&'a str>,
}

/// Reads as a map from member ids. A member's instance id changes only by [`Self::insert`].
#[derive(Debug, Default)]
pub(crate) struct Roster<Member> {
    members: BTreeMap<Text, Member>,
    member_ids: BTreeMap<Text, Text>,
}

impl<Member: Instance> Roster<Member> {
    pub(crate) fn insert(&mut self, id: Text, member: Member) {
        self.remove(&id);
        if let Some(instance_id) = member.instance_id() {
            self.member_ids.insert(instance_id.clone(), id.clone());
        }
        self.members.insert(id, member);
    }

    pub(crate) fn remove(&mut self, id: &Text) -> Option<Member> {
        let member = self.members.remove(id)?;
        if let Some(instance_id) = member.instance_id()
            && self.member_ids.get(instance_id) == Some(id)
        {
            self.member_ids.remove(instance_id);
        }
        Some(member)
    }

    pub(crate) fn get_mut(&mut self, id: &str) -> Option<&mut Member> {
        self.members.get_mut(id)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.members.values_mut()
    }

    /// The member that now has this instance id.
    pub(crate) fn holder_of(&self, instance_id: Option<&str>) -> Option<(&Text, &Member)> {
        self.members.get_key_value(self.member_ids.get(instance_id?)?)
    }

    /// The sender of a request. One whose instance id has passed to a later member is fenced.
    pub(crate) fn identify(&self, who: Identity<'_>) -> Result<(&Text, &Member), ErrorCode> {
        let found = match who.instance_id {
            Some(_) => self.holder_of(who.instance_id),
            None => self.members.get_key_value(who.member_id),
        };
        match found {
            None => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            Some((id, _)) if member_id::is_later(who.member_id, id) => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            Some((id, _)) if id.as_str() != who.member_id => Err(ErrorCode::FENCED_INSTANCE_ID),
            Some(found) => Ok(found),
        }
    }

    /// The member that a commit is from, or `None` if it need not be from one.
    pub(crate) fn committer(
        &self,
        who: Identity<'_>,
        epoch: i32,
        is_transactional: bool,
    ) -> Result<Option<&Member>, ErrorCode> {
        // Anyone may commit for an empty group. A producer from before KIP-447 cannot say whom it commits for.
        let is_anonymous = epoch == -1 && who.member_id.is_empty() && who.instance_id.is_none();
        if epoch < 0 && self.is_empty() || is_anonymous && is_transactional {
            return Ok(None);
        }
        self.members.get(who.member_id).map(Some).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
    }

    /// The member that an OffsetFetch is from, or `None` if it does not claim to be from one.
    pub(crate) fn fetcher(&self, member_id: Option<&str>, epoch: i32) -> Result<Option<&Member>, ErrorCode> {
        if member_id.is_none() && epoch < 0 {
            return Ok(None);
        }
        member_id.and_then(|id| self.members.get(id)).map(Some).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
    }

    /// The member that a LeaveGroup means. An operator names a static member by its instance id alone.
    pub(crate) fn identify_leaver(&self, who: Identity<'_>) -> Result<Text, ErrorCode> {
        match self.holder_of(who.instance_id) {
            Some((id, _)) if who.member_id.is_empty() => Ok(id.clone()),
            _ => Ok(self.identify(who)?.0.clone()),
        }
    }
}

impl<Member> Deref for Roster<Member> {
    type Target = BTreeMap<Text, Member>;

    fn deref(&self) -> &Self::Target {
        &self.members
    }
}
