//! One record: its key, its value as a tree, its headers, its schema and its bytes.

mod bytes;
pub(crate) mod history;
pub(crate) mod neighbours;
mod reading;
mod schema;
mod tree;
mod versions;

use askama::Template;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use kelpie_records::Part;
use kelpie_records::fields::{Field, Path, cut};
use kelpie_words::{escape_bytes, size};

use self::bytes::Dump;
use self::reading::Found;
use self::schema::Schema;
use self::tree::Tree;
use super::rows::narrowed;
use crate::layout::{Page, Reply};
use crate::places::{self, below};
use crate::problem::Problem;
use crate::visit::Visit;
use crate::web::link::Link;
use crate::web::text::{Markup, number, sentence};
use crate::web::zone::Moment;

const MAX_HEADERS: usize = 200;
const MAX_HEADER_CHARS: usize = 500;

#[derive(Template)]
#[template(path = "record.html")]
struct RecordPage<'a> {
    found: &'a Found,
    link: Link,
    history: Link,
    time: Moment,
    halves: [Half; 2],
    headers: Vec<Header>,
    command: String,
}

/// The value, or the key.
struct Half {
    part: Part,
    title: &'static str,
    /// `None` if the record has no such part.
    bytes: Option<Dump>,
    tree: Result<Markup, String>,
    schema: Option<Schema>,
}

struct Header {
    name: String,
    value: String,
    link: Option<Link>,
}

pub(crate) async fn page(visit: Visit) -> Result<Reply, Problem> {
    let found = Found::read(&visit).await?;
    // A large value takes time to decode, and a schema is fetched with a call that blocks.
    found.decoding(move |found| Ok(render(&visit, found).into())).await
}

fn render(visit: &Visit, found: &Found) -> Page {
    let Found { source, record, selection, .. } = found;
    let mut session = found.decoder.session();
    let halves = [(Part::Value, "Value", Path::value()), (Part::Key, "Key", Path::key())].map(|(part, title, root)| {
        let json = reading::json(&mut session, found.entry(), part).map_err(sentence);
        Half {
            part,
            title,
            bytes: found.bytes(part).map(Dump::of),
            tree: json.map(|json| Markup::of(&Tree::of(root, &json, &selection.link))),
            schema: found.decoder.schema_id(record, part).map(|id| Schema::fetch(&visit.console.cluster, id)),
        }
    });
    let headers = record.headers.iter().take(MAX_HEADERS);
    let link = places::record_as_in(&selection.link, source, found.moment());
    let page = RecordPage {
        found,
        history: below(&visit.link, "history"),
        link,
        time: visit.zone.moment(record.timestamp),
        halves,
        headers: headers.map(|(name, value)| Header::of(name, value.as_deref(), &selection.link)).collect(),
        command: selection
            .command("search")
            .with("offsets", &record.offset.to_string())
            .with_flag("json")
            .shown(visit.advice()),
    };
    Page::new(format!("Record {} of {source}", record.offset), &page)
}

impl Header {
    fn of(name: &[u8], value: Option<&[u8]>, selection: &Link) -> Self {
        let show = |bytes: &[u8]| cut(&escape_bytes(&bytes[..bytes.len().min(8 * MAX_HEADER_CHARS)]), MAX_HEADER_CHARS);
        let link = narrowed(&selection.without(&["partition"]), &Field::of_header(name, value));
        Self { name: show(name), value: value.map_or("null".to_owned(), show), link }
    }
}

/// The key or the value, byte for byte, or else the whole record as JSON.
pub(crate) async fn download(visit: Visit) -> Result<Reply, Problem> {
    let found = Found::read(&visit).await?;
    let part = Part::BOTH.into_iter().find(|part| visit.link.get("part") == Some(&part.to_string()));
    let file = move |found: &Found| {
        let contents = match part {
            Some(part) => found.bytes(part).ok_or_else(|| Problem::missing(format!("it has no {part}")))?.to_vec(),
            None => {
                let mut json = Vec::new();
                found.decoder.session().write_json(found.entry(), &mut json).map_err(Problem::failed)?;
                json.push(b'\n');
                json
            }
        };
        let Found { source, record, .. } = found;
        let ending = part.map_or(".json".to_owned(), |part| format!("-{part}.bin"));
        let name = format!("attachment; filename=\"{}-{}-{}{ending}\"", source.topic, source.partition, record.offset);
        let headers = [(CONTENT_TYPE, "application/octet-stream".to_owned()), (CONTENT_DISPOSITION, name)];
        Ok(Reply::Other((headers, contents).into_response()))
    };
    found.decoding(file).await
}
