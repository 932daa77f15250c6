//! OAUTHBEARER (RFC 7628, KIP-768): JSON web tokens, signed by the keys that an identity provider publishes.

use std::slice;
use std::time::{Duration, SystemTime};

use kelpie_host::clock;
use kelpie_settings::View;
use serde_json::Value;

use super::jwt::Token;
use super::keys::SigningKeys;
use super::{Failure, Proven, check_names};
use crate::error::Flaw;

pub(super) const INVALID_TOKEN: &str = r#"{"status":"invalid_token"}"#;
const ISSUER: &str = "sasl.oauthbearer.expected.issuer";
const AUDIENCE: &str = "sasl.oauthbearer.expected.audience";

pub(super) struct Validator {
    keys: SigningKeys,
    rules: Rules,
    user_claim: String,
}

/// What a token must claim.
struct Rules {
    /// `None` where any will do.
    issuer: Option<String>,
    /// One of them is enough. Empty where any will do.
    audiences: Vec<String>,
    clock_skew: Duration,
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
        let user_claim = view.get("sasl.oauthbearer.sub.claim.name").unwrap_or_default();
        Ok(Self { keys: SigningKeys::new(view)?, rules: Rules::new(view)?, user_claim })
    }

    /// An error is for the operator, and quotes nothing of the token.
    pub(super) async fn check(&self, Offer { acting_as, token }: Offer<'_>) -> Result<Proven, String> {
        let token = Token::parse(token)?;
        let claims = token.claims(&self.keys.candidates(&token).await)?;
        let lifetime = self.rules.check(&claims, since_1970())?;
        let user = claims[&self.user_claim].as_str().ok_or_else(|| format!("the token lacks {:?}", self.user_claim))?;
        check_names(user.trim(), acting_as).map_err(|failure| failure.cause)?;
        Ok(Proven { user: user.trim().to_owned(), reply: Vec::new(), lifetime: Some(lifetime) })
    }
}

impl Rules {
    fn new(view: &View<'_>) -> Result<Self, Flaw> {
        let is_waived = |claim: &str| view.get(&format!("sasl.oauthbearer.allow.unverified.{claim}")) == Some(true);
        let (issuer, audiences) = (view.get::<String>(ISSUER), view.list(AUDIENCE));
        if issuer.is_none() && !is_waived("issuer") {
            return Err(Flaw::Missing("OAUTHBEARER", ISSUER));
        }
        if audiences.is_empty() && !is_waived("audience") {
            return Err(Flaw::Missing("OAUTHBEARER", AUDIENCE));
        }
        let clock_skew = Duration::from_secs(view.get("sasl.oauthbearer.clock.skew.seconds").unwrap_or(0));
        Ok(Self { issuer, audiences, clock_skew })
    }

    /// Gives the time that the token has left.
    fn check(&self, claims: &Value, now: Duration) -> Result<Duration, &'static str> {
        let expiry = time(&claims["exp"])?.ok_or("the token lacks its expiry")?;
        let audiences = claims["aud"].as_array().map_or(slice::from_ref(&claims["aud"]), Vec::as_slice);
        let is_expected = |audience: &Value| self.audiences.iter().any(|expected| audience == expected);
        if expiry.saturating_add(self.clock_skew) < now {
            Err("the token has expired")
        } else if time(&claims["nbf"])?.is_some_and(|start| start.saturating_sub(self.clock_skew) > now) {
            Err("the token is not valid yet")
        } else if self.issuer.as_ref().is_some_and(|issuer| claims["iss"] != *issuer) {
            Err("the token's issuer is not sasl.oauthbearer.expected.issuer")
        } else if !self.audiences.is_empty() && !audiences.iter().any(is_expected) {
            Err("the token's audience is not in sasl.oauthbearer.expected.audience")
        } else {
            Ok(expiry.saturating_sub(now))
        }
    }
}

/// A claim of seconds since 1970, unless it is absent.
fn time(claim: &Value) -> Result<Option<Duration>, &'static str> {
    match claim.as_f64() {
        Some(seconds) => Ok(Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX))),
        None if claim.is_null() => Ok(None),
        None => Err("the token has a time that is no number"),
    }
}

fn since_1970() -> Duration {
    clock::wall().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn claims_are_held_to_the_clock_the_issuer_and_the_audience() {
        let rules =
            Rules { issuer: Some("i".into()), audiences: vec!["a".into()], clock_skew: Duration::from_secs(30) };
        for (claim, value, seconds_left) in [
            ("exp", json!(1060.5), Some(60)),
            ("exp", json!(970), Some(0)),
            ("exp", json!(969), None),
            ("exp", json!(-1), None),
            ("exp", json!(1e300), Some(u64::MAX - 1000)),
            ("exp", json!("2000"), None),
            ("exp", json!(null), None),
            ("nbf", json!(1030), Some(1000)),
            ("nbf", json!(1031), None),
            ("nbf", json!("0"), None),
            ("iss", json!("I"), None),
            ("iss", json!(["i"]), None),
            ("iss", json!(null), None),
            ("aud", json!(["b", "a"]), Some(1000)),
            ("aud", json!("b"), None),
            ("aud", json!([]), None),
            ("aud", json!(null), None),
        ] {
            let mut claims = json!({"exp": 2000, "iss": "i", "aud": "a"});
            claims[claim] = value;
            let lifetime = rules.check(&claims, Duration::from_secs(1000));
            assert_eq!(lifetime.ok().map(|it| it.as_secs()), seconds_left, "{claims}");
        }
    }
}
