//! Who may ask. Every request passes through here before any route sees it.
//!
//! The token keeps out other users of the machine. The check of `Host` keeps out a site whose name has been pointed at
//! this machine, and that of `Origin` a site that makes the reader's browser send a form.

#[cfg(test)]
mod tests;

use std::net::{IpAddr, SocketAddr};

use axum::http::header::{AUTHORIZATION, HOST, LOCATION, ORIGIN, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use kelpie_secret::Secret;
use parking_lot::Mutex;
use url::Url;

use super::link::Link;
use super::{cookies, random_name};

#[derive(Debug)]
pub(crate) struct Access {
    token: Secret,
    /// A stand-in for the token, until it has been used.
    ticket: Mutex<Option<Secret>>,
    /// Where browsers find the console.
    url: Url,
    /// Cookies know no ports, so each console on a host has its own name for one.
    cookie: String,
    user_header: Option<HeaderName>,
}

/// Who made a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Reader {
    pub(crate) address: SocketAddr,
    /// As the proxy names them.
    pub(crate) user: Option<String>,
}

/// Why a request goes no further.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// It has the token in its address, and is sent back with the token in a cookie instead.
    Exchange {
        link: Link,
        cookie: Option<String>,
    },
    ForeignHost,
    NoToken,
    NoUser,
    ForeignOrigin,
}

impl Access {
    pub(super) fn new(token: Secret, url: Url, port: u16, user_header: Option<HeaderName>) -> Self {
        Self { token, ticket: Mutex::default(), url, cookie: format!("kelpie-token-{port}"), user_header }
    }

    pub(crate) fn link(&self) -> String {
        format!("{}?token={}", self.url, self.token.expose())
    }

    pub(crate) fn single_use_link(&self) -> String {
        format!("{}?token={}", self.url, self.ticket.lock().insert(random_name().into()).expose())
    }

    /// `local` is the address that the connection was made to.
    pub(super) fn admit<B>(&self, request: &Request<B>, local: IpAddr, peer: SocketAddr) -> Result<Reader, Stop> {
        let headers = request.headers();
        let host = sole(headers, &HOST).filter(|host| self.is_own_host(host, local)).ok_or(Stop::ForeignHost)?;
        let is_reading = matches!(*request.method(), Method::GET | Method::HEAD);
        let link = Link::of(request.uri());
        let has_token = self.has_token(headers);
        if let Some(offered) = link.get("token").filter(|_| is_reading) {
            let cookie = self.accepts(offered).then(|| self.cookie());
            let is_known = has_token || cookie.is_some();
            return Err(if is_known {
                Stop::Exchange { link: link.without(&["token"]), cookie }
            } else {
                Stop::NoToken
            });
        } else if !has_token {
            return Err(Stop::NoToken);
        } else if !is_reading && !sole(headers, &ORIGIN).is_some_and(|origin| self.is_own_origin(origin, host)) {
            return Err(Stop::ForeignOrigin);
        }
        let user = |name| sole(headers, name).filter(|user| !user.is_empty()).map(String::from).ok_or(Stop::NoUser);
        Ok(Reader { address: peer, user: self.user_header.as_ref().map(user).transpose()? })
    }

    /// The port may be any, since a tunnel or a container changes it.
    fn is_own_host(&self, host: &str, local: IpAddr) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
        let name = authority.host();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| address.is_loopback() || address == local.to_canonical())
            || ["localhost"].into_iter().chain(self.url.host_str()).any(|own| own.eq_ignore_ascii_case(name))
    }

    /// A proxy may pass on its own `Host`, or put the console's in its place.
    fn is_own_origin(&self, origin: &str, host: &str) -> bool {
        let own = [format!("{}://{host}", self.url.scheme()), self.url.origin().ascii_serialization()];
        own.iter().any(|own| own.eq_ignore_ascii_case(origin))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let bearer = sole(headers, &AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        cookies(headers, &self.cookie).chain(bearer).any(|token| self.token.is(token.as_bytes()))
    }

    fn accepts(&self, offered: &str) -> bool {
        let offered = offered.as_bytes();
        self.token.is(offered) || self.ticket.lock().take_if(|ticket| ticket.is(offered)).is_some()
    }

    /// It is `Lax` so that a link in a chat or an alert opens. Such a request only reads.
    fn cookie(&self) -> String {
        let secure = if self.url.scheme() == "https" { "; Secure" } else { "" };
        format!("{}={}; Path=/; HttpOnly; SameSite=Lax{secure}", self.cookie, self.token.expose())
    }
}

/// A header that is repeated may be a client's own, with a proxy's after it.
fn sole<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    let mut values = headers.get_all(name).into_iter();
    str::from_utf8(values.next().filter(|_| values.next().is_none())?.as_bytes()).ok()
}

impl IntoResponse for Stop {
    fn into_response(self) -> Response {
        let refusal = |reason: &'static str| (StatusCode::FORBIDDEN, reason).into_response();
        match self {
            Self::Exchange { link, cookie } => {
                let cookie = cookie.map(|cookie| [(SET_COOKIE, cookie)]);
                (StatusCode::SEE_OTHER, [(LOCATION, link.to_string())], cookie, ()).into_response()
            }
            Self::NoToken => {
                let advice = "Open the link that the console printed when it started, and then this page again.\n";
                (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], advice).into_response()
            }
            Self::ForeignHost => refusal("The console does not answer to this name. Its --url option gives it one.\n"),
            Self::NoUser => refusal("The proxy did not name one user, in the header that --user-header gives.\n"),
            Self::ForeignOrigin => refusal("A change must be sent from the console's own page.\n"),
        }
    }
}
