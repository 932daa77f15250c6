//! Who a client is, and how a broker tells that to the controller.

use std::net::{IpAddr, Ipv4Addr};

use kelpie_wire::messages::envelope::{DefaultPrincipalData, EnvelopeRequest};
use kelpie_wire::{Bytes, Reader, Str, Writer};

/// The version of Kafka's `DefaultPrincipalData`, which comes before it.
const PRINCIPAL_VERSION: i16 = 0;

/// A principal, and where it connects from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// A type and a name, such as `User:alice`.
    pub principal: Str,
    /// Never an IPv4 address in IPv6's form.
    pub address: IpAddr,
}

impl Default for Identity {
    fn default() -> Self {
        Self::anonymous(Ipv4Addr::LOCALHOST.into())
    }
}

impl Identity {
    /// A client that has shown neither a certificate nor a password.
    pub(crate) fn anonymous(address: IpAddr) -> Self {
        Self { principal: Str::from_static("User:ANONYMOUS"), address }
    }

    /// A client that has proven its name.
    pub fn user(name: &str, address: IpAddr) -> Self {
        Self { principal: format!("User:{name}").into(), address }
    }

    /// The principal without its type.
    pub fn name(&self) -> &str {
        self.parts().1
    }

    /// Wraps this client's request, which is a frame without its size.
    pub fn envelope(&self, request_data: Bytes) -> EnvelopeRequest {
        let ((kind, name), mut writer) = (self.parts(), Writer::default());
        let principal = DefaultPrincipalData { r#type: kind.into(), name: name.into(), token_authenticated: false };
        writer.put(&PRINCIPAL_VERSION);
        writer.message(&principal, PRINCIPAL_VERSION);
        let client_host_address = match self.address {
            IpAddr::V4(address) => address.octets().to_vec().into(),
            IpAddr::V6(address) => address.octets().to_vec().into(),
        };
        EnvelopeRequest { request_data, request_principal: Some(writer.finish().bytes.into()), client_host_address }
    }

    /// The client whose request is in the envelope.
    pub fn of_envelope(envelope: &EnvelopeRequest) -> Option<Self> {
        let mut reader = Reader::new(envelope.request_principal.as_ref()?);
        let version = reader.get().ok()?;
        let DefaultPrincipalData { r#type: kind, name, .. } = reader.message(version).ok()?;
        let octets = &*envelope.client_host_address;
        let address = <[u8; 4]>::try_from(octets).map(IpAddr::from).or(<[u8; 16]>::try_from(octets).map(IpAddr::from));
        Some(Self { principal: format!("{kind}:{name}").into(), address: address.ok()?.to_canonical() })
    }

    fn parts(&self) -> (&str, &str) {
        self.principal.split_once(':').unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envelope_names_its_client_as_kafkas_does() {
        let anonymous = Identity::default().envelope(Bytes::new());
        assert_eq!(anonymous.request_principal.unwrap(), b"\0\0\x05User\x0aANONYMOUS\0\0"[..]);
        let identity = Identity::user("CN=a:b", "fe80::1".parse().unwrap());
        assert_eq!(Identity::of_envelope(&identity.envelope(Bytes::new())), Some(identity));
        assert_eq!(Identity::of_envelope(&EnvelopeRequest::default()), None);
    }
}
