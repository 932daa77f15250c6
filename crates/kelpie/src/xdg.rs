//! Where a user's own files are kept, by the XDG Base Directory Specification.

use std::env;
use std::path::PathBuf;

/// The directory that a variable names, or else its default below the home directory. A relative path is ignored.
pub(crate) fn directory(variable: &str, default: &str) -> Option<PathBuf> {
    let chosen = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.or_else(|| Some(env::home_dir().filter(|home| home.is_absolute())?.join(default)))
}
