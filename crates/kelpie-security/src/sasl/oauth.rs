//! OAUTHBEARER (RFC 7628, KIP-768): JSON web tokens, signed by the keys that an identity provider publishes.

use std::time::{Duration, SystemTime};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Validation};
use kelpie_metadata::settings::View;
use serde_json::Value;

use super::keys::SigningKeys;
use super::{Failure, Proven, check_names};
use crate::error::Flaw;

pub(super) const INVALID_TOKEN: &str = r#"{"status":"invalid_token"}"#;

pub(super) struct Validator {
    keys: SigningKeys,
    /// All but the algorithm.
    rules: Validation,
    user_claim: String,
}

/// What a client sends. Its extensions are ignored, as they are by Kafka's own validator.
pub(super) struct Offer<'a> {
    acting_as: &'a str,
    token: &'a str,
}

impl<'a> Offer<'a> {
    pub(super) fn parse(message: &'a str) -> Result<Self, Failure> {
        let parse = || {
            let (acting_as, pairs) = message.strip_prefix("n,")?.split_once(",\x01")?;
            let (scheme, token) = pairs.split('\x01').find_map(|pair| pair.strip_prefix("auth="))?.split_once(' ')?;
            let acting_as = acting_as.strip_prefix("a=").unwrap_or(acting_as);
            scheme.eq_ignore_ascii_case("bearer").then_some(Self { acting_as, token: token.trim() })
        };
        parse().ok_or_else(Failure::malformed)
    }
}

impl Validator {
    pub(super) fn new(view: &View<'_>) -> Result<Self, Flaw> {
        let (keys, mut rules) = (SigningKeys::new(view)?, Validation::default());
        let is_waived = |claim: &str| view.get(&format!("sasl.oauthbearer.allow.unverified.{claim}")) == Some(true);
        match view.get::<String>("sasl.oauthbearer.expected.issuer") {
            Some(issuer) => {
                rules.set_issuer(&[issuer]);
                rules.required_spec_claims.insert("iss".into());
            }
            None if is_waived("issuer") => {}
            None => return Err(Flaw::Missing("OAUTHBEARER", "sasl.oauthbearer.expected.issuer")),
        }
        match &view.list("sasl.oauthbearer.expected.audience")[..] {
            [] if is_waived("audience") => rules.validate_aud = false,
            [] => return Err(Flaw::Missing("OAUTHBEARER", "sasl.oauthbearer.expected.audience")),
            audiences => {
                rules.set_audience(audiences);
                rules.required_spec_claims.insert("aud".into());
            }
        }
        // The library subtracts it from the present time.
        let skew = view.get("sasl.oauthbearer.clock.skew.seconds").unwrap_or(0).min(since_1970().as_secs());
        (rules.leeway, rules.validate_nbf) = (skew, true);
        Ok(Self { keys, rules, user_claim: view.get("sasl.oauthbearer.sub.claim.name").unwrap_or_default() })
    }

    /// An error is for the operator, and quotes nothing of the token.
    pub(super) async fn check(&self, Offer { acting_as, token }: Offer<'_>) -> Result<Proven, String> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| "the token is no signed JSON web token")?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err("the token is signed with a shared secret".into());
        }
        let rules = Validation { algorithms: vec![header.alg], ..self.rules.clone() };
        let mut verdict = Err("the provider has no key with the token's id and algorithm");
        for key in self.keys.candidates(&header).await {
            verdict =
                verdict.or_else(|_| jsonwebtoken::decode::<Value>(token, &key, &rules).map_err(|it| flaw(it.kind())));
        }
        let claims = verdict?.claims;
        let user = claims[&self.user_claim].as_str().ok_or_else(|| format!("the token lacks {:?}", self.user_claim))?;
        check_names(user.trim(), acting_as).map_err(|failure| failure.cause)?;
        let expiry = Duration::try_from_secs_f64(claims["exp"].as_f64().unwrap_or(0.0)).unwrap_or(Duration::MAX);
        let lifetime = Some(expiry.saturating_sub(since_1970()));
        Ok(Proven { user: user.trim().to_owned(), reply: Vec::new(), lifetime })
    }
}

fn flaw(error: &ErrorKind) -> &'static str {
    match error {
        ErrorKind::ExpiredSignature => "the token has expired",
        ErrorKind::ImmatureSignature => "the token is not valid yet",
        ErrorKind::InvalidIssuer => "the token's issuer is not sasl.oauthbearer.expected.issuer",
        ErrorKind::InvalidAudience => "the token's audience is not in sasl.oauthbearer.expected.audience",
        ErrorKind::MissingRequiredClaim(_) => "the token lacks its expiry, issuer or audience",
        ErrorKind::InvalidSignature => "the token's signature is wrong",
        _ => "the token is malformed",
    }
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
