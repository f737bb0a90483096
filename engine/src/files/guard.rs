//! Refuses an output that would replace an input, another output, or a file of another kind.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ibraw_captures::protect_inputs;

use super::{is_dash, is_inherited, output_name};
use crate::{Error, Result};

/// Enough of a file to reach an XML document's root element.
const HEAD_BYTES: u64 = 1024;
/// pcap in micro- and nanoseconds, Kuznetzov's pcap, and pcapng. Each comes in both byte orders.
const CAPTURE_MAGICS: [u32; 4] = [0xa1b2_c3d4, 0xa1b2_3c4d, 0xa1b2_cd34, 0x0a0d_0d0a];

/// What an output holds. It may replace an empty file, or one that its content or else its name
/// shows to be of the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// pcap, pcapng or hex.
    Capture,
    /// JUnit XML.
    Junit,
    /// An SVG picture.
    Svg,
    /// A script.
    Script,
    /// Bytes of any sort, such as a memory region's. Only a name can show a file to be otherwise.
    Data,
}

impl FileKind {
    fn of_name(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_ascii_lowercase().to_str()? {
            "pcap" | "pcapng" | "cap" | "hex" => Self::Capture,
            "xml" => Self::Junit,
            "svg" => Self::Svg,
            "ibs" | "ibr" | "ibh" => Self::Script,
            _ => return None,
        })
    }

    /// `Data` stands for XML of any other sort.
    fn of_content(head: &[u8]) -> Option<Self> {
        let magic = head.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes));
        if CAPTURE_MAGICS.iter().any(|known| [magic, magic.swap_bytes()].contains(known)) {
            return Some(Self::Capture);
        }
        let text = String::from_utf8_lossy(head);
        if text.contains("<testsuite") {
            Some(Self::Junit)
        } else if text.contains("<svg") {
            Some(Self::Svg)
        } else {
            text.trim_start_matches('\u{feff}').starts_with("<?xml").then_some(Self::Data)
        }
    }

    fn may_replace(self, path: &Path) -> bool {
        // Writing to a pipe or a device destroys nothing, and reading one could wait for ever.
        if is_dash(path) || !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            return true;
        }
        if is_inherited(path) {
            return true;
        }
        let named = Self::of_name(path);
        if self == Self::Data {
            // A `.hex` file is as likely to be a memory image as a capture.
            return named.is_none() || path.extension().is_some_and(|name| name == "hex");
        }
        let mut head = Vec::new();
        // A file that cannot be read is judged by its name.
        let _ = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        Self::of_content(&head).or(named) == Some(self)
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Capture => "a capture",
            Self::Junit => "a JUnit report",
            Self::Svg => "an SVG picture",
            Self::Script => "a script",
            Self::Data => "plain data",
        })
    }
}

/// The files of one job.
#[derive(Default)]
pub(crate) struct Guard {
    inputs: HashSet<PathBuf>,
    outputs: Vec<(PathBuf, FileKind)>,
    /// More inputs may turn up after the outputs have been created.
    pub(crate) has_late_inputs: bool,
    /// The outputs that then turned out to be inputs.
    pub(super) needed_back: HashSet<PathBuf>,
}

impl Guard {
    pub(crate) fn add_input(&mut self, path: &Path) -> Result<()> {
        if !self.inputs.contains(path) {
            for (output, _) in &self.outputs {
                protect_inputs(output, &[path])
                    .inspect_err(|_| _ = self.needed_back.insert(output.clone()))?;
            }
            self.inputs.insert(path.to_owned());
        }
        Ok(())
    }

    pub(crate) fn add_output(&mut self, path: &Path, kind: FileKind) -> Result<()> {
        self.add_update(path, kind)?;
        let inputs: Vec<&Path> = self.inputs.iter().map(PathBuf::as_path).collect();
        let refusal = match protect_inputs(path, &inputs) {
            Err(error) => error.into(),
            Ok(()) if kind.may_replace(path) => return Ok(()),
            Ok(()) => Error::OtherKindOfFile { name: output_name(path), kind },
        };
        self.outputs.pop();
        Err(refusal)
    }

    /// Adds an output that is meant to replace an input, as a saved region may the loaded one.
    pub(crate) fn add_update(&mut self, path: &Path, kind: FileKind) -> Result<()> {
        if let Some(&(_, first)) = self.outputs.iter().find(|(other, _)| is_same(path, other)) {
            return Err(Error::SharedOutput { name: output_name(path), first, second: kind });
        }
        self.outputs.push((path.to_owned(), kind));
        Ok(())
    }

    /// A finished output may be read, or written anew.
    pub(crate) fn release(&mut self, path: &Path) {
        self.outputs.retain(|(output, _)| output != path);
    }
}

/// Whether two outputs are one file, even if it does not exist yet.
pub(crate) fn is_same(one: &Path, other: &Path) -> bool {
    if is_dash(one) || is_dash(other) {
        return one == other;
    }
    if one.exists() {
        return protect_inputs(one, &[other]).is_err();
    }
    let resolved = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    resolved(one).is_some_and(|one| Some(one) == resolved(other))
}
