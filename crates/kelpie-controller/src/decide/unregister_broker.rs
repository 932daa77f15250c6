//! UnregisterBroker v0. The broker's replicas stay assigned to its id, for a replacement or a reassignment to take.

use kelpie_metadata::records::UnregisterBrokerRecord;
use kelpie_wire::ErrorCode;
use kelpie_wire::messages::unregister_broker::{UnregisterBrokerRequest, UnregisterBrokerResponse};

use super::leadership::{self, Loss};
use super::{Context, Decision, Operation, Refusal};

impl Operation for UnregisterBrokerRequest {
    fn decide(&self, context: &mut Context<'_>) -> Result<Decision<Self::Response>, Refusal> {
        let Some(broker) = context.image.broker(self.broker_id) else {
            let message = format!("Broker ID {} is not currently registered", self.broker_id);
            return Err(Refusal::new(ErrorCode::BROKER_ID_NOT_REGISTERED, message));
        };
        let record = UnregisterBrokerRecord { broker_id: broker.id, broker_epoch: broker.epoch };
        let records = leadership::with_consequences(context, record.into(), broker.id, Loss::Everything);
        Ok(Decision { records, reply: UnregisterBrokerResponse { error_message: None, ..Default::default() } })
    }

    fn refuse(&self, refusal: &Refusal) -> Self::Response {
        let (error_code, error_message) = Refusal::fields(Some(refusal));
        UnregisterBrokerResponse { throttle_time_ms: 0, error_code, error_message }
    }
}
