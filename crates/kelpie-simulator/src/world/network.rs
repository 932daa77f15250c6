//! TCP as its users see it: bytes arrive late but in order, and a partition holds them until it ends.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use crate::entropy::{duration, one_in};
use crate::report::{self, Kind};
use crate::{clock, entropy};

/// Its clones are the same network.
#[derive(Debug, Clone, Default)]
pub(crate) struct Network(Arc<Mutex<State>>);

#[derive(Debug, Default)]
pub(super) struct State {
    /// Both ends of every connection that has been made.
    endpoints: Vec<Endpoint>,
    /// Those with segments on their way.
    sending: BTreeSet<EndpointId>,
    pub(super) ports: BTreeMap<SocketAddr, Port>,
    /// Each direction, once for every partition that cuts it.
    cuts: Vec<(IpAddr, IpAddr)>,
    powerless: BTreeSet<IpAddr>,
    is_congested: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct EndpointId(usize);

#[derive(Debug)]
pub(super) struct Endpoint {
    pub(super) address: SocketAddr,
    pub(super) phase: Phase,
    pub(super) received: VecDeque<Bytes>,
    /// Whether the other end has said that it will send no more.
    pub(super) is_at_end: bool,
    pub(super) reader: Option<Waker>,
    /// Each with the time at which it is due.
    outgoing: VecDeque<(Duration, Segment)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Opening,
    Open,
    /// Its owner has closed it or died, or it was reset. It answers data with a reset.
    Closed,
}

#[derive(Debug, Hash)]
pub(super) enum Segment {
    Syn,
    SynAck,
    Data(Bytes),
    Fin,
    Reset,
}

/// Where a process listens.
#[derive(Debug, Default)]
pub(super) struct Port {
    pub(super) backlog: VecDeque<EndpointId>,
    pub(super) acceptor: Option<Waker>,
}

impl EndpointId {
    pub(super) fn peer(self) -> Self {
        Self(self.0 ^ 1)
    }
}

impl Network {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// Holds all that is sent in these directions, until they are [joined](Self::join).
    pub(crate) fn cut(&self, directions: &[(IpAddr, IpAddr)]) {
        self.lock().cuts.extend(directions);
    }

    pub(crate) fn join(&self, directions: &[(IpAddr, IpAddr)]) {
        let cuts = &mut self.lock().cuts;
        for direction in directions {
            cuts.remove(cuts.iter().position(|cut| cut == direction).expect("it was cut"));
        }
    }

    pub(crate) fn set_congested(&self, is_congested: bool) {
        self.lock().is_congested = is_congested;
    }

    pub(super) fn is_whole(&self) -> bool {
        let state = self.lock();
        state.cuts.is_empty() && !state.is_congested
    }

    /// Resets about half of a machine's connections, as a firewall does that has lost its table.
    pub(crate) fn reset_some(&self, address: IpAddr) {
        let mut state = self.lock();
        for id in entropy::sample(state.live_endpoints(address), usize::MAX).into_iter().step_by(2) {
            state.endpoint(id).outgoing.clear();
            state.receive(id, Segment::Reset);
            state.send(id, Segment::Reset);
        }
    }

    /// Hands over the segments that are due.
    pub(super) fn deliver(&self) {
        let mut state = self.lock();
        for id in entropy::sample(std::mem::take(&mut state.sending), usize::MAX) {
            let (from, to) = (state.endpoint(id).address.ip(), state.endpoint(id.peer()).address.ip());
            let is_passable = !state.cuts.contains(&(from, to)) && !state.powerless.contains(&to);
            let is_due = |(due, _): &mut (Duration, Segment)| is_passable && *due <= clock::now();
            while let Some((_, segment)) = state.endpoint(id).outgoing.pop_front_if(is_due) {
                report::witness((id, &segment));
                state.receive(id.peer(), segment);
            }
            if !state.endpoint(id).outgoing.is_empty() {
                state.sending.insert(id);
            }
        }
    }
}

impl State {
    pub(super) fn endpoint(&mut self, id: EndpointId) -> &mut Endpoint {
        &mut self.endpoints[id.0]
    }

    pub(super) fn listen(&mut self, address: SocketAddr) -> io::Result<()> {
        if self.ports.contains_key(&address) {
            return Err(ErrorKind::AddrInUse.into());
        }
        self.ports.insert(address, Port::default());
        Ok(())
    }

    pub(super) fn stop_listening(&mut self, address: SocketAddr) {
        let backlog = self.ports.remove(&address).into_iter().flat_map(|port| port.backlog);
        backlog.for_each(|id| self.close(id));
    }

    /// Begins a connection, and gives the end that asks for it.
    pub(super) fn open(&mut self, from: IpAddr, to: SocketAddr) -> EndpointId {
        let id = EndpointId(self.endpoints.len());
        let ephemeral_port = 32768 + (id.0 / 2 % 28000) as u16;
        self.endpoints.extend([(from, ephemeral_port).into(), to].map(Endpoint::new));
        self.send(id, Segment::Syn);
        report::count(Kind::Work, "connections", 1);
        id
    }

    pub(super) fn send(&mut self, from: EndpointId, segment: Segment) {
        if self.powerless.contains(&self.endpoints[from.0].address.ip()) {
            return;
        }
        let is_retransmitted = one_in(if self.is_congested { 5 } else { 2000 });
        let delay = if is_retransmitted { duration(200..900) } else { duration(0..12) };
        self.endpoint(from).outgoing.push_back((clock::now() + delay, segment));
        self.sending.insert(from);
    }

    pub(super) fn close(&mut self, id: EndpointId) {
        let endpoint = self.endpoint(id);
        endpoint.received.clear();
        if std::mem::replace(&mut endpoint.phase, Phase::Closed) != Phase::Closed {
            self.send(id, Segment::Fin);
        }
    }

    /// What the kernel does when a process ends.
    pub(super) fn close_all(&mut self, address: IpAddr) {
        self.ports.retain(|port, _| port.ip() != address);
        self.live_endpoints(address).into_iter().for_each(|id| self.close(id));
    }

    /// Nothing more leaves the machine, not even word that its connections have ended.
    pub(super) fn switch_off(&mut self, address: IpAddr) {
        self.powerless.insert(address);
        self.endpoints.iter_mut().filter(|it| it.address.ip() == address).for_each(|it| it.outgoing.clear());
    }

    pub(super) fn switch_on(&mut self, address: IpAddr) {
        self.powerless.remove(&address);
    }

    /// A machine's ends of connections, but for those that it has yet to hear of.
    fn live_endpoints(&self, address: IpAddr) -> Vec<EndpointId> {
        let is_live = |&index: &usize| match self.endpoints[index].phase {
            Phase::Opening => index.is_multiple_of(2),
            phase => phase == Phase::Open,
        };
        let own = (0..self.endpoints.len()).filter(|&index| self.endpoints[index].address.ip() == address);
        own.filter(is_live).map(EndpointId).collect()
    }

    fn receive(&mut self, id: EndpointId, segment: Segment) {
        let endpoint = &mut self.endpoints[id.0];
        endpoint.reader.take().into_iter().for_each(Waker::wake);
        match segment {
            Segment::Syn => self.admit(id),
            Segment::SynAck | Segment::Data(_) if endpoint.phase == Phase::Closed => self.send(id, Segment::Reset),
            Segment::SynAck => endpoint.phase = Phase::Open,
            Segment::Data(bytes) => endpoint.received.push_back(bytes),
            Segment::Fin => endpoint.is_at_end = true,
            Segment::Reset => endpoint.phase = Phase::Closed,
        }
    }

    fn admit(&mut self, id: EndpointId) {
        let endpoint = &mut self.endpoints[id.0];
        let Some(port) = self.ports.get_mut(&endpoint.address) else {
            endpoint.phase = Phase::Closed;
            return self.send(id, Segment::Reset);
        };
        endpoint.phase = Phase::Open;
        port.backlog.push_back(id);
        port.acceptor.take().into_iter().for_each(Waker::wake);
        self.send(id, Segment::SynAck);
    }
}

impl Endpoint {
    fn new(address: SocketAddr) -> Self {
        let (received, outgoing) = Default::default();
        Self { address, phase: Phase::Opening, received, is_at_end: false, reader: None, outgoing }
    }
}
