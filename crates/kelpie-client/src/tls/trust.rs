//! The trusted certificates, and the search for a chain that leads from a peer's certificate to one of them.

use std::collections::HashMap;
use std::rc::Rc;

use rustls::DistinguishedName;
use rustls::pki_types::{CertificateDer, UnixTime};
use x509_parser::prelude::X509Certificate;

use super::chain::{Chain, Side, is_ca};
use super::names::Name;
use super::refusal::Refusal;
use super::store::parse;

/// The most certificates in a chain, with the peer's and the trusted one.
const MAX_CHAIN_LENGTH: usize = 10;
/// The most issuers that are tried for one peer. A few certificates of one name can be chained in millions of ways.
const MAX_TRIES: usize = 100;

/// The trusted certificates, by subject.
#[derive(Debug)]
pub(super) struct TrustStore(HashMap<Name, Vec<CertificateDer<'static>>>);

impl TrustStore {
    pub(super) fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut by_subject = HashMap::<_, Vec<_>>::new();
        for der in certificates {
            if let Some(subject) = parse(&der).map(|certificate| Name::new(certificate.subject())) {
                by_subject.entry(subject).or_default().push(der);
            }
        }
        Self(by_subject)
    }

    pub(super) fn subjects(&self) -> Vec<DistinguishedName> {
        let certificates = self.0.values().flatten().filter_map(parse);
        certificates.map(|certificate| certificate.subject().as_raw().to_vec().into()).collect()
    }

    pub(super) fn cas(&self) -> Vec<CertificateDer<'static>> {
        let may_sign = |der: &&CertificateDer<'_>| parse(der).is_some_and(|it| is_ca(&it, true) == Ok(true));
        self.0.values().flatten().filter(may_sign).cloned().collect()
    }

    /// A valid chain for a peer's certificate. The others that it sent may be in any order, and need not all be of use.
    pub(super) fn chain<'a>(
        &'a self,
        own: &'a CertificateDer<'_>,
        others: &'a [CertificateDer<'a>],
        side: Side,
        now: UnixTime,
    ) -> Result<Chain<'a>, Refusal> {
        let certificate = parse(own).ok_or(Refusal::Malformed)?;
        let is_trusted = self.named(&Name::new(certificate.subject())).iter().any(|trusted| trusted == own);
        let chain = Chain::new(certificate);
        if is_trusted {
            return chain.validate(side, now).map(|()| chain);
        }
        let sent: Vec<_> = others.iter().filter_map(parse).map(|it| (Name::new(it.subject()), Rc::new(it))).collect();
        let mut search =
            Search { trusted: self, sent: &sent, side, now, tries_left: MAX_TRIES, refusal: Refusal::UnknownIssuer };
        search.complete(&chain).ok_or(search.refusal)
    }

    fn named(&self, subject: &Name) -> &[CertificateDer<'static>] {
        self.0.get(subject).map_or(&[], Vec::as_slice)
    }
}

struct Search<'a, 'sent> {
    trusted: &'a TrustStore,
    sent: &'sent [(Name, Rc<X509Certificate<'a>>)],
    side: Side,
    now: UnixTime,
    tries_left: usize,
    /// The most telling one so far.
    refusal: Refusal,
}

impl<'a> Search<'a, '_> {
    /// It goes by names alone until it meets a trusted certificate, so a stranger's keys are never computed with.
    fn complete(&mut self, start: &Chain<'a>) -> Option<Chain<'a>> {
        let issuer = start.next_issuer();
        let trusted = self.trusted;
        let sent = self.sent;
        for anchor in trusted.named(&issuer).iter().filter_map(parse) {
            let chain = self.extend(start, Rc::new(anchor))?;
            match chain.validate(self.side, self.now) {
                Ok(()) => return Some(chain),
                Err(Refusal::UnknownIssuer) => {}
                Err(refusal) => self.refusal = refusal,
            }
        }
        let mut intermediates = sent.iter().filter(|(subject, it)| *subject == issuer && !start.contains(it));
        intermediates.find_map(|(_, it)| self.extend(start, Rc::clone(it)).and_then(|longer| self.complete(&longer)))
    }

    /// `None` once a limit is reached.
    fn extend(&mut self, chain: &Chain<'a>, issuer: Rc<X509Certificate<'a>>) -> Option<Chain<'a>> {
        self.tries_left = self.tries_left.checked_sub(1)?;
        (chain.len() < MAX_CHAIN_LENGTH).then(|| chain.with(issuer))
    }
}
