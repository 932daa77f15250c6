//! A share group as ShareGroupDescribe shows it.

use kelpie_metadata::Image;
use kelpie_wire::Str;
use kelpie_wire::messages::share_group_describe::{self as wire, DescribedGroup};

use super::assignor;
use super::group::{Member, ShareGroup};
use crate::consumer::named;
use crate::owned::Text;

impl ShareGroup {
    pub(crate) fn describe(&self, group_id: Str, image: &Image) -> DescribedGroup {
        let describe = |(id, Member { profile, epoch, assigned, .. }): (&Text, &Member)| wire::Member {
            member_id: id.share(),
            rack_id: profile.rack_id.as_ref().map(Text::share),
            member_epoch: *epoch,
            client_id: profile.client_id.share(),
            client_host: profile.client_host.share(),
            subscribed_topic_names: profile.subscribed_topic_names.iter().map(Text::share).collect(),
            assignment: named(assigned.iter().copied(), image),
        };
        DescribedGroup {
            group_id,
            group_state: Str::from_static(self.state_name()),
            group_epoch: self.epoch,
            assignment_epoch: self.target_epoch,
            assignor_name: Str::from_static(assignor::NAME),
            members: self.members.iter().map(describe).collect(),
            ..Default::default()
        }
    }
}
