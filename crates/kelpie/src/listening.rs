//! The argument that says where a command serves HTTP.

/// Reads `HOST:PORT`. As in Go's programs, `:PORT` means every interface.
pub(crate) fn address(text: &str) -> Result<String, &'static str> {
    match text.trim().rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()) {
        Some(("", port)) => Ok(format!("0.0.0.0:{port}")),
        Some((host, port)) => Ok(format!("{host}:{port}")),
        None => Err("an address is HOST:PORT, as in 0.0.0.0:9308"),
    }
}
