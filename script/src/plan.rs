//! Reads all scripts before any runs, so that a mistake in the last sends nothing.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::{CONNECTION_VARIABLES, Error, ErrorKind, Files, Script, suite};

/// A script with the name that its result is reported under.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestCase {
    /// The file's path as it was given, or the built-in case's name.
    pub name: String,
    /// What it runs.
    pub script: Script,
}

/// The scripts of one run, all read and checked.
#[derive(Clone, Debug, Default)]
pub struct TestPlan {
    cases: Vec<TestCase>,
    /// Built-in cases read no file.
    is_built_in: bool,
    /// Every word in the scripts, in lower case.
    words: HashSet<String>,
}

impl TestPlan {
    /// These cases of the conformance suite.
    pub fn built_in(cases: &[suite::Case]) -> Result<Self, Error> {
        let mut plan = Self { is_built_in: true, ..Self::default() };
        cases.iter().try_for_each(|case| plan.add(case.name(), &case.path(), &mut suite::read))?;
        Ok(plan)
    }

    /// The scripts at `paths`, read through `files`.
    pub fn from_files(paths: &[PathBuf], files: &mut Files<'_>) -> Result<Self, Error> {
        let mut plan = Self::default();
        for path in paths {
            if path.is_dir() {
                let message =
                    format!("{0} is a folder; name its scripts, as in {0}/*.ibs", path.display());
                return Err(Error::new(ErrorKind::Invalid, message));
            }
            plan.add(&path.to_string_lossy(), path, files)?;
        }
        Ok(plan)
    }

    /// The scripts, in the order given.
    pub fn cases(&self) -> &[TestCase] {
        &self.cases
    }

    /// The files that any of the scripts reads: see [`Script::inputs`].
    pub fn inputs(&self, variables: &[(String, String)]) -> Vec<PathBuf> {
        let on_disk = self.cases.iter().filter(|_| !self.is_built_in);
        let inputs: BTreeSet<_> = on_disk.flat_map(|case| case.script.inputs(variables)).collect();
        inputs.into_iter().collect()
    }

    /// Whether setting this variable can have any effect.
    pub fn may_use(&self, variable: &str) -> bool {
        let variable = variable.to_ascii_lowercase();
        self.words.contains(&variable) || CONNECTION_VARIABLES.contains(&variable.as_str())
    }

    fn add(&mut self, name: &str, path: &Path, read: &mut Files<'_>) -> Result<(), Error> {
        let mut files = |path: &Path| {
            let text = read(path)?;
            let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            self.words.extend(words.map(str::to_ascii_lowercase));
            Ok(text)
        };
        let script = Script::load(path, &mut files)?;
        if script.is_empty() {
            let message =
                format!("{name} holds no statement, so it would pass whatever the device does");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.cases.push(TestCase { name: name.to_owned(), script });
        Ok(())
    }
}
