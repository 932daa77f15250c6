//! All that protects one node, made from its settings and kept in step with their changes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use kelpie_host::threads::spawn_blocking;
use kelpie_metadata::Image;
use kelpie_metadata::records::UserScramCredentialRecord;
use kelpie_settings::{Configs, Listener, Protocol, Settings};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

use crate::acceptor::Common;
use crate::authorizer::StandardAuthorizer;
use crate::connection_quotas::ConnectionQuotas;
use crate::link::Link;
use crate::sasl::scram;
use crate::tally::Tally;
use crate::{Acceptor, Authorizer, EntryError, Identity, SetupError};

/// How often the files of key stores are looked at.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The settings that clients have put on this node, and on all of them.
type Changes = [Configs; 2];

/// A node's acceptors, and the settings with which it connects to other nodes.
pub struct Security {
    settings: Arc<Settings>,
    common: Arc<Common>,
    bootstrap_users: Vec<UserScramCredentialRecord>,
    failed_logins: Tally,
    acceptors: Vec<Arc<Acceptor>>,
    /// The broker's and the controller's, which are apart so that clients cannot crowd out the quorum.
    connection_quotas: [Arc<ConnectionQuotas>; 2],
    to_brokers: Link,
    to_controllers: Link,
    in_force: Mutex<Changes>,
}

/// What a node's metrics say of its protection.
#[derive(Debug, Clone, Copy)]
pub struct Counts {
    /// That are open now.
    pub connections: usize,
    /// Connections that were closed because their address had its share, or connected too fast.
    pub turned_away: u64,
    /// TLS handshakes and logins that failed.
    pub failed_logins: u64,
    /// Operations that the rules did not allow.
    pub denials: u64,
}

impl Security {
    /// Reads every key store and file that the settings name.
    pub fn new(settings: &Arc<Settings>) -> Result<Arc<Self>, SetupError> {
        let (view, cluster) = (settings.view([]), &settings.cluster);
        let common = Arc::new(Common {
            settings: settings.security.clone(),
            authorizer: StandardAuthorizer::new(&settings.security),
            turned_away: Default::default(),
        });
        let sides: [&[Listener]; 2] = [&settings.listeners, cluster.controller_listener.as_slice()];
        let connection_quotas = sides
            .map(|listeners| listeners.iter().map(|listener| listener.name.clone()).collect())
            .map(|names| ConnectionQuotas::new(names, &cluster.inter_broker_listener));
        let mut acceptors = Vec::new();
        for (listeners, connection_quotas) in sides.into_iter().zip(&connection_quotas) {
            connection_quotas.set_limits(&view)?;
            for (number, listener) in listeners.iter().enumerate() {
                let (name, is_for_controllers) =
                    (&listener.name, Some(listener) == cluster.controller_listener.as_ref());
                let acceptor = Acceptor::new(
                    listener,
                    &view.of_listener(name),
                    is_for_controllers,
                    &common,
                    (Arc::clone(connection_quotas), number),
                );
                acceptors
                    .push(Arc::new(acceptor.map_err(|cause| SetupError::Listener { listener: name.clone(), cause })?));
            }
        }
        let link = |way: Option<(&str, Protocol)>, mechanism_setting| match way {
            // A node that is alone has nobody to log in to.
            Some((_, protocol))
                if protocol.logs_in()
                    && cluster.is_alone(settings.node_id)
                    && view.get::<String>(mechanism_setting).is_none() =>
            {
                Ok(Link::default())
            }
            Some(way) => Link::new(&view, way, mechanism_setting)
                .map_err(|cause| SetupError::Link { listener: way.0.to_owned(), cause }),
            None => Ok(Link::default()),
        };
        let between_brokers = settings.listeners.iter().find(|listener| listener.name == cluster.inter_broker_listener);
        let to_brokers = between_brokers.map(|listener| (&*listener.name, listener.protocol));
        let to_controllers = cluster.to_controllers.as_ref().map(|(name, protocol)| (&**name, *protocol));
        Ok(Arc::new(Self {
            to_brokers: link(to_brokers, "sasl.mechanism.inter.broker.protocol")?,
            to_controllers: link(to_controllers, "sasl.mechanism.controller.protocol")?,
            settings: Arc::clone(settings),
            common,
            bootstrap_users: scram::bootstrap_users(&view)?,
            failed_logins: Tally::default(),
            acceptors,
            connection_quotas,
            in_force: Mutex::default(),
        }))
    }

    /// The acceptor of one of the settings' listeners.
    pub fn acceptor(&self, listener: &str) -> Arc<Acceptor> {
        Arc::clone(
            self.acceptors
                .iter()
                .find(|acceptor| acceptor.listener == listener)
                .expect("each listener has an acceptor"),
        )
    }

    /// How to connect to other brokers.
    pub fn to_brokers(&self) -> &kelpie_client::Settings {
        &self.to_brokers.settings
    }

    /// How to connect to controllers.
    pub fn to_controllers(&self) -> &kelpie_client::Settings {
        &self.to_controllers.settings
    }

    /// The authorizer of a client whose request another node has forwarded.
    pub fn authorizer_for(&self, identity: Identity) -> Authorizer {
        self.common.authorizer.authorizer_for(identity)
    }

    /// The users that a new cluster begins with.
    pub fn bootstrap_users(&self) -> &[UserScramCredentialRecord] {
        &self.bootstrap_users
    }

    /// Counts and logs a client that was not let in.
    pub fn report(&self, peer: SocketAddr, cause: &EntryError) {
        if !cause.is_routine() && self.failed_logins.add() {
            tracing::warn!(%peer, %cause, "refused a connection");
        }
    }

    /// Since the start.
    pub fn counts(&self) -> Counts {
        Counts {
            connections: self.connection_quotas.iter().map(|connection_quotas| connection_quotas.taken()).sum(),
            turned_away: self.common.turned_away.count(),
            failed_logins: self.failed_logins.count(),
            denials: self.common.authorizer.denials.count(),
        }
    }

    /// Loads the key stores that this node would have with these dynamic settings, and changes nothing. It blocks.
    pub fn check_stores(&self, own: &Configs, image: &Image) -> Result<(), SetupError> {
        let view = self.settings.view([own].into_iter().chain(image.broker_configs(None)));
        let cluster = &self.settings.cluster;
        for (listener, tls) in
            self.acceptors.iter().filter_map(|acceptor| Some((&acceptor.listener, acceptor.tls.as_ref()?)))
        {
            let is_for_nodes = *listener == cluster.inter_broker_listener
                || cluster.controller_listener.as_ref().is_some_and(|own| own.name == *listener);
            let checked = tls.check(&view.of_listener(listener), is_for_nodes);
            checked.map_err(|cause| SetupError::Listener { listener: listener.clone(), cause })?;
        }
        Ok(())
    }

    /// Takes up changes of settings and of key stores, for as long as there are images.
    pub async fn follow(self: Arc<Self>, mut images: watch::Receiver<Arc<Image>>) {
        let has_stores =
            self.acceptors.iter().any(|acceptor| acceptor.tls.is_some()) || self.to_controllers.has_stores();
        let interval = if has_stores { POLL_INTERVAL } else { Duration::from_hours(24) };
        let mut next_poll = Instant::now() + interval;
        loop {
            let (image, is_due) = (Arc::clone(&images.borrow_and_update()), Instant::now() >= next_poll);
            self.take_up(&image, is_due).await;
            if is_due {
                next_poll = Instant::now() + interval;
            }
            if let Ok(Err(_sender_is_gone)) = timeout_at(next_poll, images.changed()).await {
                return;
            }
        }
    }

    /// Puts an image's settings in force, if they are new or if the files are to be looked at anyway.
    pub async fn take_up(self: &Arc<Self>, image: &Image, looks_at_files: bool) {
        let [of_broker, _of_controller] = &self.connection_quotas;
        of_broker.set_address_rates(image.quotas());
        let changes =
            [Some(self.settings.node_id), None].map(|of| image.broker_configs(of).cloned().unwrap_or_default());
        let mut in_force = self.in_force.lock().await;
        let are_new = std::mem::replace(&mut *in_force, changes.clone()) != changes;
        if are_new || looks_at_files {
            let this = Arc::clone(self);
            // A panic there has been printed, and has left what was in force.
            let _ = spawn_blocking(move || this.renew(&changes, are_new)).await;
        }
    }

    fn renew(&self, changes: &Changes, are_new: bool) {
        let view = self.settings.view(changes);
        if are_new
            && let Err(cause) =
                self.connection_quotas.iter().try_for_each(|connection_quotas| connection_quotas.set_limits(&view))
        {
            tracing::error!(%cause, "keeping the old limits on connections");
        }
        for (listener, tls) in
            self.acceptors.iter().filter_map(|acceptor| Some((&acceptor.listener, acceptor.tls.as_ref()?)))
        {
            match tls.renew(&view.of_listener(listener)) {
                Ok(true) => tracing::info!(%listener, "loaded new key stores"),
                Ok(false) => {}
                Err(cause) => tracing::error!(%listener, %cause, "keeping the old key stores"),
            }
        }
        for cause in [&self.to_brokers, &self.to_controllers].into_iter().filter_map(|link| link.renew(&view).err()) {
            tracing::error!(%cause, "keeping the old key stores for connections to other nodes");
        }
    }
}

impl std::fmt::Debug for Security {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Security").finish_non_exhaustive()
    }
}
