//! A controller on a real directory, through restarts, snapshots and damage.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use kelpie_controller::{Config, Controller, ControllerError};
use kelpie_log::DataDir;
use kelpie_metadata::{FEATURES, Image};
use kelpie_settings::Settings;
use kelpie_wire::batch::Batch;
use kelpie_wire::messages::broker_heartbeat::BrokerHeartbeatRequest;
use kelpie_wire::messages::broker_registration::{BrokerRegistrationRequest, Feature};
use kelpie_wire::messages::create_topics::{CreateTopicsRequest, NewTopic};
use kelpie_wire::{Bytes, ErrorCode, NodeId, Offset, Uuid};
use tempfile::TempDir;

const NODE: NodeId = NodeId(1);

/// Enough partitions to bring on a snapshot.
const MANY: i32 = 2_500;

/// A data directory that controllers come and go on.
struct Node(TempDir);

impl Node {
    fn new() -> Self {
        Self(TempDir::new().expect("a temporary directory"))
    }

    fn directory(&self) -> Arc<DataDir> {
        DataDir::open_all(&[self.0.path().to_owned()], NODE, Some("c"), 0).expect("a directory").remove(0)
    }

    async fn try_start(&self) -> Result<Controller, ControllerError> {
        let settings = Arc::new(Settings::new([]).expect("the defaults").0);
        let security = kelpie_security::Security::new(&settings).expect("nothing is secured");
        Controller::start(Config { settings, security, directory: self.directory(), listener: None }).await
    }

    /// Starts a controller, and brings its broker into service.
    async fn start(&self) -> Controller {
        let controller = self.try_start().await.expect("a start");
        let features = FEATURES.map(|(name, levels)| Feature {
            name: name.into(),
            min_supported_version: *levels.start(),
            max_supported_version: *levels.end(),
        });
        let registration = BrokerRegistrationRequest {
            broker_id: NODE,
            cluster_id: "c".into(),
            incarnation_id: Uuid(u128::from(image(&controller).end_offset().0.cast_unsigned()).to_be_bytes()),
            features: features.into(),
            log_dirs: vec![Uuid([7; 16])],
            ..Default::default()
        };
        let broker_epoch = controller.call(&registration).await.expect("an answer").broker_epoch;
        let heartbeat = BrokerHeartbeatRequest {
            broker_id: NODE,
            broker_epoch,
            current_metadata_offset: broker_epoch,
            ..Default::default()
        };
        assert!(!controller.call(&heartbeat).await.expect("an answer").is_fenced);
        controller
    }

    /// One run that creates a topic. The broker never says that it stops, so to the next run this was a crash.
    async fn run_creating(&self, name: &str, partitions: i32) -> Arc<Image> {
        let controller = self.start().await;
        assert_eq!(create(&controller, name, partitions).await, ErrorCode::NONE);
        controller.shutdown().await;
        image(&controller)
    }

    async fn recovered(&self) -> Result<Arc<Image>, ControllerError> {
        let controller = self.try_start().await?;
        controller.shutdown().await;
        Ok(image(&controller))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("__cluster_metadata-0").join(name)
    }

    fn files(&self, extension: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.path("")).expect("a listing").flatten().map(|entry| entry.path());
        let mut paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
        paths.sort();
        paths
    }

    /// The image that a reader of Kafka's files alone arrives at.
    fn image_in_kafkas_files(&self) -> Image {
        let read = |path: &Path| Bytes::from(fs::read(path).expect("a readable file"));
        let mut image = self.files("checkpoint").pop().map_or_else(Image::default, |path| {
            let end = path.file_name().and_then(|name| name.to_str()?[..20].parse().ok()).expect("an offset");
            Image::from_checkpoint(read(&path), Offset(end)).expect("a checkpoint")
        });
        for mut segment in self.files("log").iter().map(|path| read(path)) {
            while !segment.is_empty() {
                let batch = Batch::split_from(&mut segment).expect("a batch");
                if batch.header.next_offset() > image.end_offset() {
                    image.replay(&batch).expect("the next batch");
                }
            }
        }
        image
    }
}

fn image(controller: &Controller) -> Arc<Image> {
    Arc::clone(&controller.images().borrow())
}

async fn create(controller: &Controller, name: &str, num_partitions: i32) -> ErrorCode {
    let topics = vec![NewTopic { name: name.into(), num_partitions, replication_factor: 1, ..Default::default() }];
    let response = controller.call(&CreateTopicsRequest { topics, ..Default::default() }).await;
    response.expect("an answer").topics[0].error_code
}

#[tokio::test]
async fn a_restart_keeps_the_topics_and_leads_them_in_a_higher_epoch() {
    let node = Node::new();
    let before = node.run_creating("a", 2).await;
    assert_eq!(node.recovered().await.unwrap(), before);

    let after = node.run_creating("b", 1).await;
    let leadership = |image: &Image| {
        let partition = &image.topic("a").unwrap().partitions[1];
        (partition.leader, partition.leader_epoch.0)
    };
    assert_eq!([leadership(&before), leadership(&after)], [(Some(NODE), 0), (Some(NODE), 2)]);
    assert_eq!(node.image_in_kafkas_files(), *after);
}

#[tokio::test]
async fn requests_take_turns_even_when_their_callers_give_up() {
    let node = Node::new();
    let controller = node.start().await;
    assert_eq!(create(&controller, "abandoned", 1).now_or_never(), None);
    let codes = join_all(["abandoned", "t", "t"].map(|name| create(&controller, name, 1))).await;
    assert_eq!(codes, [ErrorCode::TOPIC_ALREADY_EXISTS, ErrorCode::NONE, ErrorCode::TOPIC_ALREADY_EXISTS]);

    controller.shutdown().await;
    assert_eq!(create(&controller, "late", 1).await, ErrorCode::NOT_CONTROLLER);
    assert!(controller.failed().now_or_never().is_none());
}

#[tokio::test]
async fn a_snapshot_replaces_the_one_before_and_the_journal_behind_it() {
    let node = Node::new();
    node.run_creating("a", MANY).await;
    let first = node.files("checkpoint");
    let last = node.run_creating("b", 1).await;
    assert!(matches!(&node.files("checkpoint")[..], [only] if *only > first[0]));
    assert!(node.recovered().await.unwrap() == last);
    assert!(node.image_in_kafkas_files() == *last);

    fs::remove_file(node.path("raft/snapshot")).unwrap();
    assert!(matches!(node.recovered().await, Err(ControllerError::Missing { .. })));
}

#[tokio::test]
async fn a_snapshot_that_cannot_be_written_stops_nothing() {
    let node = Node::new();
    node.recovered().await.unwrap();
    fs::create_dir(node.path("raft/checkpoint.part")).unwrap();
    node.run_creating("a", MANY).await;
    assert!(node.files("checkpoint").is_empty());

    fs::remove_dir(node.path("raft/checkpoint.part")).unwrap();
    assert_eq!(node.run_creating("b", 1).await.topics().count(), 2);
    assert_eq!(node.files("checkpoint").len(), 1);
}

#[tokio::test]
async fn a_lost_or_damaged_derived_log_is_rebuilt() {
    type Harm = fn(&Path) -> std::io::Result<()>;
    let harms: [Harm; _] = [
        |path| fs::remove_file(path),
        |path| fs::File::options().write(true).open(path)?.write_all_at(b"rot", 70),
        |path| fs::write(path, "not a batch, though it is long enough to be taken for the header of one"),
        |path| fs::File::options().write(true).open(path)?.set_len(fs::metadata(path)?.len().saturating_sub(5)),
    ];
    for partitions in [1, MANY] {
        let node = Node::new();
        node.run_creating("a", partitions).await;
        let expected = node.run_creating("b", 1).await;
        for harm in harms {
            node.files("log").iter().try_for_each(|path| harm(path)).unwrap();
            assert!(node.recovered().await.unwrap() == expected);
            assert!(node.image_in_kafkas_files() == *expected);
        }
    }
}

#[tokio::test]
async fn metadata_that_is_foreign_or_incomplete_is_refused() {
    let node = Node::new();
    node.run_creating("a", 1).await;
    let stranger = Node::new();
    drop(stranger.directory());
    fs::rename(node.path(""), stranger.path("")).unwrap();
    assert!(matches!(stranger.recovered().await, Err(ControllerError::NotAVoter { .. })));
    fs::rename(stranger.path(""), node.path("")).unwrap();

    let older_journal = fs::read(node.path("raft/journal")).unwrap();
    node.run_creating("b", 1).await;
    fs::write(node.path("raft/journal"), older_journal).unwrap();
    assert!(matches!(node.recovered().await, Err(ControllerError::LostCommits { .. })));

    fs::remove_dir_all(node.path("raft")).unwrap();
    assert!(matches!(node.recovered().await, Err(ControllerError::Missing { .. })));
}
