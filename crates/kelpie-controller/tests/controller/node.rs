//! One machine: a disk and a port, on which controllers come and go.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use kelpie_client::Peers;
use kelpie_controller::{ActiveController, Config, Controller, ControllerError, Refounding};
use kelpie_host::net;
use kelpie_log::DataDir;
use kelpie_metadata::Image;
use kelpie_settings::{Address, Settings, parse_properties};
use kelpie_wire::messages::Request;
use kelpie_wire::{NodeId, Uuid};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;

use crate::waiting::in_time;

pub(crate) const HOST: &str = "127.0.0.1";

/// A port that stays the test's own, and refuses connections while nothing listens on it.
pub(crate) struct Port(TcpSocket);

impl Port {
    pub(crate) fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((std::net::Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        socket.set_reuseport(true).unwrap();
        Self(socket)
    }

    pub(crate) fn number(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    pub(crate) fn listen(&self) -> TcpListener {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseport(true).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.bind(self.0.local_addr().unwrap()).unwrap();
        socket.listen(128).unwrap()
    }

    pub(crate) fn address(&self) -> kelpie_client::Address {
        kelpie_client::Address::new(HOST, self.number())
    }
}

pub(crate) struct Node {
    pub(crate) id: NodeId,
    pub(crate) port: Port,
    pub(crate) cluster_id: &'static str,
    /// As of its last start.
    pub(crate) directory_id: Uuid,
    process: Option<Process>,
    disk: TempDir,
}

/// A controller on a runtime of its own. Dropping that ends every task where it stands, as a crash would.
struct Process {
    controller: Controller,
    alive: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Node {
    pub(crate) fn new(id: i32) -> Self {
        let (port, disk) = (Port::new(), TempDir::new().unwrap());
        Self { id: NodeId(id), port, cluster_id: "c", directory_id: Uuid::ZERO, process: None, disk }
    }

    /// Starts as a controller with a listener. `settings` are `name=value` pairs with spaces between them.
    pub(crate) async fn start(&mut self, settings: &str) {
        self.try_start(settings).await.unwrap();
    }

    pub(crate) async fn try_start(&mut self, settings: &str) -> Result<(), ControllerError> {
        let listener = format!("listeners=CONTROLLER://{HOST}:{}", self.port.number());
        let role = "process.roles=controller controller.listener.names=CONTROLLER";
        self.start_with_only(&format!("{role} {listener} {settings}")).await
    }

    pub(crate) async fn start_with_only(&mut self, settings: &str) -> Result<(), ControllerError> {
        let pairs = format!("node.id={} {settings}", self.id).replace(' ', "\n");
        let settings = Arc::new(Settings::new(parse_properties(pairs.as_bytes()).unwrap()).unwrap().0);
        let directory = DataDir::open_all(&[self.disk.path().into()], self.id, Some(self.cluster_id), 0);
        let directory = directory.unwrap().remove(0);
        self.directory_id = directory.id();
        let socket = settings.cluster.controller_listener.as_ref().map(|_| self.port.listen().into_std().unwrap());
        let address = Address { host: HOST.into(), port: self.port.number() };

        let ((started, outcome), (alive, killed)) = (oneshot::channel(), oneshot::channel());
        let thread = thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener =
                    socket.map(|socket| (net::TcpListener::Real(TcpListener::from_std(socket).unwrap()), address));
                let security = kelpie_security::Security::new(&settings).unwrap();
                drop(started.send(Controller::start(Config { settings, security, directory, listener }).await));
                let _ = killed.await;
            });
        });
        match in_time("a start", outcome).await.unwrap() {
            Ok(controller) => self.process = Some(Process { controller, alive, thread }),
            Err(error) => {
                drop(alive);
                thread.join().unwrap();
                return Err(error);
            }
        }
        Ok(())
    }

    pub(crate) fn kill(&mut self) {
        if let Some(Process { alive, thread, .. }) = self.process.take() {
            drop(alive);
            thread.join().unwrap();
        }
    }

    pub(crate) fn wipe(&mut self) {
        self.unmount();
    }

    /// Takes its disk away, and leaves an empty one.
    pub(crate) fn unmount(&mut self) -> TempDir {
        self.kill();
        std::mem::replace(&mut self.disk, TempDir::new().unwrap())
    }

    /// A copy of its disk. It must not be running.
    pub(crate) fn back_up(&self) -> TempDir {
        let backup = TempDir::new().unwrap();
        copy_tree(self.disk.path(), backup.path());
        backup
    }

    pub(crate) fn restore(&mut self, backup: TempDir) {
        self.kill();
        self.disk = backup;
    }

    pub(crate) fn plan_refounding(&self) -> Result<Refounding, ControllerError> {
        let directories = DataDir::open_all(&[self.disk.path().into()], self.id, Some(self.cluster_id), 0);
        Refounding::plan(directories.unwrap().remove(0), self.id)
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.disk.path().join(path).exists()
    }

    pub(crate) fn has_checkpoint(&self) -> bool {
        let mut files = self.disk.path().join("__cluster_metadata-0").read_dir().unwrap().flatten();
        files.any(|file| file.path().extension().is_some_and(|it| it == "checkpoint"))
    }

    /// Whether its journal has let go of what its snapshot holds. The room that a journal keeps ready is zeros.
    pub(crate) fn has_short_journal(&self) -> bool {
        let journal = fs::read(self.disk.path().join("__cluster_metadata-0/raft/journal")).unwrap();
        journal.iter().filter(|&&byte| byte != 0).count() < 4096
    }

    pub(crate) fn is_running(&self) -> bool {
        self.process.is_some()
    }

    pub(crate) fn controller(&self) -> &Controller {
        &self.process.as_ref().expect("the node is running").controller
    }

    pub(crate) fn active_controller(&self) -> ActiveController {
        self.controller().active_controller().borrow().clone()
    }

    pub(crate) fn image(&self) -> Arc<Image> {
        Arc::clone(&self.controller().images().borrow())
    }

    /// Asks from within its process, which needs no listener and leaves no connection to close.
    pub(crate) async fn call<R: Request>(&self, request: &R) -> R::Response {
        in_time("an answer", self.controller().call(request)).await.unwrap()
    }

    /// Asks over its listener, on a connection that `peers` keeps open.
    pub(crate) async fn call_over<R: Request>(&self, peers: &Peers, request: &R) -> R::Response {
        in_time("an answer", peers.call(&self.port.address(), request, Duration::MAX)).await.unwrap()
    }

    /// Why it cannot go on.
    pub(crate) async fn failure(&self) -> String {
        in_time("a failure", self.controller().failed()).await.to_string()
    }
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_tree(&from, &to);
        } else {
            fs::copy(from, to).unwrap();
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}
