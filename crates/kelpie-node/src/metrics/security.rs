//! Who may read the metrics, and what they say of connections and denials.

use kelpie_metrics::{Kind, Page};
use kelpie_security::{Counts, Security};
use kelpie_settings::Settings;

/// The metrics name topics and groups, which a login or an authorizer hides.
pub(super) fn admit(settings: &Settings, security: &Security, bearer_token: Option<&str>) -> Result<(), &'static str> {
    match settings.view([]).secret("metrics.token") {
        Some(token) if token.is(bearer_token.unwrap_or_default().as_bytes()) => Ok(()),
        Some(_) => Err("send metrics.token in the header Authorization: Bearer TOKEN"),
        None if settings.security.are_metrics_open.unwrap_or_else(|| !is_guarded(settings, security)) => Ok(()),
        None => Err("the metrics are closed; set metrics.token on the node, or metrics.open=true"),
    }
}

/// One listener with a login is enough, since whoever can reach the metrics may be unable to reach the others. A
/// broker's controller listener does not count: it is not for clients.
fn is_guarded(settings: &Settings, security: &Security) -> bool {
    let cluster = &settings.cluster;
    let mut listeners =
        settings.listeners.iter().chain(cluster.controller_listener.iter().filter(|_| !cluster.is_broker));
    settings.security.has_authorizer || listeners.any(|listener| !security.acceptor(&listener.name).allows_anonymous())
}

pub(super) fn write(page: &mut Page, Counts { connections, turned_away, failed_logins, denials }: Counts) {
    page.family("kelpie_connections", Kind::Gauge, "Connections that are open.").sample(&[], connections);
    for (name, help, value) in [
        ("kelpie_refused_connections_total", "Connections closed because their address had its share.", turned_away),
        ("kelpie_failed_logins_total", "TLS handshakes and SASL logins that failed.", failed_logins),
        ("kelpie_denials_total", "Operations that the access rules did not allow.", denials),
    ] {
        page.family(name, Kind::Counter, help).sample(&[], value);
    }
}
