//! The mechanisms of a listener, and one client's exchange of tokens with one of them.

mod jwk;
mod jwt;
mod keys;
mod oauth;
mod plain;
pub(crate) mod scram;

use std::sync::Arc;
use std::time::Duration;

use kelpie_client::mutual::Hash;
use kelpie_metadata::Image;
use kelpie_metadata::records::UserScramCredentialRecord;
use kelpie_settings::View;

use crate::error::Flaw;

/// No user has a longer name, and none is quoted at greater length.
const MAX_USER_BYTES: usize = 1024;

/// The cluster that a client logs in to.
#[derive(Debug, Clone, Copy)]
pub struct Realm<'a> {
    /// Has the credentials.
    pub image: &'a Image,
    /// Its id.
    pub cluster_id: &'a str,
}

pub(crate) struct Sasl {
    pub(crate) mechanisms: Vec<Arc<Mechanism>>,
    pub(crate) max_frame_bytes: usize,
}

pub(crate) struct Mechanism {
    pub(crate) name: &'static str,
    method: Method,
    max_lifetime: Option<Duration>,
}

enum Method {
    Plain(plain::Users),
    /// Controllers must log in to one another before they have any metadata. So on their listener, the user that the node
    /// logs in as has the password that the node logs in with.
    Scram(Hash, Option<UserScramCredentialRecord>),
    OAuthBearer(Box<oauth::Validator>),
}

pub(crate) struct Exchange {
    mechanism: Arc<Mechanism>,
    pending: Option<Pending>,
}

/// What a challenge has left to be finished.
enum Pending {
    Proof(scram::Challenge),
    /// The client has been told why its token is bad, and is to acknowledge that (RFC 7628).
    Failure(Failure),
}

pub(crate) enum Progress {
    Challenge(Vec<u8>),
    Proven(Proven),
}

pub(crate) struct Proven {
    pub(crate) user: String,
    pub(crate) reply: Vec<u8>,
    pub(crate) lifetime: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct Failure {
    /// For the client. It does not say whether the user exists.
    pub(crate) told: String,
    /// For the operator.
    pub(crate) cause: String,
}

impl Sasl {
    pub(crate) fn new(listener: &View<'_>, is_for_controllers: bool) -> Result<Self, Flaw> {
        let names = listener.list("sasl.enabled.mechanisms");
        if names.is_empty() {
            let choices = "sasl.enabled.mechanisms: any of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER";
            return Err(Flaw::Missing("SASL", choices));
        }
        let mechanisms = names
            .iter()
            .map(|name| Mechanism::new(name, &listener.of_mechanism(name), is_for_controllers).map(Arc::new));
        let max_frame_bytes = listener.get("sasl.server.max.receive.size").unwrap_or_default();
        Ok(Self { mechanisms: mechanisms.collect::<Result<_, _>>()?, max_frame_bytes })
    }
}

impl Mechanism {
    fn new(name: &str, view: &View<'_>, is_for_controllers: bool) -> Result<Self, Flaw> {
        let (name, method) = match (name, Hash::named(name)) {
            (_, Some(hash)) => (
                hash.mechanism(),
                Method::Scram(hash, is_for_controllers.then(|| scram::own_user(hash, view)).flatten()),
            ),
            ("PLAIN", _) => ("PLAIN", Method::Plain(plain::Users::new(view)?)),
            ("OAUTHBEARER", _) => ("OAUTHBEARER", Method::OAuthBearer(Box::new(oauth::Validator::new(view)?))),
            _ => return Err(Flaw::Unusable("sasl.enabled.mechanisms", format!("has {name}, which Kelpie lacks"))),
        };
        let max_lifetime = view.get("connections.max.reauth.ms").filter(|&it| it > 0).map(Duration::from_millis);
        Ok(Self { name, method, max_lifetime })
    }

    pub(crate) fn begin(self: &Arc<Self>) -> Exchange {
        Exchange { mechanism: Arc::clone(self), pending: None }
    }
}

impl Exchange {
    pub(crate) fn mechanism(&self) -> &'static str {
        self.mechanism.name
    }

    pub(crate) async fn step(&mut self, token: &[u8], realm: Realm<'_>) -> Result<Progress, Failure> {
        let token = str::from_utf8(token).map_err(|_| Failure::malformed())?;
        let mut proven = match (self.pending.take(), &self.mechanism.method) {
            (Some(Pending::Failure(failure)), _) => return Err(failure),
            (Some(Pending::Proof(challenge)), _) => challenge.check(token)?,
            (None, Method::Plain(users)) => users.check(token)?,
            (None, Method::Scram(hash, own)) => {
                let (challenge, text) = scram::Challenge::new(*hash, token, realm, own.as_ref())?;
                self.pending = Some(Pending::Proof(challenge));
                return Ok(Progress::Challenge(text.into()));
            }
            (None, Method::OAuthBearer(validator)) => match validator.check(oauth::Offer::parse(token)?).await {
                Ok(proven) => proven,
                Err(cause) => {
                    self.pending = Some(Pending::Failure(Failure { told: oauth::INVALID_TOKEN.into(), cause }));
                    return Ok(Progress::Challenge(oauth::INVALID_TOKEN.into()));
                }
            },
        };
        proven.lifetime = proven.lifetime.into_iter().chain(self.mechanism.max_lifetime).min();
        Ok(Progress::Proven(proven))
    }
}

impl Failure {
    /// One that the client may know all about.
    pub(crate) fn open(cause: &str) -> Self {
        Self { told: format!("Authentication failed: {cause}"), cause: cause.to_owned() }
    }

    fn malformed() -> Self {
        Self::open("The token is malformed")
    }

    /// The name of a user who does not exist is left out, since it may be a password in the wrong field.
    fn wrong_password(known_user: Option<&str>) -> Self {
        let cause = known_user.map_or("there is no such user".into(), |user| format!("wrong password for {user:?}"));
        Self { cause, ..Self::open("Invalid username or password") }
    }
}

/// A client may name a user to act as, which can only be itself.
fn check_names(user: &str, acting_as: &str) -> Result<(), Failure> {
    if user.is_empty() || user.len() > MAX_USER_BYTES {
        Err(Failure::open("The user's name is empty or too long"))
    } else if !acting_as.is_empty() && acting_as != user {
        Err(Failure::open("Client requested an authorization id that is different from username"))
    } else {
        Ok(())
    }
}
