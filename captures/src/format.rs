//! The formats that can be written.

use std::path::Path;

use crate::WriteError;

/// An output format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// pcap with nanosecond times: one link type a file.
    Pcap,
    /// pcapng: any mix of link types, with interfaces, directions and comments.
    Pcapng,
    /// One frame a line under `# linktype: N` comments, without times or original lengths.
    Hex,
}

impl Format {
    /// The format that a file's name asks for: `.pcapng`, `.hex`, and otherwise pcap.
    ///
    /// A name that promises compression or bare ERF is refused rather than made to lie.
    pub fn for_path(path: impl AsRef<Path>) -> Result<Self, WriteError> {
        let path = path.as_ref();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("pcapng") => Ok(Self::Pcapng),
            Some("hex") => Ok(Self::Hex),
            Some("erf" | "gz" | "zst" | "xz" | "bz2" | "lz4") => {
                Err(WriteError::ReadOnlyFormat { path: path.to_owned() })
            }
            _ => Ok(Self::Pcap),
        }
    }
}
