//! Reads all scripts before any runs, so that a mistake in the last sends nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ibraw_engine::Lines;
use ibraw_script::limits::MAX_SCRIPT_BYTES;
use ibraw_script::{CONNECTION_VARIABLES, Script};

use super::{located, suite};
use crate::job;

pub(super) struct Case {
    pub(super) name: String,
    pub(super) script: Script,
}

#[derive(Default)]
pub(super) struct Library {
    pub(super) cases: Vec<Case>,
    /// Every word of the scripts, in lower case.
    words: HashSet<String>,
}

impl Library {
    pub(super) fn built_in(names: &[&str]) -> Result<Self> {
        let mut library = Self::default();
        for name in names {
            library.add(name, &suite::path_of(name), suite::read)?;
        }
        Ok(library)
    }

    pub(super) fn from_files(paths: &[PathBuf]) -> Result<Self> {
        let mut library = Self::default();
        for path in paths {
            if path.is_dir() {
                bail!("{0} is a folder; name its scripts, as in {0}/*.ibs", path.display());
            }
            if !path.exists() && suite::read(&suite::path_of(&path.to_string_lossy())).is_ok() {
                bail!(
                    "there is no file {}; for the built-in case of that name, add --suite",
                    path.display()
                );
            }
            library.add(&path.to_string_lossy(), path, read_text)?;
        }
        Ok(library)
    }

    /// Whether setting this variable can have any effect.
    pub(super) fn may_use(&self, variable: &str) -> bool {
        let variable = variable.to_ascii_lowercase();
        self.words.contains(&variable) || CONNECTION_VARIABLES.contains(&variable.as_str())
    }

    fn add(&mut self, name: &str, path: &Path, read: fn(&Path) -> Result<String>) -> Result<()> {
        let mut files = |path: &Path| {
            let text = read(path).map_err(|error| format!("{error:#}"))?;
            let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            self.words.extend(words.map(str::to_ascii_lowercase));
            Ok(text)
        };
        let script = Script::load(path, &mut files).map_err(|error| located(&error))?;
        if script.is_empty() {
            bail!("{name} holds no statement, so it would pass whatever the device does");
        }
        self.cases.push(Case { name: name.to_owned(), script });
        Ok(())
    }
}

/// Stops just past the limit, which the parser then names.
fn read_text(path: &Path) -> Result<String> {
    let (mut lines, mut text) = (Lines::open(path, job())?, String::new());
    while text.len() <= MAX_SCRIPT_BYTES
        && let Some(line) = lines.next_line()?
    {
        text.extend([&line, "\n"]);
    }
    Ok(text)
}
