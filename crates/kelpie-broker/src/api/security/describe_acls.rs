//! DescribeAcls, v1 to v3.

use std::collections::BTreeMap;

use kelpie_metadata::acl::Operation::Describe;
use kelpie_metadata::acl::{self, Acl, Filter};
use kelpie_replicas::ReplicaManager;
use kelpie_wire::ErrorCode;
use kelpie_wire::frame::RequestHeader;
use kelpie_wire::messages::delete_acls;
use kelpie_wire::messages::describe_acls::{DescribeAclsRequest, DescribeAclsResponse, Entry, Resource};

use crate::api::{Handle, RequestContext};

impl Handle for DescribeAclsRequest {
    type Part = ReplicaManager;

    async fn handle(self, context: RequestContext<'_, Self::Part>, _: &RequestHeader) -> DescribeAclsResponse {
        match describe(self, context) {
            Ok(resources) => DescribeAclsResponse { resources, ..Default::default() },
            Err((error_code, message)) => {
                DescribeAclsResponse { error_code, error_message: message.map(Into::into), ..Default::default() }
            }
        }
    }
}

fn describe(
    request: DescribeAclsRequest,
    context: RequestContext<'_, ReplicaManager>,
) -> Result<Vec<Resource>, (ErrorCode, Option<&'static str>)> {
    let replicas = context.require(Describe, acl::Resource::Cluster).map_err(|code| (code, None))?;
    if !replicas.settings().security.has_authorizer {
        return Err((ErrorCode::SECURITY_DISABLED, Some("No Authorizer is configured on the broker")));
    }
    let asked = delete_acls::Filter {
        resource_type_filter: request.resource_type_filter,
        resource_name_filter: request.resource_name_filter,
        pattern_type_filter: request.pattern_type_filter,
        principal_filter: request.principal_filter,
        host_filter: request.host_filter,
        operation: request.operation,
        permission_type: request.permission_type,
    };
    let filter = Filter::new(&asked).map_err(|flaw| (ErrorCode::INVALID_REQUEST, Some(flaw)))?;
    let mut by_pattern = BTreeMap::<_, Vec<_>>::new();
    for rule in replicas.catalog().image.acls().iter().filter(|rule| filter.matches(rule)).cloned() {
        let Acl { id: _, resource_type, resource_name, pattern_type, principal, host, operation, permission_type } =
            rule;
        let entry = Entry { principal, host, operation, permission_type };
        by_pattern.entry((resource_type, resource_name, pattern_type)).or_default().push(entry);
    }
    let resource = |((resource_type, resource_name, pattern_type), acls)| Resource {
        resource_type,
        resource_name,
        pattern_type,
        acls,
    };
    Ok(by_pattern.into_iter().map(resource).collect())
}
