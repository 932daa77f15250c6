//! Joins the four settings that describe listeners into one list.

use std::net::IpAddr;

use super::cluster::has_role;
use super::error::SettingError;
use super::given::Given;

/// A place where a node serves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listener {
    /// In upper case, as Kafka has it.
    pub name: String,
    /// Where to listen. An empty host means every interface, and port 0 any free port.
    pub address: Address,
    /// What to tell clients, if that was set. An empty host means this machine's name, and port 0 the bound port.
    pub advertised: Option<Address>,
}

/// A host and a port.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without the brackets of IPv6. May be empty.
    pub host: String,
    /// May be 0.
    pub port: u16,
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

const PROTOCOLS: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

impl Listener {
    /// Whether the address plainly means this listener on this machine.
    pub(super) fn is_at(&self, address: &Address) -> bool {
        // Any other loopback address may be another node's.
        let is_localhost = |host: &str| ["localhost", "127.0.0.1", "::1"].contains(&host);
        let own = self.address.host.as_str();
        let is_anywhere = own.is_empty() || own.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified());
        let is_local = is_localhost(&address.host) && (is_anywhere || is_localhost(own));
        *address == self.address
            || Some(address) == self.advertised.as_ref()
            || is_local && address.port == self.address.port
    }
}

/// The listeners for clients, of which a broker needs one.
pub(super) fn broker_listeners(given: &Given) -> Result<Vec<Listener>, SettingError> {
    if !has_role(given, "broker") {
        return Ok(Vec::new());
    }
    let controller_names = given.list("controller.listener.names");
    let listeners = listeners(given, |name| !controller_names.iter().any(|other| other.eq_ignore_ascii_case(name)))?;
    let protocols = protocols(given)?;
    listeners.iter().try_for_each(|listener| require_plaintext(&listener.name, &listener.name, &protocols))?;
    if listeners.is_empty() { Err(SettingError::NoListener) } else { Ok(listeners) }
}

/// The first listener for controllers, if this node has it. As in Kafka, it is in plaintext unless the map says otherwise.
pub(super) fn controller_listener(given: &Given) -> Result<Option<Listener>, SettingError> {
    let Some(name) = given.list("controller.listener.names").first().map(|name| name.to_ascii_uppercase()) else {
        return Ok(None);
    };
    require_plaintext(&name, if PROTOCOLS.contains(&&*name) { &name } else { "PLAINTEXT" }, &protocols(given)?)?;
    if !has_role(given, "controller") {
        return Ok(None);
    }
    Ok(listeners(given, |other| other == name)?.pop())
}

pub(super) fn inter_broker_name(given: &Given, listeners: &[Listener]) -> Result<String, SettingError> {
    const NAME: &str = "inter.broker.listener.name";
    let Some(first) = listeners.first() else { return Ok(String::new()) };
    let has = |name: &str| listeners.iter().any(|listener| listener.name == name);
    match given.optional::<String>(NAME).map(|name| name.to_ascii_uppercase()) {
        Some(listener) if has(&listener) => Ok(listener),
        Some(listener) => Err(SettingError::UnboundListener { name: NAME, listener }),
        None if has("PLAINTEXT") => Ok("PLAINTEXT".into()),
        None => Ok(first.name.clone()),
    }
}

fn listeners(given: &Given, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Listener>, SettingError> {
    const ADVERTISED: &str = "advertised.listeners";
    let wanted = |setting| Ok(named_addresses(given, setting)?.into_iter().filter(|(name, _)| is_wanted(name)));
    let mut listeners: Vec<_> =
        wanted("listeners")?.map(|(name, address)| Listener { name, address, advertised: None }).collect();
    for (name, address) in wanted(ADVERTISED)? {
        let Some(listener) = listeners.iter_mut().find(|listener| listener.name == name) else {
            return Err(SettingError::UnboundListener { name: ADVERTISED, listener: name });
        };
        if address.host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified()) {
            return Err(SettingError::Unroutable { listener: name, host: address.host });
        }
        listener.advertised = Some(address);
    }
    Ok(listeners)
}

fn named_addresses(given: &Given, setting: &'static str) -> Result<Vec<(String, Address)>, SettingError> {
    let mut parsed: Vec<(String, Address)> = Vec::new();
    for entry in given.list(setting) {
        let Some((name, address)) = named_address(&entry) else {
            return Err(SettingError::Malformed { name: setting, entry, form: "NAME://host:port" });
        };
        if parsed.iter().any(|(earlier, _)| *earlier == name) {
            return Err(SettingError::Repeated { name: setting, entry: name });
        }
        parsed.push((name, address));
    }
    Ok(parsed)
}

fn named_address(entry: &str) -> Option<(String, Address)> {
    let (name, rest) = entry.split_once("://").filter(|(name, _)| !name.is_empty() && is_made_of(name, "-._"))?;
    Some((name.to_ascii_uppercase(), address(rest)?))
}

pub(super) fn address(text: &str) -> Option<Address> {
    let (host, port) = text.rsplit_once(':')?;
    let host = host.strip_prefix('[').map_or(Some(host), |bracketed| bracketed.strip_suffix(']'))?;
    is_made_of(host, "-._:%").then_some(Address { host: host.to_owned(), port: port.parse().ok()? })
}

fn is_made_of(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

pub(super) fn metrics_listener(given: &Given) -> Result<Option<Address>, SettingError> {
    const NAME: &str = "metrics.listener";
    let parse = |entry: String| {
        let bare = entry
            .split_once("://")
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http"))
            .map_or(&*entry, |(_, rest)| rest);
        address(bare).ok_or(SettingError::Malformed { name: NAME, entry, form: "host:port" })
    };
    given.optional(NAME).map(parse).transpose()
}

/// Pairs of listener name and protocol.
fn protocols(given: &Given) -> Result<Vec<(String, String)>, SettingError> {
    const NAME: &str = "listener.security.protocol.map";
    let pair = |entry: String| match entry.to_ascii_uppercase().split_once(':') {
        Some((name, protocol)) if PROTOCOLS.contains(&protocol.trim()) => {
            Ok((name.trim().to_owned(), protocol.trim().to_owned()))
        }
        _ => Err(SettingError::Malformed { name: NAME, entry, form: "NAME:PROTOCOL" }),
    };
    given.list(NAME).into_iter().map(pair).collect()
}

fn require_plaintext(listener: &str, unless_mapped: &str, protocols: &[(String, String)]) -> Result<(), SettingError> {
    let mapped = protocols.iter().rfind(|(name, _)| name == listener);
    match mapped.map_or(unless_mapped, |(_, protocol)| protocol) {
        "PLAINTEXT" => Ok(()),
        protocol if PROTOCOLS.contains(&protocol) => {
            Err(SettingError::SecureListener { listener: listener.to_owned(), protocol: protocol.to_owned() })
        }
        _ => Err(SettingError::NoProtocol { listener: listener.to_owned() }),
    }
}
