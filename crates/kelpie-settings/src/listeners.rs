//! Joins the four settings that describe listeners into one list.

use std::net::IpAddr;

use crate::error::SettingError;
use crate::given::Given;

/// An address on which a node accepts connections, and the protocol that it speaks there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listener {
    /// In upper case, as Kafka has it.
    pub name: String,
    /// Whether it encrypts, and whether it asks for a login.
    pub protocol: Protocol,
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

/// What a listener speaks beneath Kafka's requests, by Kafka's number for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are Kafka's")]
pub enum Protocol {
    Plaintext = 0,
    Ssl = 1,
    SaslPlaintext = 2,
    SaslSsl = 3,
}

impl Protocol {
    /// As settings spell it.
    pub fn name(self) -> &'static str {
        ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"][self as usize]
    }

    /// Whether it runs over TLS.
    pub fn encrypts(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    /// Whether a connection begins with a SASL login.
    pub fn logs_in(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }

    fn named(name: &str) -> Option<Self> {
        [Self::Plaintext, Self::Ssl, Self::SaslPlaintext, Self::SaslSsl].into_iter().find(|it| it.name() == name)
    }
}

impl Listener {
    /// Whether the address plainly means this listener on this machine.
    pub(crate) fn is_at(&self, address: &Address) -> bool {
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
pub(crate) fn broker_listeners(given: &Given) -> Result<Vec<Listener>, SettingError> {
    if !given.has_role("broker") {
        return Ok(Vec::new());
    }
    let listeners = listeners(given, |name| !is_for_controllers(given, name))?;
    if listeners.is_empty() { Err(SettingError::NoListener) } else { Ok(listeners) }
}

/// The name and protocol of the listener on which controllers are reached, whether or not this node has it.
pub(crate) fn to_controllers(given: &Given) -> Result<Option<(String, Protocol)>, SettingError> {
    let first = given.list("controller.listener.names").first().map(|name| name.to_ascii_uppercase());
    first.map(|name| protocol_of(given, &name).map(|protocol| (name, protocol))).transpose()
}

/// That listener, if this node has it.
pub(crate) fn controller_listener(given: &Given) -> Result<Option<Listener>, SettingError> {
    let Some((name, _)) = to_controllers(given)?.filter(|_| given.has_role("controller")) else { return Ok(None) };
    Ok(listeners(given, |other| other == name)?.pop())
}

fn is_for_controllers(given: &Given, listener: &str) -> bool {
    given.list("controller.listener.names").iter().any(|name| name.eq_ignore_ascii_case(listener))
}

pub(crate) fn inter_broker_name(given: &Given, listeners: &[Listener]) -> Result<String, SettingError> {
    const NAME: &str = "inter.broker.listener.name";
    let Some(first) = listeners.first() else { return Ok(String::new()) };
    let has = |name: &str| listeners.iter().any(|listener| listener.name == name);
    let named = |name| Some((name, given.optional::<String>(name)?.to_ascii_uppercase()));
    let (by_name, by_protocol) = (named(NAME), named("security.inter.broker.protocol"));
    if by_name.as_ref().zip(by_protocol.as_ref()).is_some_and(|((_, one), (_, other))| one != other) {
        return Err(SettingError::TwoInterBrokerListeners);
    }
    match by_name.or(by_protocol) {
        Some((_, listener)) if has(&listener) => Ok(listener),
        Some((name, listener)) => Err(SettingError::UnboundListener { name, listener }),
        None if has("PLAINTEXT") => Ok("PLAINTEXT".into()),
        None => Ok(first.name.clone()),
    }
}

fn listeners(given: &Given, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Listener>, SettingError> {
    const ADVERTISED: &str = "advertised.listeners";
    let wanted = |setting| Ok(named_addresses(given, setting)?.into_iter().filter(|(name, _)| is_wanted(name)));
    let listener = |(name, address): (String, _)| {
        Ok(Listener { protocol: protocol_of(given, &name)?, name, address, advertised: None })
    };
    let mut listeners = wanted("listeners")?.map(listener).collect::<Result<Vec<_>, _>>()?;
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

pub(crate) fn address(text: &str) -> Option<Address> {
    let (host, port) = text.rsplit_once(':')?;
    let host = host.strip_prefix('[').map_or(Some(host), |bracketed| bracketed.strip_suffix(']'))?;
    is_made_of(host, "-._:%").then_some(Address { host: host.to_owned(), port: port.parse().ok()? })
}

fn is_made_of(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

pub(crate) fn metrics_listener(given: &Given) -> Result<Option<Address>, SettingError> {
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

/// As in Kafka, a listener for controllers that has no entry is in plaintext only if every entry is.
fn protocol_of(given: &Given, listener: &str) -> Result<Protocol, SettingError> {
    const NAME: &str = "listener.security.protocol.map";
    let pair = |entry: String| {
        let upper = entry.to_ascii_uppercase();
        let pair =
            upper.split_once(':').and_then(|(name, it)| Some((name.trim().to_owned(), Protocol::named(it.trim())?)));
        pair.ok_or(SettingError::Malformed { name: NAME, entry, form: "NAME:PROTOCOL" })
    };
    let map = given.list(NAME).into_iter().map(pair).collect::<Result<Vec<_>, _>>()?;
    let is_secure = |name: &str| Protocol::named(name).is_some_and(|protocol| protocol != Protocol::Plaintext);
    let may_be_plain = is_for_controllers(given, listener)
        && map.iter().all(|&(_, protocol)| protocol == Protocol::Plaintext)
        && !named_addresses(given, "listeners")?.iter().any(|(name, _)| is_secure(name));
    let mapped = map.iter().rfind(|(name, _)| name == listener).map(|&(_, protocol)| protocol);
    (mapped.or(Protocol::named(listener)).or(may_be_plain.then_some(Protocol::Plaintext)))
        .ok_or_else(|| SettingError::NoProtocol { listener: listener.to_owned() })
}
