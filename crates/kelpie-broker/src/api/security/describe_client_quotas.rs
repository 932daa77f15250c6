//! DescribeClientQuotas, v0 and v1 (KIP-546).

use kelpie_metadata::acl::Operation::DescribeConfigs;
use kelpie_metadata::acl::Resource;
use kelpie_metadata::quota::{CLIENT_ID, IP, USER};
use kelpie_replicas::ReplicaManager;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::alter_client_quotas::EntityPart;
use kelpie_wire::messages::describe_client_quotas::{
    Component, DescribeClientQuotasRequest, DescribeClientQuotasResponse, Entry, Value,
};

use crate::api::{Handle, RequestContext};

const EXACT: i8 = 0;
const DEFAULT: i8 = 1;
const ANY: i8 = 2;

type Refusal = (ErrorCode, &'static str);

impl Handle for DescribeClientQuotasRequest {
    type Part = ReplicaManager;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DescribeClientQuotasResponse {
        match describe(&self, context) {
            Ok(entries) => DescribeClientQuotasResponse { entries: Some(entries), ..Default::default() },
            Err((error_code, message)) => {
                DescribeClientQuotasResponse { error_code, error_message: Some(message.into()), ..Default::default() }
            }
        }
    }
}

fn describe(
    request: &DescribeClientQuotasRequest,
    context: RequestContext<'_, ReplicaManager>,
) -> Result<Vec<Entry>, Refusal> {
    let replicas =
        context.require(DescribeConfigs, Resource::Cluster).map_err(|code| (code, "Authorization failed."))?;
    check(&request.components)?;
    let fits = |wanted: &Component, part: &EntityPart| {
        part.entity_type == wanted.entity_type && (wanted.match_type == ANY || part.entity_name == wanted.r#match)
    };
    let is_asked = |entity: &[EntityPart]| {
        request.components.iter().all(|wanted| entity.iter().any(|part| fits(wanted, part)))
            && !(request.strict && entity.len() > request.components.len())
    };
    let catalog = replicas.catalog();
    let entries = catalog.image.quotas().iter().filter(|(entity, _)| is_asked(entity)).map(|(entity, values)| Entry {
        entity: entity.to_vec(),
        values: values.iter().map(|(key, &value)| Value { key: key.clone(), value }).collect(),
    });
    Ok(entries.collect())
}

fn check(components: &[Component]) -> Result<(), Refusal> {
    let invalid = |message| Err((ErrorCode::INVALID_REQUEST, message));
    for (number, Component { entity_type, match_type, r#match }) in components.iter().enumerate() {
        if entity_type.is_empty() || components[..number].iter().any(|earlier| earlier.entity_type == *entity_type) {
            return invalid("Each component of a filter needs a type of its own.");
        } else if ![USER, CLIENT_ID, IP].contains(&&**entity_type) {
            return Err((ErrorCode::UNSUPPORTED_VERSION, "The types of entity are user, client-id and ip."));
        } else if !matches!((*match_type, r#match), (EXACT, Some(_)) | (DEFAULT | ANY, None)) {
            return invalid("An exact match needs a name, and no other may have one.");
        } else if entity_type == IP && components.len() > 1 {
            return invalid("A filter on ip can have no other component.");
        }
    }
    Ok(())
}
