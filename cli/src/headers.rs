//! `--headers` and `$IBRAW_HEADERS`, for every command.

use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct HeaderArgs {
    /// Read your own headers and kinds from this file [default: $IBRAW_HEADERS]
    #[arg(long = "headers", value_name = "FILE", global = true, display_order = 900)]
    header_files: Vec<PathBuf>,
}

impl HeaderArgs {
    pub(crate) fn declare(self) -> anyhow::Result<()> {
        let is_default = self.header_files.is_empty();
        for path in files(self.header_files) {
            ibraw_engine::declare_headers(&path, crate::job()).inspect_err(|_| {
                if is_default {
                    crate::report::status(format_args!("$IBRAW_HEADERS names {}", path.display()));
                }
            })?;
        }
        Ok(())
    }
}

/// For completing a command line: the files that its `words` name, as far as they are sound. A pipe
/// is left for the command itself.
pub(crate) fn declare_quietly(words: &[String]) {
    let apart = words.windows(2).filter(|pair| pair[0] == "--headers").map(|pair| &pair[1][..]);
    let joined = words.iter().filter_map(|word| word.strip_prefix("--headers="));
    // The shell has not yet put the home folder in place of `~`.
    let path = |word: &str| match (word.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => word.into(),
    };
    for path in files(apart.chain(joined).map(path).collect()).iter().filter(|it| it.is_file()) {
        let _ = ibraw_engine::declare_headers(path, crate::job());
    }
}

/// The files that flags gave, or else those of the variable, which are parted as in `$PATH`.
fn files(given: Vec<PathBuf>) -> Vec<PathBuf> {
    let listed = std::env::var_os("IBRAW_HEADERS").filter(|_| given.is_empty());
    let Some(listed) = listed else { return given };
    std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect()
}
