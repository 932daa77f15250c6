//! The settings that a share group has now.

use kelpie_metadata::SHARE_VERSION_FEATURE;
use kelpie_replicas::ReplicaManager;
use kelpie_settings::ShareGroupSettings;
use kelpie_share::Rules;
use kelpie_wire::IsolationLevel;

pub(crate) struct Policy {
    pub(crate) settings: ShareGroupSettings,
    pub(crate) rules: Rules,
}

impl Policy {
    pub(crate) fn of(replicas: &ReplicaManager, group_id: &str) -> Self {
        replicas.with_image(|image| {
            let settings = replicas.settings().groups.share.of_group(image.group_configs(group_id));
            Self { rules: Rules::new(&settings, image.feature(SHARE_VERSION_FEATURE)), settings }
        })
    }

    pub(crate) fn isolation(&self) -> IsolationLevel {
        if self.settings.reads_committed { IsolationLevel::ReadCommitted } else { IsolationLevel::ReadUncommitted }
    }

    pub(crate) fn lock_timeout_ms(&self) -> i32 {
        self.rules.lock_duration.as_millis().try_into().unwrap_or(i32::MAX)
    }
}
