//! The server's side of SCRAM (RFC 5802), against the credentials in the metadata.

use std::num::NonZeroU32;
use std::sync::LazyLock;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kelpie_client::mutual::{Hash, Keys, jaas, nonce};
use kelpie_metadata::records::UserScramCredentialRecord as Credential;
use kelpie_settings::View;
use kelpie_wire::messages::alter_user_scram_credentials::Upsertion;
use kelpie_wire::{Bytes, ErrorCode};
use regex::Regex;

use super::{Failure, MAX_USER_BYTES, Proven, Realm, check_names};
use crate::error::Flaw;

const FOUNDERS: &str = "sasl.scram.initial.credentials";
const MIN_ITERATIONS: i32 = 4096;
const MAX_ITERATIONS: i32 = 16_384;
const MAX_SALT_BYTES: usize = 1024;

/// A client that has been sent a salt, and owes a proof.
pub(super) struct Challenge {
    hash: Hash,
    /// Made up if the user has none.
    credential: Credential,
    is_real: bool,
    /// What the final message must begin with.
    binding: String,
    nonces: String,
    transcript: String,
}

/// What is kept of a new password, or why it is refused, in words for the one who set it.
pub fn credential(asked: &Upsertion) -> Result<Credential, (ErrorCode, &'static str)> {
    let Upsertion { name, mechanism, iterations, salt, salted_password } = asked.clone();
    let unacceptable = |reason| Err((ErrorCode::UNACCEPTABLE_CREDENTIAL, reason));
    if name.is_empty() || name.len() > MAX_USER_BYTES {
        return unacceptable("Username must not be empty, nor longer than 1,024 bytes");
    }
    let Some(hash) = Hash::numbered(mechanism) else {
        return Err((ErrorCode::UNSUPPORTED_SASL_MECHANISM, "Unknown SCRAM mechanism"));
    };
    if iterations < MIN_ITERATIONS {
        unacceptable("Too few iterations")
    } else if iterations > MAX_ITERATIONS {
        unacceptable("Too many iterations")
    } else if salt.len() > MAX_SALT_BYTES || salted_password.is_empty() {
        unacceptable("The salted password must not be empty, nor the salt longer than 1,024 bytes")
    } else {
        let Keys { stored, server, .. } = hash.keys(&salted_password);
        Ok(Credential { name, mechanism, salt, stored_key: stored.into(), server_key: server.into(), iterations })
    }
}

/// The users that a new cluster begins with.
pub(crate) fn bootstrap_users(view: &View<'_>) -> Result<Vec<Credential>, Flaw> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        let value = r#"("[^"]*"|[^,\]"]*)"#;
        Regex::new(&format!(r"^(SCRAM-SHA-\d+)=\[name={value},\s*password={value}\][,;\s]*")).expect("it is valid")
    });
    let (text, mut bootstrap_users) = (view.secret(FOUNDERS), Vec::new());
    let malformed = || Flaw::Invalid(FOUNDERS, "a list of SCRAM-SHA-512=[name=NAME,password=PASSWORD]".into());
    let mut rest = text.as_ref().map_or("", |text| text.expose());
    while !rest.is_empty() {
        let (entry, parts) = ENTRY.captures(rest).ok_or_else(malformed)?.extract();
        let [mechanism, name, password] = parts.map(|part| part.trim_matches('"'));
        bootstrap_users
            .push(Hash::named(mechanism).and_then(|hash| salted(hash, name, password)).ok_or_else(malformed)?);
        rest = &rest[entry.len()..];
    }
    Ok(bootstrap_users)
}

/// The user that a node itself logs in as, by its JAAS entry.
pub(super) fn own_user(hash: Hash, view: &View<'_>) -> Option<Credential> {
    let options = jaas::parse(view.secret("sasl.jaas.config")?.expose()).ok()?.options;
    let option = |wanted: &str| options.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
    salted(hash, option("username")?, option("password")?)
}

fn salted(hash: Hash, name: &str, password: &str) -> Option<Credential> {
    let salt = salt_like_kafkas(&hash.digest(nonce().as_bytes()));
    let salted_password = hash.salted(&password.into(), &salt, NonZeroU32::new(MIN_ITERATIONS as u32)?).into();
    let asked =
        Upsertion { name: name.into(), mechanism: hash as i8, iterations: MIN_ITERATIONS, salt, salted_password };
    credential(&asked).ok().filter(|_| !password.is_empty())
}

/// Kafka's tools write 130 random bits in base 36: 25 digits, and two times in five a 1 before them.
fn salt_like_kafkas(noise: &[u8]) -> Bytes {
    let digits = noise[1..=25].iter().map(|&byte| b"0123456789abcdefghijklmnopqrstuvwxyz"[usize::from(byte) % 36]);
    (noise[0] % 5 < 2).then_some(b'1').into_iter().chain(digits).collect()
}

impl Challenge {
    /// Takes the client's first message, and gives the answer too.
    pub(super) fn new(
        hash: Hash,
        first: &str,
        realm: Realm<'_>,
        own: Option<&Credential>,
    ) -> Result<(Self, String), Failure> {
        let parse = || {
            let (acting_as, bare) = first.strip_prefix("n,").or(first.strip_prefix("y,"))?.split_once(',')?;
            let acting_as = if acting_as.is_empty() { "" } else { acting_as.strip_prefix("a=")? };
            let mut fields = bare.split(',');
            let (user, theirs) = (fields.next()?.strip_prefix("n=")?, fields.next()?.strip_prefix("r=")?);
            Some((unescape(acting_as), bare, unescape(user), theirs, fields.any(|field| field == "tokenauth=true")))
        };
        let (acting_as, bare, user, theirs, is_delegated) = parse().ok_or_else(Failure::malformed)?;
        check_names(&user, &acting_as)?;
        if is_delegated {
            return Err(Failure::open("There are no delegation tokens here"));
        }
        let real = own.filter(|own| own.name == *user).or_else(|| realm.image.credential(hash as i8, &user));
        let decoy = decoy(hash, &user, realm);
        let (credential, nonces) = (real.cloned().unwrap_or(decoy), format!("{theirs}{}", nonce()));
        let answer = format!("r={nonces},s={},i={}", BASE64_STANDARD.encode(&credential.salt), credential.iterations);
        let binding = BASE64_STANDARD.encode(&first[..first.len() - bare.len()]);
        let transcript = format!("{bare},{answer}");
        Ok((Self { hash, credential, is_real: real.is_some(), binding, nonces, transcript }, answer))
    }

    /// Takes the client's final message.
    pub(super) fn check(self, last: &str) -> Result<Proven, Failure> {
        let Self { hash, credential: Credential { name, stored_key, server_key, .. }, .. } = &self;
        let parse = || {
            let (unproven, proof) = last.rsplit_once(",p=")?;
            let mut fields = unproven.split(',');
            let (binding, nonces) = (fields.next()?.strip_prefix("c=")?, fields.next()?.strip_prefix("r=")?);
            // librdkafka before 2.6.1 puts its own nonce in front once more.
            let is_ours = binding == self.binding && nonces.ends_with(&self.nonces);
            Some((unproven, BASE64_STANDARD.decode(proof).ok()?)).filter(|_| is_ours)
        };
        let (unproven, proof) = parse().ok_or_else(Failure::malformed)?;
        let transcript = format!("{},{unproven}", self.transcript);
        let signature = hash.sign(stored_key, transcript.as_bytes());
        let client_key: Vec<_> = proof.iter().zip(&signature).map(|(a, b)| a ^ b).collect();
        let is_proven = verify_slices_are_equal(&hash.digest(&client_key), stored_key).is_ok();
        if !(is_proven && self.is_real && proof.len() == signature.len()) {
            return Err(Failure::wrong_password(self.is_real.then_some(name)));
        }
        let reply = format!("v={}", BASE64_STANDARD.encode(hash.sign(server_key, transcript.as_bytes())));
        Ok(Proven { user: name.to_string(), reply: reply.into(), lifetime: None })
    }
}

/// A credential for a user who has none. Its salt looks like the others', and is the same on every broker and every try.
///
/// It is keyed with the cluster's id, which is told to nobody before a login. Anything that came from a password would let
/// that be guessed at leisure.
fn decoy(hash: Hash, user: &str, Realm { image, cluster_id }: Realm<'_>) -> Credential {
    let noise = hash.sign(cluster_id.as_bytes(), format!("the salt of {user}").as_bytes());
    let model = image.credentials_from(hash as i8).next();
    let salt = match model.filter(|model| !model.salt.iter().all(u8::is_ascii_alphanumeric)) {
        Some(binary) => noise.iter().copied().cycle().take(binary.salt.len()).collect(),
        None => salt_like_kafkas(&noise),
    };
    let (stored_key, iterations) = (hash.digest(&noise).into(), model.map_or(MIN_ITERATIONS, |model| model.iterations));
    Credential { name: user.into(), mechanism: hash as i8, salt, stored_key, server_key: noise.into(), iterations }
}

fn unescape(name: &str) -> String {
    name.replace("=2C", ",").replace("=3D", "=")
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::Image;
    use kelpie_settings::Settings;

    use super::*;

    #[test]
    fn the_first_users_are_a_list_and_a_flaw_quotes_none_of_it() {
        let bootstrap_users =
            |text: &str| bootstrap_users(&Settings::new([(FOUNDERS.into(), text.into())]).unwrap().0.view([]));
        let listed =
            bootstrap_users(r#"SCRAM-SHA-256=[name=a,password="x,]y"], SCRAM-SHA-512=[name="b c",password=z]"#);
        let read: Vec<_> = listed.unwrap().iter().map(|it| (it.mechanism, it.name.to_string())).collect();
        assert_eq!(read, [(1, "a".into()), (2, "b c".into())]);
        for text in ["SCRAM-SHA-1=[name=a,password=hunter2]", "SCRAM-SHA-256=[name=,password=hunter2]", "hunter2"] {
            assert!(!bootstrap_users(text).unwrap_err().to_string().contains("hunter2"));
        }
    }

    #[test]
    fn an_unknown_user_gets_a_salt_that_no_password_moves_and_then_the_answer_to_a_wrong_password() {
        let attempt = |(user, alices_password): (&str, &str)| {
            let mut image = Image::default();
            image.apply(salted(Hash::Sha256, "alice", alices_password).unwrap().into()).unwrap();
            let (first, realm) = (format!("n,,n={user},r=abc"), Realm { image: &image, cluster_id: "c" });
            let (challenge, answer) = Challenge::new(Hash::Sha256, &first, realm, None).unwrap();
            let (nonces, salt) = answer.split_once(',').unwrap();
            let last = format!("c=biws,{nonces},p={}", BASE64_STANDARD.encode([0; 32]));
            (salt.to_owned(), challenge.check(&last).err().unwrap().told)
        };
        let [known, unknown, again, other] =
            [("alice", "a"), ("nobody", "a"), ("nobody", "b"), ("other", "a")].map(attempt);
        assert_eq!((unknown.0.len(), &unknown.1), (known.0.len(), &known.1));
        assert!(unknown == again && unknown != other);
    }
}
