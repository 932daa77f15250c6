//! The brokers, the quorum, and the partitions that are unhealthy.

use askama::Template;
use kelpie_client::{Quorum, QuorumMember};
use kelpie_ops::cluster::{BrokerHealth, BrokerState, Health, QuorumHealth, Unhealthy};
use kelpie_words::{Tone, cluster, duration, some_of};

use super::{class, or_unknown};
use crate::layout::{LIVE, Page, Reply};
use crate::places;
use crate::problem::Problem;
use crate::visit::{Visit, latest};
use crate::web::paging::{PAGE_ROWS, Paged};
use crate::web::text::{amount, number, sentence};

#[derive(Template)]
#[template(path = "cluster.html")]
struct ClusterPage<'a> {
    health: &'a Health,
    troubles: Vec<(Tone, String)>,
    brokers: Paged<&'a BrokerHealth>,
    quorum_title: String,
    members: Paged<Member<'a>>,
    unhealthy: Paged<&'a Unhealthy>,
    notes: Vec<String>,
    command: String,
}

struct Member<'a> {
    node: &'a QuorumMember,
    role: &'static str,
    contact: String,
    trouble: Option<&'static str>,
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    let health = &*latest(&visit.console.health).await?;
    let quorum = if let QuorumHealth::Led(quorum) = &health.quorum { Some(quorum) } else { None };
    let members = quorum.into_iter().flat_map(|quorum| members(quorum, health));
    let page = ClusterPage {
        health,
        troubles: cluster::troubles(health),
        brokers: Paged::of(&health.brokers, "brokers", &visit.link, |broker| broker),
        quorum_title: cluster::quorum(&health.quorum).into_iter().map(|(_, line)| line).collect::<Vec<_>>().join(" "),
        members: Paged::of(members, "nodes", &visit.link, |member| member),
        unhealthy: Paged::of(&health.unhealthy, "partitions", &visit.link, |partition| partition),
        notes: cluster::single_replica(health).into_iter().chain(cluster::gaps(health).take(PAGE_ROWS)).collect(),
        command: visit.advice().cluster(),
    };
    Ok(Page::new("Cluster", &page).refreshed(LIVE).into())
}

fn members<'a>(quorum: &'a Quorum, health: &'a Health) -> impl Iterator<Item = Member<'a>> {
    cluster::roles(quorum).map(|(role, node)| Member {
        node,
        role,
        contact: or_unknown(node.silence.map(|silence| format!("{} ago", duration(silence)))),
        trouble: cluster::member_trouble(node, &health.not_serving),
    })
}

fn broker_class(broker: &BrokerHealth) -> &'static str {
    if matches!(broker.state, BrokerState::Live) && broker.troubles.is_empty() { "good" } else { "bad" }
}
