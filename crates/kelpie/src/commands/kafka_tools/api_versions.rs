//! `kafka-broker-api-versions.sh`, which is the usual health check.

use std::collections::BTreeSet;

use anyhow::ensure;
use kelpie_client::Client;
use kelpie_wire::messages::ApiKey;
use kelpie_wire::messages::api_versions::ApiVersion;

use crate::terminal::{self, escape};

/// As in Kafka, a broker that cannot be reached gets a line and is no failure. Health checks count on that, since an
/// address that is advertised for the host often leads nowhere inside the container.
pub(super) async fn print(client: &Client) -> anyhow::Result<()> {
    let metadata = client.metadata(&BTreeSet::new()).await?;
    ensure!(!metadata.brokers.is_empty(), "the cluster has no broker that is serving");
    for (id, broker) in &metadata.brokers {
        let rack = metadata.racks.get(id).map_or("null", |rack| rack);
        let name = format!("{} (id: {id} rack: {rack} isFenced: false)", broker.address);
        let answer = match client.api_versions(broker).await {
            Ok(apis) => format!("(\n{}\n)", Vec::from_iter(apis.iter().map(line)).join(",\n")),
            Err(error) => format!("ERROR: {}", escape(&error.to_string())),
        };
        terminal::print(&format!("{} -> {answer}\n", escape(&name)))?;
    }
    Ok(())
}

fn line(&ApiVersion { api_key, min_version, max_version }: &ApiVersion) -> String {
    let name = ApiKey::of_kafka(api_key).map_or("UNKNOWN".into(), |key| format!("{key:?}"));
    if min_version == max_version {
        format!("\t{name}({api_key}): {max_version}")
    } else {
        format!("\t{name}({api_key}): {min_version} to {max_version}")
    }
}
