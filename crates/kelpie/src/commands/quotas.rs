//! `kelpie quotas`: list, set and delete client quotas.

use std::collections::BTreeMap;
use std::net::IpAddr;

use anyhow::{bail, ensure};
use kelpie_client::{QuotaEntity, Quotas};
use kelpie_ops::quotas;
use kelpie_wire::Str;
use kelpie_words::access;
use serde_json::{Value, json};

use super::deleting::Deletion;
use super::naming::name;
use crate::cluster::{self, Cluster};
use crate::exit::UsageError;
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::terminal::{self, words};

const EXAMPLES: &str = "\
Examples:
  kelpie quotas                                                  every quota
  kelpie quotas set --user billing consumer_byte_rate=10MiB      a second, on each broker
  kelpie quotas set --default-user producer_byte_rate=50MiB      for each user without a quota of its own
  kelpie quotas delete --user billing consumer_byte_rate         asks first; a script adds --yes";

const KEYS: [&str; 5] = [
    "consumer_byte_rate",
    "producer_byte_rate",
    "request_percentage",
    "controller_mutation_rate",
    "connection_creation_rate",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct ClientQuotas {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the quotas, or those that name a user, a client id or an address
    List(Entity),
    /// Set quotas, and leave the others as they are
    #[command(after_help = EXAMPLES)]
    Set {
        /// Such as consumer_byte_rate=10MiB, producer_byte_rate=1000000 or request_percentage=50
        #[arg(value_name = "KEY=VALUE", required = true, value_parser = quota)]
        values: Vec<(Str, f64)>,
        #[command(flatten)]
        entity: Entity,
    },
    /// Delete quotas
    #[command(after_help = EXAMPLES)]
    Delete {
        /// Only these [default: all that it has]
        #[arg(value_name = "KEY", value_parser = name)]
        keys: Vec<Str>,
        #[command(flatten)]
        deletion: Deletion,
        #[command(flatten)]
        entity: Entity,
    },
}

#[derive(Debug, Default, clap::Args)]
struct Entity {
    /// A user's name, without User:
    #[arg(long, value_parser = name)]
    user: Option<Str>,
    /// Each user without a quota of its own
    #[arg(long, conflicts_with = "user")]
    default_user: bool,
    /// A client.id
    #[arg(long, value_name = "ID", value_parser = name)]
    client_id: Option<Str>,
    /// Each client.id without a quota of its own
    #[arg(long, conflicts_with = "client_id")]
    default_client_id: bool,
    /// An IP address, for connection_creation_rate
    #[arg(long, value_name = "ADDRESS", value_parser = name)]
    ip: Option<Str>,
    /// Each address without a quota of its own
    #[arg(long, conflicts_with = "ip")]
    default_ip: bool,
    #[command(flatten)]
    cluster: Cluster,
}

impl Entity {
    fn parts(&self) -> QuotaEntity {
        let parts = [
            ("user", &self.user, self.default_user),
            ("client-id", &self.client_id, self.default_client_id),
            ("ip", &self.ip, self.default_ip),
        ];
        let given = parts.into_iter().filter(|(_, name, is_default)| name.is_some() || *is_default);
        given.map(|(kind, name, _)| (kind.into(), name.clone())).collect()
    }

    fn required(&self) -> anyhow::Result<QuotaEntity> {
        let (parts, refusal) = (self.parts(), "say whose quota it is, with --user, --client-id, --ip or a --default-");
        ensure!(!parts.is_empty(), UsageError(format!("{refusal} option")));
        Ok(parts)
    }
}

impl ClientQuotas {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Self { action, json, cluster } = self;
        match action.unwrap_or_else(|| Action::List(Entity::default())) {
            Action::List(entity) => {
                let parts = entity.parts();
                let mut all = cluster.followed_by(entity.cluster)?.ask(async |client| client.quotas(None).await)?;
                all.retain(|entity, _| has_parts(entity, &parts));
                show(&all, None, json)
            }
            Action::Set { values, entity } => {
                let refusal = "a user's name is what it logs in with, so leave out User:";
                ensure!(!entity.user.as_ref().is_some_and(|it| it.starts_with("User:")), UsageError(refusal.into()));
                let parts = entity.required()?;
                show(&set(&cluster.followed_by(entity.cluster)?, parts, values)?, Some("set"), json)
            }
            Action::Delete { keys, deletion, entity } => {
                let parts = entity.required()?;
                show(&delete(&cluster.followed_by(entity.cluster)?, parts, &keys, &deletion)?, Some("deleted"), json)
            }
        }
    }
}

/// A broker keeps an address as it was written, and applies it however it is written.
fn has_parts(entity: &QuotaEntity, parts: &QuotaEntity) -> bool {
    let address = |name: &Option<Str>| Some(name.as_ref()?.parse::<IpAddr>().ok()?.to_canonical());
    parts.iter().all(|(kind, name)| {
        entity
            .get(kind)
            .is_some_and(|own| own == name || *kind == "ip" && address(own).is_some() && address(own) == address(name))
    })
}

/// The entity as the cluster has it, so that one address does not get two.
fn as_stored(all: &Quotas, entity: QuotaEntity) -> QuotaEntity {
    let same = all.keys().find(|it| it.len() == entity.len() && has_parts(it, &entity));
    same.filter(|_| !all.contains_key(&entity)).cloned().unwrap_or(entity)
}

fn set(cluster: &Cluster, entity: QuotaEntity, given: Vec<(Str, f64)>) -> anyhow::Result<Quotas> {
    let mut values = BTreeMap::new();
    for (key, value) in given {
        if values.insert(key.clone(), value).is_some_and(|other| other != value) {
            bail!(UsageError(format!("{key} is given two values")));
        }
    }
    let changes = values.iter().map(|(key, &value)| (key.clone(), Some(value))).collect();
    cluster.ask(async |client| {
        client.settings().ensure_writable()?;
        terminal::note(&format!(
            "Setting {} in {}.",
            words::count(values.len(), "quota"),
            cluster::name(client).await?
        ));
        // To set a quota needs no right to list them.
        let stored = as_stored(&client.quotas(None).await.unwrap_or_default(), entity.clone());
        anyhow::Ok(quotas::alter(client, &stored, &changes).await?)
    })?;
    Ok([(entity, values)].into())
}

fn delete(cluster: &Cluster, entity: QuotaEntity, keys: &[Str], deletion: &Deletion) -> anyhow::Result<Quotas> {
    deletion.ensure_can_ask()?;
    let whose = access::entity(&entity);
    let deleted = cluster.ask(async |client| {
        client.settings().ensure_writable()?;
        let mut all = client.quotas(None).await?;
        let entity = as_stored(&all, entity.clone());
        let mut doomed = all.remove(&entity).unwrap_or_default();
        if let Some(key) = keys.iter().find(|&key| !doomed.contains_key(key)) {
            bail!("nothing was deleted, because {whose} has no {key}");
        }
        doomed.retain(|key, _| keys.is_empty() || keys.contains(key));
        ensure!(!doomed.is_empty(), "nothing was deleted, because {whose} has no quota");
        let lines = Vec::from_iter(doomed.iter().map(|(key, value)| format!("{key}={value} of {whose}")));
        deletion.confirm_list(client, &lines, "quota").await?;
        quotas::alter(client, &entity, &doomed.keys().map(|key| (key.clone(), None)).collect()).await?;
        Ok(doomed)
    })?;
    Ok([(entity, deleted)].into())
}

/// Prints quotas, and says that they were `done`, as in "deleted".
fn show(quotas: &Quotas, done: Option<&str>, as_json: bool) -> anyhow::Result<()> {
    if as_json {
        let objects = quotas.iter().map(|(entity, values)| {
            let entity = Value::from_iter(entity.iter().map(|(kind, name)| (&**kind, name.as_deref())));
            let values = Value::from_iter(values.iter().map(|(key, &value)| (&**key, number(value))));
            let mut object = json!({"entity": entity, "quotas": values});
            if let Some(done) = done {
                object[done] = json!(true);
            }
            object
        });
        return terminal::print_json(&objects.collect());
    }
    let mut table = Table::new(vec![Left("FOR"), Left("QUOTA"), Right("VALUE"), Right("")]);
    for (entity, values) in quotas {
        for (key, &value) in values {
            let rate = access::byte_rate(key, value).unwrap_or_default();
            table.push([access::entity(entity), key.to_string(), value.to_string(), rate], done.unwrap_or_default());
        }
    }
    table.print()
}

/// A whole number has no decimal point, so that a script can compare it.
fn number(value: f64) -> Value {
    if value == value as i64 as f64 { json!(value as i64) } else { json!(value) }
}

fn quota(text: &str) -> Result<(Str, f64), String> {
    let (key, value) = text.split_once('=').ok_or("a quota is written KEY=VALUE")?;
    let key = key.trim();
    let value = match key {
        _ if !KEYS.contains(&key) => return Err(format!("the quotas are {}", KEYS.join(", "))),
        _ if access::is_byte_rate(key) => words::parse_byte_rate(value)? as f64,
        _ => value.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it > 0.0).ok_or("a quota is above 0")?,
    };
    Ok((key.into(), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_found_however_it_is_written() {
        let of = |kind: &str, name: Option<&str>| QuotaEntity::from([(kind.into(), name.map(Str::from))]);
        let stored = [of("ip", Some("0:0:0:0:0:0:0:1")), of("ip", None), of("user", Some("0::1"))];
        let all = Quotas::from_iter(stored.iter().map(|it| (it.clone(), BTreeMap::new())));
        assert_eq!(as_stored(&all, of("ip", Some("::1"))), stored[0]);
        for other in [of("ip", Some("::2")), of("ip", Some("host")), of("ip", None), of("user", Some("::1"))] {
            assert_eq!(as_stored(&all, other.clone()), other);
        }
    }
}
