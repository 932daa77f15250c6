//! Which screen serves each path. Only a POST changes anything.

use std::sync::Arc;

use axum::Router;
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, get, on};

use crate::console::Console;
use crate::layout::{self, Reply};
use crate::problem::Problem;
use crate::screens::{attention, cluster, group, record, topic, topics, transfer};
use crate::visit::Visit;
use crate::web::assets;
use crate::web::text::Markup;

type Route = MethodRouter<Arc<Console>>;

pub(crate) fn router(console: Arc<Console>) -> Router {
    Router::new()
        .route("/", page(attention::page))
        .route("/cluster", page(cluster::page))
        .route("/group", page(group::page))
        .route("/group/findings", part(group::findings::part))
        .route("/group/plan", page(group::plan::page))
        .route("/moves/{name}", form(group::plan::confirm))
        .route("/topics", page(topics::page))
        .route("/topics/{topic}", page(topic::page))
        .route("/topics/{topic}/chart", part(topic::chart::part))
        .route("/topics/{topic}/contrast", part(topic::contrast::part))
        .route("/topics/{topic}/records", stream(topic::records::stream))
        .route("/topics/{topic}/settings", page(topic::settings::page))
        .route("/topics/{topic}/export", page(transfer::review::export))
        .route("/topics/{topic}/export/count", stream(transfer::review::count_export))
        .route("/topics/{topic}/redrive", page(transfer::review::redrive))
        .route("/topics/{topic}/redrive/count", stream(transfer::review::count_redrive))
        .route("/topics/{topic}/{partition}/{offset}", page(record::page))
        .route("/topics/{topic}/{partition}/{offset}/download", page(record::download))
        .route("/topics/{topic}/{partition}/{offset}/history", part(record::history::part))
        .route("/topics/{topic}/{partition}/{offset}/neighbours", part(record::neighbours::part))
        .route("/transfers/{name}", page(transfer::page).merge(form(transfer::confirm)))
        .route("/transfers/{name}/file", page(transfer::file))
        .route("/transfers/{name}/stop", form(transfer::stop))
        .fallback(async |visit: Visit| layout::whole(&visit, Err(Problem::missing("the console has no such page"))))
        .with_state(console)
        .merge(assets::router())
}

/// A function from a visit to what it is answered with.
trait Screen<T>: Fn(Visit) -> Self::Answer + Clone + Send + Sync + 'static {
    type Answer: Future<Output = Result<T, Problem>> + Send;
}

impl<T, S, Answer> Screen<T> for S
where
    S: Fn(Visit) -> Answer + Clone + Send + Sync + 'static,
    Answer: Future<Output = Result<T, Problem>> + Send,
{
    type Answer = Answer;
}

fn page(screen: impl Screen<Reply>) -> Route {
    whole(MethodFilter::GET, screen)
}

fn form(screen: impl Screen<Reply>) -> Route {
    whole(MethodFilter::POST, screen)
}

fn whole(method: MethodFilter, screen: impl Screen<Reply>) -> Route {
    on(method, move |visit: Visit| async move {
        let outcome = match visit.link.unpacked() {
            Some(link) => Ok(Reply::SeeOther(link)),
            None => screen(visit.clone()).await,
        };
        layout::whole(&visit, outcome)
    })
}

fn part(screen: impl Screen<Markup>) -> Route {
    get(move |visit: Visit| async move { layout::part(screen(visit).await) })
}

fn stream(screen: impl Screen<Response>) -> Route {
    get(move |visit: Visit| async move { screen(visit).await.unwrap_or_else(|problem| layout::part(Err(problem))) })
}
