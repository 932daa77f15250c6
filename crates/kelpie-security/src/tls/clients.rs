//! Deciding whether a client's certificate is good: by the web's rules, or as one of the kinds that Java also takes.

use std::sync::Arc;

use kelpie_client::mutual::Verifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use crate::error::Flaw;

#[derive(Debug)]
pub(super) struct Clients {
    by_chain: Arc<dyn ClientCertVerifier>,
    verifier: Verifier,
    is_mandatory: bool,
}

impl Clients {
    /// The system's roots are never used, since anyone can get a certificate from those.
    pub(super) fn new(verifier: Verifier, provider: &Arc<CryptoProvider>, is_mandatory: bool) -> Result<Self, Flaw> {
        let missing = || Flaw::Missing("ssl.client.auth", "ssl.truststore.location, or ssl.truststore.certificates");
        let roots = Arc::new(verifier.named_roots().ok_or_else(missing)?.clone());
        let by_chain = WebPkiClientVerifier::builder_with_provider(roots, Arc::clone(provider)).build();
        Ok(Self { by_chain: by_chain.map_err(|_| missing())?, verifier, is_mandatory })
    }
}

impl ClientCertVerifier for Clients {
    fn client_auth_mandatory(&self) -> bool {
        self.is_mandatory
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.by_chain.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match self.verifier.judge_without_chain(end_entity, now) {
            Some(verdict) => verdict.map(|()| ClientCertVerified::assertion()),
            None => self.by_chain.verify_client_cert(end_entity, intermediates, now),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.verifier.supported_verify_schemes()
    }
}
