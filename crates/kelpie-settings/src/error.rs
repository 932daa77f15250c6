//! What a node says about its settings when it starts.

use std::fmt;

/// Why a node will not start with its settings.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message explains its variant")]
pub enum SettingError {
    #[error("{name} is {value:?}, but it must be {accepted}")]
    Invalid { name: &'static str, value: String, accepted: String },
    #[error("{name} is {class:?}, which is not safe to ignore, and Kelpie cannot run Java classes")]
    PlugIn { name: String, class: String },
    #[error("the value of {name} runs on into {secret}; look for a backslash at its end, or a missing line break")]
    RunsOn { name: String, secret: &'static str },
    #[error("{secret} must be followed by a plain = and its value")]
    Unseparated { secret: &'static str },
    #[error("{name} has [hidden], which stands for a secret that was not shown; put the secret in its place")]
    Placeholder { name: &'static str },
    #[error("{} is not a setting, and is too like {meant} to be ignored; correct it or remove it", name.escape_default())]
    Misspelt { name: String, meant: String },
    #[error("inter.broker.listener.name and security.inter.broker.protocol name different listeners; set only one")]
    TwoInterBrokerListeners,
    #[error("node.id is {node_id} and broker.id is {broker_id}, but they are two names for one setting")]
    TwoIds { node_id: i32, broker_id: i32 },
    #[error("process.roles has controller, but controller.quorum.voters does not name this node, {node_id}")]
    NotAVoter { node_id: i32 },
    #[error("controller.quorum.voters names this node, {node_id}, but process.roles lacks controller")]
    VoterWithoutRole { node_id: i32 },
    #[error("process.roles lacks controller, so controller.quorum.voters must say where the controllers are")]
    NoControllers,
    #[error("other nodes must reach this controller, so listeners needs one that controller.listener.names names")]
    NoControllerListener,
    #[error(
        "remote.log.storage.system.enable is true, so remote.log.storage.url must name the store; there are no plug-ins"
    )]
    NoStore,
    #[error("{name} has {entry:?}, which is not of the form {form}")]
    Malformed { name: &'static str, entry: String, form: &'static str },
    #[error("{name} has {entry} twice")]
    Repeated { name: &'static str, entry: String },
    #[error("listeners has no listener for clients")]
    NoListener,
    #[error("listener {listener} has no entry in listener.security.protocol.map")]
    NoProtocol { listener: String },
    #[error("{name} has {listener}, which is not in listeners")]
    UnboundListener { name: &'static str, listener: String },
    #[error("advertised.listeners gives {listener} the host {host}, which no client can connect to")]
    Unroutable { listener: String, host: String },
}

/// A setting that was given and will do nothing. Its value is left out, since it may be a password.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Warning {
    /// Kafka has this setting, and it means nothing here.
    NoEffect {
        /// The name as given.
        name: String,
    },
    /// Neither Kafka nor Kelpie has this broker setting.
    Unknown {
        /// The name as given.
        name: String,
        /// The setting that may have been meant.
        nearest: Option<&'static str>,
    },
    /// It is taken as written, which is probably not as meant.
    Doubtful {
        /// The name as given.
        name: String,
        /// Goes on from the name.
        doubt: &'static str,
    },
    /// Looks like a line of a key or a password that has come loose from its setting, and so is not quoted.
    Stray,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stray => write!(f, "a line is no setting, so it is ignored; the one before may lack its backslash"),
            Self::Doubtful { name, doubt } => write!(f, "{name} {doubt}"),
            Self::NoEffect { name } => write!(f, "{name} has no effect in Kelpie"),
            Self::Unknown { name, nearest: None } => write!(f, "{name} is not a broker setting, so it is ignored"),
            Self::Unknown { name, nearest: Some(nearest) } => {
                write!(f, "{name} is not a broker setting, so it is ignored; the nearest is {nearest}")
            }
        }
    }
}
