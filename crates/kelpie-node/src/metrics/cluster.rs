//! The health of replication and of the quorum, as one node sees it.

use kelpie_controller::Controller;
use kelpie_metrics::{Kind, Page};
use kelpie_replicas::cluster::ControllerLink;
use kelpie_replicas::{Catalog, has_min_isr};

pub(super) fn write_broker(page: &mut Page, catalog: &Catalog, controller: &ControllerLink) {
    let led = || catalog.states().filter(|(_, _, state)| state.leader == Some(catalog.node));
    let too_few = led().filter(|(topic, _, state)| !has_min_isr(state, topic.rules.min_insync_replicas()));
    let fenced = catalog.image.brokers().filter(|broker| broker.fenced).count();
    for (name, help, value) in [
        ("kelpie_led_partitions", "Partitions that this broker leads.", led().count()),
        (
            "kelpie_under_replicated_partitions",
            "Those of them with a replica out of sync.",
            led().filter(|it| it.2.is_under_replicated()).count(),
        ),
        ("kelpie_under_min_isr_partitions", "Those of them that refuse acks=all.", too_few.count()),
        (
            "kelpie_leaderless_partitions",
            "Partitions in the cluster without a leader.",
            catalog.states().filter(|it| it.2.leader.is_none()).count(),
        ),
        ("kelpie_live_brokers", "Brokers in the cluster that serve.", catalog.image.brokers().count() - fenced),
        ("kelpie_fenced_brokers", "Brokers that are registered, and do not.", fenced),
        (
            "kelpie_metadata_offset",
            "How much of the metadata log this broker has applied.",
            catalog.image.end_offset().0 as usize,
        ),
    ] {
        page.family(name, Kind::Gauge, help).sample(&[], value);
    }
    let active = controller.active().borrow().as_ref().map_or(-1, |active| active.id.0);
    page.family("kelpie_active_controller_id", Kind::Gauge, "The controller that this broker is in touch with, or -1.")
        .sample(&[], active);
}

pub(super) fn write_controller(page: &mut Page, controller: &Controller) {
    let (active_controller, (voters, in_touch)) =
        (controller.active_controller().borrow().clone(), controller.voters());
    for (name, help, value) in [
        ("kelpie_quorum_is_leader", "1 on the active controller.", Some(active_controller.is_leading.into())),
        ("kelpie_quorum_epoch", "Rises with every election of a controller.", Some(active_controller.epoch.0.into())),
        (
            "kelpie_quorum_offset",
            "How much of the metadata log this controller has applied.",
            Some(controller.images().borrow().end_offset().0),
        ),
        ("kelpie_quorum_voters", "The controllers that vote.", Some(voters as i64)),
        (
            "kelpie_quorum_live_voters",
            "Those that the active controller is in touch with.",
            active_controller.is_leading.then_some(in_touch as i64),
        ),
    ] {
        if let Some(value) = value {
            page.family(name, Kind::Gauge, help).sample(&[], value);
        }
    }
}
