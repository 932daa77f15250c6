//! `kelpie acls`: list, add and delete ACLs.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use anyhow::ensure;
use kelpie_client::acl::{AclOutcomes, Operation, PatternType, ResourcePattern, ResourceType};
use kelpie_ops::acls::{self, Selector};
use kelpie_wire::Str;
use kelpie_words::access;
use serde_json::json;

use super::deleting::Deletion;
use super::naming::name;
use crate::cluster::{self, Cluster};
use crate::exit::{UsageError, ensure_all};
use crate::table::Column::Left;
use crate::table::Table;
use crate::terminal::{self, Tone, words};

const EXAMPLES: &str = "\
Examples:
  kelpie acls list --topic orders                                                   every ACL that bears on a topic
  kelpie acls add --principal User:billing --consumer --topic orders --group bills  what a consumer needs
  kelpie acls add --principal User:shop --producer --topic shop. --prefixed         every topic that starts so
  kelpie acls add --principal User:intern --deny --operation All --topic payments   a denial beats any allowance
  kelpie acls delete --principal User:billing                                       asks first; a script adds --yes";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Acls {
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
    /// List the ACLs, or those that bear on some principals and resources
    #[command(after_help = EXAMPLES)]
    List(Scope),
    /// Allow or deny operations
    #[command(after_help = EXAMPLES)]
    Add(Rules),
    /// Delete the ACLs that have exactly these parts; a part that is left out stands for any
    #[command(after_help = EXAMPLES)]
    Delete {
        #[command(flatten)]
        rules: Rules,
        #[command(flatten)]
        deletion: Deletion,
    },
}

#[derive(Debug, Default, clap::Args)]
struct Scope {
    /// Whom it is for, as in User:alice, or 'User:*' for everyone; may be repeated
    #[arg(long = "principal", value_name = "TYPE:NAME", value_parser = principal)]
    principals: Vec<Str>,
    /// A topic, or '*' for all; may be repeated
    #[arg(long = "topic", value_name = "TOPIC", value_parser = name)]
    topics: Vec<Str>,
    /// A group, or '*' for all; may be repeated
    #[arg(long = "group", value_name = "GROUP", value_parser = name)]
    groups: Vec<Str>,
    /// A transactional id, or '*' for all; may be repeated
    #[arg(long = "transactional-id", value_name = "ID", value_parser = name)]
    transactional_ids: Vec<Str>,
    /// The cluster itself
    #[arg(long = "cluster")]
    on_cluster: bool,
    /// Take the names of topics, groups and transactional ids as prefixes
    #[arg(long)]
    prefixed: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Debug, clap::Args)]
struct Rules {
    /// Such as Read, Write, Describe or All; may be repeated
    #[arg(long = "operation", value_name = "OPERATION", value_parser = operation, value_delimiter = ',')]
    operations: Vec<Operation>,
    /// Read and Describe on the topics, and Read on the groups
    #[arg(long, conflicts_with = "deny")]
    consumer: bool,
    /// Write, Describe and Create on the topics, and Write and Describe on the transactional ids
    #[arg(long, conflicts_with = "deny")]
    producer: bool,
    /// ACLs that deny, instead of those that allow
    #[arg(long)]
    deny: bool,
    /// The IP address or range that the client connects from; may be repeated [default: any]
    #[arg(long = "host", value_name = "ADDRESS", value_parser = name)]
    hosts: Vec<Str>,
    #[command(flatten)]
    scope: Scope,
}

impl Scope {
    fn selector(&self) -> Result<Selector, UsageError> {
        let pattern_type = if self.prefixed { PatternType::PREFIXED } else { PatternType::LITERAL };
        let mut resources = Vec::new();
        for (resource_type, names) in [
            (ResourceType::TOPIC, &self.topics),
            (ResourceType::GROUP, &self.groups),
            (ResourceType::TRANSACTIONAL_ID, &self.transactional_ids),
        ] {
            resources.extend(names.iter().cloned().map(|name| ResourcePattern { resource_type, name, pattern_type }));
        }
        if self.prefixed && resources.is_empty() {
            return Err(UsageError("--prefixed needs a --topic, a --group or a --transactional-id".into()));
        }
        resources.extend(self.on_cluster.then(|| ResourcePattern {
            resource_type: ResourceType::CLUSTER,
            name: "kafka-cluster".into(),
            pattern_type: PatternType::LITERAL,
        }));
        Ok(Selector { principals: self.principals.clone(), resources, ..Selector::default() })
    }
}

impl Rules {
    fn selector(&self) -> Result<Selector, UsageError> {
        let Self { consumer, producer, deny, .. } = *self;
        let (operations, hosts) = (self.operations.clone(), self.hosts.clone());
        Ok(Selector { operations, consumer, producer, hosts, deny, ..self.scope.selector()? })
    }
}

impl Acls {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Self { action, json, cluster } = self;
        match action.unwrap_or_else(|| Action::List(Scope::default())) {
            Action::List(scope) => {
                let selector = scope.selector()?;
                let all = cluster.followed_by(scope.cluster)?.ask(async |client| client.acls(None).await)?;
                let listed = all.into_iter().filter(|acl| selector.is_touched_by(acl));
                show(&listed.map(|acl| (acl, Ok(()))).collect(), None, json)
            }
            Action::Add(rules) => {
                let selector = rules.selector()?;
                show(&add(&cluster.followed_by(rules.scope.cluster)?, &selector)?, Some("added"), json)
            }
            Action::Delete { rules, deletion } => {
                let selector = rules.selector()?;
                show(&delete(&cluster.followed_by(rules.scope.cluster)?, &selector, &deletion)?, Some("deleted"), json)
            }
        }
    }
}

fn add(cluster: &Cluster, selector: &Selector) -> anyhow::Result<AclOutcomes> {
    if let Some(host) = selector.hosts.iter().find(|host| !is_address(host)) {
        anyhow::bail!(UsageError(format!("brokers match a client by its IP address, and {host} is none")));
    }
    let wanted = selector.spell_out().map_err(|error| UsageError(error.to_string()))?;
    cluster.ask(async |client| {
        client.settings().ensure_writable()?;
        terminal::note(&format!("Adding {} in {}.", words::count(wanted.len(), "ACL"), cluster::name(client).await?));
        anyhow::Ok(acls::add(client, &wanted).await)
    })
}

fn delete(cluster: &Cluster, selector: &Selector, deletion: &Deletion) -> anyhow::Result<AclOutcomes> {
    let refusal = "say which ACLs to delete, with a --principal, --topic, --group, --transactional-id or --cluster";
    ensure!(!selector.principals.is_empty() || !selector.resources.is_empty(), UsageError(refusal.into()));
    deletion.ensure_can_ask()?;
    cluster.ask(async |client| {
        client.settings().ensure_writable()?;
        let doomed: BTreeSet<_> = client.acls(None).await?.into_iter().filter(|acl| selector.names(acl)).collect();
        ensure!(!doomed.is_empty(), "no ACL matches; one that denies needs --deny, and one for a prefix --prefixed");
        deletion.confirm_list(client, &Vec::from_iter(doomed.iter().map(access::acl)), "ACL").await?;
        Ok(acls::delete(client, &doomed).await)
    })
}

/// Prints ACLs, and says which were `done`, as in "added".
fn show(outcomes: &AclOutcomes, done: Option<&str>, as_json: bool) -> anyhow::Result<()> {
    const FIELDS: [&str; 7] = ["principal", "permission", "operation", "resource_type", "name", "pattern_type", "host"];
    let mut table =
        Table::new(["PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "PATTERN", "HOST"].map(Left).into());
    let mut objects = Vec::new();
    for (acl, outcome) in outcomes {
        let ResourcePattern { resource_type, name, pattern_type } = &acl.resource;
        let parts: [&dyn ToString; 7] =
            [&acl.principal, &acl.permission, &acl.operation, resource_type, name, pattern_type, &acl.host];
        let cells = parts.map(ToString::to_string);
        let mut object: serde_json::Value = FIELDS.into_iter().zip(cells.clone()).collect();
        match (outcome, done) {
            (Ok(()), None) => table.push(cells, ""),
            (Ok(()), Some(done)) => {
                object[done] = json!(true);
                table.push(cells, done);
            }
            (Err(error), _) => {
                object["error"] = json!(error.to_string());
                table.push_in(Tone::Failure, cells, &format!("failed: {error}"));
            }
        }
        objects.push(object);
    }
    if as_json { terminal::print_json(&objects.into()) } else { table.print() }?;
    ensure_all(&BTreeMap::from_iter(outcomes.iter().map(|(acl, outcome)| (access::acl(acl), outcome.as_ref()))))
}

fn principal(text: &str) -> Result<Str, &'static str> {
    match text.split_once(':') {
        Some((kind, _)) if kind != "User" && kind.eq_ignore_ascii_case("User") => {
            Err("a principal's type is case-sensitive, as in User:alice")
        }
        Some((kind, rest)) if !kind.is_empty() && !rest.is_empty() => name(text),
        _ => Err("a principal is a type and a name, as in User:alice"),
    }
}

fn operation(text: &str) -> Result<Operation, String> {
    let wanted = text.trim().replace(['-', '_'], "");
    let known = Operation::KNOWN.iter();
    let found = known.clone().find(|it| it.to_string().eq_ignore_ascii_case(&wanted)).copied();
    found.ok_or_else(|| format!("the operations are {}", Vec::from_iter(known.map(ToString::to_string)).join(", ")))
}

fn is_address(host: &str) -> bool {
    host == "*" || host.split_once('/').map_or(host, |(address, _)| address).parse::<IpAddr>().is_ok()
}
