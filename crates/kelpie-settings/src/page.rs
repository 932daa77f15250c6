//! Keeps `docs/configuration.md` in step with the table. The prose is written in the page; the tables between
//! its `<!-- name -->` and `<!-- end -->` lines come from here.

use std::{env, fs};

use crate::table::{
    CLUSTER, COORDINATORS, GROUP, GroupSetting, LISTENER, NODE, PLUG_INS, SECURITY, Setting, Status, TIER, TOPIC,
};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");

fn row(setting: &Setting) -> String {
    let default = match setting.default.as_deref() {
        None => "unset".to_owned(),
        Some("") => "empty".to_owned(),
        Some(default) => format!("`{default}`"),
    };
    let dynamic = if setting.status == Status::Dynamic { " [Dynamic](#changing-a-running-broker)." } else { "" };
    format!("| `{}` | {default} | {} | {}{dynamic} |", setting.name, setting.kind.accepted(), setting.meaning)
}

fn node_table(settings: &[Setting]) -> String {
    let rows: String = settings.iter().map(|setting| row(setting) + "\n").collect();
    format!("| Setting | Default | Values | Meaning |\n|---|---|---|---|\n{rows}")
}

fn topic_table(status: Status) -> String {
    let with_synonyms = |setting: &Setting| {
        let synonyms: Vec<_> = setting.synonyms.iter().map(|synonym| format!("`{}`", synonym.name)).collect();
        format!("{} {} |\n", row(setting), synonyms.join(", "))
    };
    let rows: String = TOPIC.iter().filter(|setting| setting.status == status).map(with_synonyms).collect();
    format!("| Setting | Default | Values | Meaning | Broker settings |\n|---|---|---|---|---|\n{rows}")
}

fn group_table() -> String {
    let row = |GroupSetting { own, fallback, bounds, .. }: &_| {
        let default = fallback.or(own.default.as_deref()).map_or("unset".into(), |default| format!("`{default}`"));
        let values = match bounds {
            [Some(min), Some(max)] => format!("from `{min}` to `{max}`"),
            [Some(min), None] => format!("at least `{min}`"),
            [None, Some(max)] => format!("from 0 to `{max}`"),
            [None, None] => own.kind.accepted(),
        };
        format!("| `{}` | {default} | {values} | {} |\n", own.name, own.meaning)
    };
    format!(
        "| Setting | Default | Values | Meaning |\n|---|---|---|---|\n{}",
        GROUP.iter().map(row).collect::<String>()
    )
}

fn refused_table() -> String {
    let row = |&(name, built_in): &(&str, &[&str])| {
        let classes: Vec<_> = built_in.iter().map(|class| format!("Kafka's `{class}`")).collect();
        format!("| `{name}` | {} |\n", if classes.is_empty() { "nothing".to_owned() } else { classes.join(", ") })
    };
    format!("| Setting | It may name |\n|---|---|\n{}", PLUG_INS.iter().map(row).collect::<String>())
}

#[test]
fn the_reference_page_matches_the_table() {
    let committed = fs::read_to_string(PAGE).unwrap();
    let mut page = committed.clone();
    for (name, table) in [
        ("refused", refused_table()),
        ("node", node_table(NODE)),
        ("cluster", node_table(CLUSTER)),
        ("coordinators", node_table(COORDINATORS)),
        ("group", group_table()),
        ("tier", node_table(TIER)),
        ("security", node_table(SECURITY)),
        ("listener", node_table(LISTENER)),
        ("topic", topic_table(Status::Working)),
        ("inert", topic_table(Status::Inert)),
    ] {
        let marker = format!("<!-- {name} -->\n");
        let start = page.find(&marker).unwrap() + marker.len();
        let end = start + page[start..].find("<!-- end -->").unwrap();
        page.replace_range(start..end, &table);
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, page).unwrap();
    } else {
        assert!(page == committed, "docs/configuration.md is stale; run `UPDATE_DOCS=1 cargo test -p kelpie-settings`");
    }
}
