//! The files of a job, and the guard that keeps its outputs from destroying anything.

mod guard;
mod lines;
mod notebook;
mod output_file;
mod recorder;
mod replaced;

use std::path::Path;

pub use guard::FileKind;
pub(crate) use guard::Guard;
pub use lines::{Lines, MAX_LINE_BYTES};
pub use notebook::MAX_WAITING_COMMENT_BYTES;
pub(crate) use notebook::Notebook;
pub use output_file::OutputFile;
pub use recorder::{Recorder, Written};

/// Whether `path` stands for standard input or output.
pub(crate) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether `path` is `/dev/stdout` or its like, and so leads to a file that the shell has opened.
fn is_inherited(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|it| path.starts_with(it))
}

pub(crate) fn input_name(path: &Path) -> String {
    if is_dash(path) { "standard input".to_owned() } else { path.display().to_string() }
}

pub(crate) fn output_name(path: &Path) -> String {
    if is_dash(path) { "standard output".to_owned() } else { path.display().to_string() }
}
