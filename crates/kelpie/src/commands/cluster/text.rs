//! A cluster's health, for people. It stays short however many partitions there are.

use std::collections::BTreeSet;

use kelpie_client::{Error, Quorum, QuorumMember};
use kelpie_ops::cluster::{BrokerHealth, BrokerState, Health, QuorumHealth, Unhealthy};
use kelpie_wire::NodeId;
use kelpie_words::cluster::{
    gaps, member_trouble, quorum, roles, single_replica, state_name, storage_troubles, trouble, verdict,
};

use crate::table::Column::{Left, Right};
use crate::table::{Table, cell};
use crate::terminal::words::{self, count, some_of};
use crate::terminal::{Palette, Tone, escape};

const MAX_ROWS: usize = 20;
const MAX_GAPS: usize = 5;

pub(super) fn render(health: &Health, palette: Palette) -> String {
    let line = |tone, text: &str| palette.paint(tone, &escape(text)) + "\n";
    let title = format!("Cluster {} has {}.", cell(health.id.as_ref()), count(health.brokers.len(), "broker"));
    let nodes = match &health.quorum {
        QuorumHealth::Led(quorum) => Some(members(quorum, &health.not_serving).render(palette)),
        _ => None,
    };
    let sections = [
        line(Tone::Plain, &title) + &brokers(&health.brokers).render(palette),
        storage(health).map(|sentence| line(Tone::Failure, &sentence)).collect(),
        quorum(&health.quorum).iter().map(|(tone, sentence)| line(*tone, sentence)).chain(nodes).collect(),
        line(Tone::Plain, &verdict(health)) + &troubles(&health.unhealthy, palette),
        single_replica(health).map(|sentence| line(Tone::Plain, &sentence)).unwrap_or_default(),
        gaps(health).take(MAX_GAPS).map(|sentence| line(Tone::Warning, &sentence)).collect(),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn brokers(brokers: &[BrokerHealth]) -> Table {
    let columns = vec![Right("BROKER"), Left("ADDRESS"), Left("RACK"), Left("STATE"), Right("LEADS"), Right("HOLDS")];
    let mut table = Table::new(columns);
    for BrokerHealth { id, address, rack, state, leads, holds, troubles } in brokers {
        let (tone, remark) = match state {
            BrokerState::Live if troubles.is_empty() => (Tone::Plain, String::new()),
            BrokerState::Live => (Tone::Failure, String::new()),
            BrokerState::Fenced | BrokerState::Absent => (Tone::Warning, String::new()),
            BrokerState::Unreachable(Error::Advertised { fault, .. }) => (Tone::Failure, fault.symptom()),
            BrokerState::Unreachable(error) => (Tone::Failure, error.to_string()),
        };
        let place = [id.to_string(), cell(address.as_ref()), cell(rack.as_ref())];
        let load = [state_name(state).to_owned(), leads.to_string(), holds.to_string()];
        table.push_in(tone, place.into_iter().chain(load), &remark);
    }
    table
}

fn storage(health: &Health) -> impl Iterator<Item = String> {
    let more = storage_troubles(health).skip(MAX_ROWS).count();
    storage_troubles(health).take(MAX_ROWS).chain((more > 0).then(|| format!("And {more} more, which --json lists.")))
}

fn members(quorum: &Quorum, not_serving: &BTreeSet<NodeId>) -> Table {
    let columns =
        vec![Right("NODE"), Left("ROLE"), Right("LAG"), Right("LAST-CONTACT"), Left("ADDRESS"), Left("DIRECTORY")];
    let mut table = Table::new(columns);
    for (role, member) in roles(quorum) {
        let QuorumMember { id, directory, address, lag, silence } = member;
        let contact = cell(silence.map(|silence| format!("{} ago", words::duration(silence))));
        let cells = [id.to_string(), role.to_owned(), cell(*lag), contact, cell(address.as_ref()), cell(*directory)];
        let (tone, remark) = member_trouble(member, not_serving).map_or((Tone::Plain, ""), |it| (Tone::Warning, it));
        table.push_in(tone, cells, remark);
    }
    table
}

/// A row for the partitions of a topic that have the same trouble.
fn troubles(unhealthy: &[Unhealthy], palette: Palette) -> String {
    if unhealthy.is_empty() {
        return String::new();
    }
    let mut table = Table::new(vec![Left("TOPIC"), Left("TROUBLE"), Left("OUT-OF-SYNC"), Left("PARTITIONS")]);
    let mut rows = unhealthy.chunk_by(|a, b| (a.trouble, &a.partition.topic) == (b.trouble, &b.partition.topic));
    for alike in rows.by_ref().take(MAX_ROWS) {
        let (tone, trouble) = trouble(alike[0].trouble);
        let behind: BTreeSet<_> = alike.iter().flat_map(Unhealthy::behind).collect();
        let behind = cell((!behind.is_empty()).then(|| some_of(behind)));
        let partitions = some_of(alike.iter().map(|each| each.partition.partition));
        table.push_in(tone, [alike[0].partition.topic.to_string(), trouble.to_owned(), behind, partitions], "");
    }
    match rows.flatten().count() {
        0 => {}
        more => table.push([], &format!("and {more} more, which --json lists")),
    }
    table.render(palette)
}
