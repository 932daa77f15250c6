//! Running one node in this process.

use kelpie_node::Node;
use kelpie_settings::Settings;

use super::own_console::OwnConsole;
use super::stop::{Dismissal, Signals};
use super::watchdog::Watchdog;
use crate::terminal;

/// `ready_line` is printed after the line that says where the node listens.
pub(super) async fn serve(
    settings: Settings,
    is_supervised: bool,
    console: Option<OwnConsole>,
    ready_line: Option<String>,
) -> anyhow::Result<()> {
    let mut dismissal = Dismissal::listen(is_supervised);
    let mut signals = Signals::listen()?;
    let watchdog = Watchdog::start(dismissal.clone())?;
    let mut node = Node::start(settings).await?;
    drop(watchdog);

    let addresses: Vec<_> = node.addresses().iter().map(ToString::to_string).collect();
    if let Some(address) = node.metrics_address() {
        tracing::info!(url = %format_args!("http://{address}/metrics"), "serving metrics");
    }
    let console = console.map(|console| console.open(&node)).transpose()?;
    // The broker is of use even if nobody is reading this.
    let _ = terminal::print(&format!(
        "Kelpie is listening on {}\n{}",
        addresses.join(", "),
        ready_line.unwrap_or_default()
    ));

    let failure = tokio::select! {
        () = signals.first() => None,
        () = dismissal.wait() => None,
        failure = node.failure() => Some(failure),
    };
    tracing::info!("stopping");
    if let Some(console) = console {
        console.stop().await;
    }
    let stopped = tokio::select! {
        stopped = node.stop() => stopped,
        cut_short = signals.second() => return Err(cut_short),
    };
    Ok(failure.map_or(stopped, Err)?)
}
