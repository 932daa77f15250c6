//! How this node encrypts and logs in when it connects to others. As in Kafka, it uses the settings of their listener.

use kelpie_settings::{Protocol, View};

use crate::error::Flaw;
use crate::tls::{self, Stores};

const LOGIN_NAMES: &[&str] = &[
    "sasl.jaas.config",
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.oauthbearer.client.credentials.client.id",
    "sasl.oauthbearer.client.credentials.client.secret",
    "sasl.oauthbearer.scope",
];

/// The default is in plaintext, without a login.
#[derive(Default)]
pub(crate) struct Link {
    pub(crate) settings: kelpie_client::Settings,
    /// The listener's name and its stores, if it has TLS.
    stores: Option<(String, Stores)>,
}

impl Link {
    /// `mechanism_setting` names the setting that says how to log in.
    pub(crate) fn new(
        node: &View<'_>,
        (listener, protocol): (&str, Protocol),
        mechanism_setting: &'static str,
    ) -> Result<Self, Flaw> {
        let view = node.of_listener(listener);
        let stores = protocol.encrypts().then(|| (listener.to_owned(), Stores::new(&view)));
        let (mechanism, mut pairs) = (node.get::<String>(mechanism_setting), tls::pairs(&view));
        pairs.push(("security.protocol", protocol.name()));
        if protocol.logs_in() {
            let mechanism = mechanism.as_deref().ok_or(Flaw::Missing("SASL", mechanism_setting))?;
            if mechanism != "OAUTHBEARER" && view.of_mechanism(mechanism).secret("sasl.jaas.config").is_none() {
                let need = "a username and a password in listener.name.LISTENER.MECHANISM.sasl.jaas.config";
                return Err(Flaw::Missing("SASL", need));
            }
            pairs.push(("sasl.mechanism", mechanism));
            pairs.extend(view.of_mechanism(mechanism).pairs(LOGIN_NAMES));
        }
        Ok(Self { settings: kelpie_client::Settings::read(&pairs.into_iter().collect())?, stores })
    }

    pub(crate) fn has_stores(&self) -> bool {
        self.stores.is_some()
    }

    pub(crate) fn renew(&self, node: &View<'_>) -> Result<(), Flaw> {
        let changed =
            self.stores.as_ref().and_then(|(listener, stores)| stores.if_changed(&node.of_listener(listener)));
        Ok(changed.map_or(Ok(()), |properties| self.settings.renew_tls(&properties))?)
    }
}
