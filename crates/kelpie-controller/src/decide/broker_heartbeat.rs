//! BrokerHeartbeat v0-v1 (KIP-631, KIP-858). It writes only when the broker is fenced or unfenced.
//!
//! A broker that wants to shut down is fenced at once, in the batch that moves its leaderships.

use kelpie_metadata::records::BrokerRegistrationChangeRecord as Change;
use kelpie_wire::messages::broker_heartbeat::{BrokerHeartbeatRequest, BrokerHeartbeatResponse};

use super::leadership::{self, Loss};
use super::{Context, Decision, Operation, Refusal};

impl Operation for BrokerHeartbeatRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let broker = context.sender(self.broker_id, self.broker_epoch)?;
        // A broker's epoch is the offset of its registration.
        let is_caught_up = self.current_metadata_offset >= broker.epoch;
        // A directory that has failed stays in the registration, so that its replacement is noticed.
        let has_no_disk = broker.log_dirs.iter().all(|dir| self.offline_log_dirs.contains(dir));
        let fenced = self.want_fence || self.want_shut_down || has_no_disk || (broker.fenced && !is_caught_up);

        let change = Change {
            broker_id: broker.id,
            broker_epoch: broker.epoch,
            fenced: match (broker.fenced, fenced) {
                (false, true) => Change::FENCE,
                (true, false) => Change::UNFENCE,
                _ => 0,
            },
            ..Default::default()
        };
        let records = match change.fenced != 0 {
            true => leadership::with_consequences(context, change.into(), broker.id, Loss::Nothing),
            false => Vec::new(),
        };
        let reply = BrokerHeartbeatResponse {
            is_caught_up,
            is_fenced: fenced,
            should_shut_down: self.want_shut_down,
            ..Default::default()
        };
        Ok(Decision { records, reply })
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        BrokerHeartbeatResponse { error_code: refusal.code, ..Default::default() }
    }
}

#[cfg(test)]
mod tests {
    use kelpie_wire::{ErrorCode, NodeId};

    use super::super::fixture::{Cluster, registration};
    use super::*;

    #[test]
    fn a_broker_is_unfenced_once_it_has_seen_its_registration_and_asks() {
        let mut cluster = Cluster::of(0);
        cluster.run(registration(1, 0));
        let beat = cluster.heartbeat(1);
        let stale = cluster.run(BrokerHeartbeatRequest { broker_epoch: 99, ..beat.clone() });
        assert_eq!(stale.error_code, ErrorCode::STALE_BROKER_EPOCH);
        assert!(cluster.run(BrokerHeartbeatRequest { current_metadata_offset: 0, ..beat.clone() }).is_fenced);
        assert!(cluster.run(BrokerHeartbeatRequest { want_fence: true, ..beat.clone() }).is_fenced);
        assert!(!cluster.run(beat.clone()).is_fenced);

        let end = cluster.image.end_offset();
        cluster.run(beat);
        assert_eq!(cluster.image.end_offset(), end, "a heartbeat that changes nothing writes nothing");
    }

    #[test]
    fn leadership_moves_on_and_waits_for_the_last_replica_in_sync() {
        let mut cluster = Cluster::of(2).with_topic("t", &[&[1, 2]]);
        for (broker, want_shut_down, expected) in [
            (1, true, (Some(2), 1, vec![2])),
            (2, true, (None, 2, vec![])),
            (1, false, (None, 2, vec![])),
            (2, false, (Some(2), 3, vec![2])),
        ] {
            let reply = cluster.run(BrokerHeartbeatRequest { want_shut_down, ..cluster.heartbeat(broker) });
            assert_eq!(reply.should_shut_down, want_shut_down);
            assert_eq!(cluster.leadership("t"), expected);
        }
    }

    #[test]
    fn a_broker_is_fenced_when_its_last_directory_fails() {
        let mut cluster = Cluster::of(1);
        let dirs = registration(1, 0).log_dirs;
        let one = BrokerHeartbeatRequest { offline_log_dirs: vec![dirs[0]], ..cluster.heartbeat(1) };
        assert!(!cluster.run(one).is_fenced);
        assert_eq!(cluster.image.broker(NodeId(1)).unwrap().log_dirs, dirs);
        assert!(cluster.run(BrokerHeartbeatRequest { offline_log_dirs: dirs, ..cluster.heartbeat(1) }).is_fenced);
    }
}
