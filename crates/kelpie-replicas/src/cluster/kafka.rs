//! Whether a broker may join a cluster whose controllers are Apache Kafka's.

use kelpie_metadata::Lacks;
use kelpie_settings::Settings;

use super::{ControllerLink, MembershipError};

/// Decides whether to join, before registering would cost a Kafka broker on these directories its clean stop.
pub(super) async fn check_before_joining(link: &ControllerLink, settings: &Settings) -> Result<(), MembershipError> {
    if settings.tier.is_some() {
        return Err(MembershipError::TieringUnderKafka);
    }
    let (image, controller) = link.first_current_image().await;
    let lacks = image.lacks();
    if !lacks.is_empty() {
        return Err(Lacks { lacks, controller }.into());
    }
    Ok(kelpie_controller::kafka::check_broker(&image, settings.node_id)?)
}
