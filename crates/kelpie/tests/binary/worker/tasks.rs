//! What each task gives.

use std::fs;

use kelpie_worker::{Coverage, Differences, Event, Filter, Progress, Task};
use serde_json::{Value, json};

use super::fixture::{Heard, Orders, list, words};

fn numbered(number: i64) -> Value {
    json!({"number": number})
}

#[tokio::test]
async fn a_list_has_the_newest_matches_and_counts_all() {
    let orders = Orders::start(1000, numbered);
    let task = Task::List { keep: 3, edges: [100, 200, 500].map(|time| orders.dawn + time).into() };
    let heard = Heard::from(orders.worker(task, &["search", "--where=.value.number < 900", "--", "orders"])).await;
    assert_eq!(heard.ending, Ok(()));
    let texts: Vec<_> = heard.found().iter().take(3).map(|it| it.text.clone().unwrap()).collect();
    assert_eq!(texts, [899, 898, 897].map(|number| numbered(number).to_string()));
    let partitions = [0, 1].map(|partition| Coverage { partition, done: 500, total: 500 }).into();
    let (buckets, bytes) = (vec![100, 300], 13_890);
    let expected = Progress {
        matches: 900,
        records: 1000,
        bytes,
        done: 1000,
        total: 1000,
        buckets,
        partitions,
        is_following: false,
    };
    assert_eq!(*heard.progress(), expected);

    let heard = Heard::from(orders.worker(list(9), &["search", "--last=2", "--value-format=int", "orders"])).await;
    assert!(heard.found().iter().all(|it| it.text.as_ref().unwrap().starts_with("Cannot decode")), "{heard:?}");
    assert_eq!((heard.found().len(), heard.progress().done, &heard.ending), (2, 1000, &Ok(())));

    let heard = Heard::from(orders.worker(list(9), &["search", "nothing"])).await;
    assert!(heard.ending.as_ref().unwrap_err().contains("nothing") && heard.progress().matches == 0, "{heard:?}");
}

#[tokio::test]
async fn a_list_that_follows_gives_a_new_record_whatever_its_time() {
    for last in [&["--last=2"][..], &[]] {
        let orders = Orders::start(10, numbered);
        let mut worker = orders.worker(list(2), &[&["search", "--follow", "orders"], last].concat());
        while !matches!(worker.next().await, Event::Progress(Progress { is_following: true, .. })) {}
        orders.write([(0, json!("late"))]);
        while !matches!(worker.next().await, Event::Found(it) if it.iter().any(|it| it.text.as_deref() == Some("late")))
        {
        }
    }
}

async fn contrast(orders: &Orders, options: &[&str]) -> Differences {
    let Heard { events, ending } =
        Heard::from(orders.worker(Task::Contrast, &[&["search", "orders"], options].concat())).await;
    assert_eq!(ending, Ok(()));
    events.into_iter().find_map(|it| if let Event::Contrast(found) = it { Some(found) } else { None }).unwrap()
}

#[tokio::test]
async fn a_contrast_tells_a_range_or_a_filters_matches_from_the_rest() {
    let is_broken = |number| (600..800).contains(&number) && number % 20 < 14;
    let orders = Orders::start(1000, |number| json!({"number": number, "cents": (!is_broken(number)).then_some(5)}));
    let (from, until) = (format!("--from={}", orders.dawn + 600), format!("--until={}", orders.dawn + 800));
    let Differences { inside, outside, is_sample, ranked } = contrast(&orders, &[&from, &until]).await;
    assert_eq!((inside, outside, is_sample), (200, 800, false));
    let told: Vec<_> = ranked.into_iter().map(|it| (it.field.filter, it.inside, it.outside)).collect();
    let condition = r#".value | objects | has("cents") and .cents == null"#;
    assert_eq!(told, [(Some(Filter::Where(condition.into())), 0.7, 0.0)]);

    let even = contrast(&orders, &[&from, "--where=.value.number % 2 == 0"]).await;
    assert_eq!((even.inside, even.outside, &even.ranked[0].field.filter), (200, 800, &Some(Filter::Partition(0))));
    assert_eq!(
        contrast(&orders, &[]).await,
        Differences { inside: 1000, outside: 0, is_sample: false, ranked: vec![] }
    );
}

#[tokio::test]
async fn a_contrast_of_a_large_topic_is_a_sample_from_all_over_the_range() {
    let orders = Orders::start(70_000, |number| json!(number >= 60_000));
    let found = contrast(&orders, &[&format!("--from={}", orders.dawn + 30_000)]).await;
    assert!(found.is_sample && found.inside <= 20_000 && found.outside == 20_000, "{found:?}");
    assert!(found.ranked.len() == 1 && found.ranked[0].field.value == "true", "{found:?}");

    orders.write((0..100).map(|_| (10_000, json!("late"))));
    let (from, until) = (format!("--from={}", orders.dawn + 10_000), format!("--until={}", orders.dawn + 10_001));
    let found = contrast(&orders, &[&from, &until]).await;
    assert!(found.inside == 101 && found.ranked[0].field.value == r#""late""#, "{found:?}");
}

#[tokio::test]
async fn an_export_or_a_copy_takes_just_the_records_before_the_ends() {
    let orders = Orders::start(10, numbered);
    let file = tempfile::NamedTempFile::new().unwrap();
    let task = Task::Run { output: Some(file.reopen().unwrap()) };
    let heard = Heard::from(orders.worker(task, &["search", "--ends=1:2", "--select=.value.number", "orders"])).await;
    assert_eq!((heard.progress().matches, heard.progress().done, &heard.ending), (2, 2, &Ok(())));
    assert_eq!(fs::read_to_string(file.path()).unwrap(), "1\n3\n");

    let pinned = ["search", "--starts=1:1", "--ends=1:2", "orders"];
    assert_eq!(Heard::from(orders.worker(list(9), &pinned)).await.progress().matches, 1);

    let copy = ["replay", "--ends=0:3,1:2", "--where=.value.number > 0", "--to-topic=retry", "orders"];
    let heard = Heard::from(orders.worker(Task::Run { output: None }, &copy)).await;
    let Progress { matches, records, done, total, .. } = *heard.progress();
    assert_eq!((matches, records, done, total, heard.ending), (4, 5, 5, 5, Ok(())));

    let read_only = orders.launcher(Some("it is read-only")).start(Task::Run { output: None }, words(&copy)).unwrap();
    assert!(Heard::from(read_only).await.ending.unwrap_err().contains("it is read-only"));

    // One argument of a process could not be so long.
    let ends: Vec<_> = (0..20_000).map(|partition| format!("{partition}:1234567")).collect();
    let heard =
        Heard::from(orders.worker(list(1), &["search", &format!("--ends={}", ends.join(",")), "orders:0"])).await;
    assert!(heard.ending.unwrap_err().starts_with("orders:0 now ends before offset 1234567"));
}
