//! Payloads. Long ones are made or read a packet at a time, so memory does not grow with them.

use core::fmt;
use std::sync::Arc;

use super::BuildError;
use crate::{ErrorKind, SourceError, random};

/// The longest message that InfiniBand allows: 2 GiB.
pub const MAX_MESSAGE_BYTES: u64 = 1 << 31;

/// The bytes that a frame or a message carries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Payload<'a> {
    /// These bytes.
    Borrowed(&'a [u8]),
    /// These bytes, shared between clones.
    Shared(Arc<[u8]>),
    /// So many zeros.
    Zero(u64),
    /// So many bytes that count 0, 1, 2, and start over after 255.
    Count(u64),
    /// Random bytes that a seed decides.
    Random {
        /// How many.
        len: u64,
        /// Which.
        seed: u64,
    },
    /// Bytes that are fetched when a packet needs them.
    Source(Arc<dyn PayloadSource>),
}

/// Storage too large to hold in memory, such as a file.
pub trait PayloadSource: fmt::Debug + Send + Sync {
    /// Its size in bytes.
    fn size(&self) -> u64;

    /// Fills `buffer` from `offset`, or says why it cannot.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), String>;

    /// The same, with an error that stays the source of the [`BuildError`]. This is the one that
    /// is called.
    fn try_read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), SourceError> {
        Ok(self.read_at(offset, buffer)?)
    }
}

impl Payload<'_> {
    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Borrowed(bytes) => bytes.len() as u64,
            Self::Shared(bytes) => bytes.len() as u64,
            Self::Zero(len) | Self::Count(len) | Self::Random { len, .. } => *len,
            Self::Source(source) => source.size(),
        }
    }

    /// All its bytes.
    pub fn to_vec(&self) -> Result<Vec<u8>, BuildError> {
        if self.size() > MAX_MESSAGE_BYTES {
            let message = format!("the payload is past the limit of {MAX_MESSAGE_BYTES} bytes");
            return Err(BuildError::new(message));
        }
        let mut bytes = Vec::new();
        self.append(0, self.size() as usize, &mut bytes)?;
        Ok(bytes)
    }

    /// Appends `len` bytes from `offset`, which the payload has.
    pub(crate) fn append(
        &self,
        offset: u64,
        len: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), BuildError> {
        let start = out.len();
        let positions = offset..offset + len as u64;
        match self {
            Self::Borrowed(bytes) => out.extend_from_slice(&bytes[offset as usize..][..len]),
            Self::Shared(bytes) => out.extend_from_slice(&bytes[offset as usize..][..len]),
            Self::Zero(_) => out.resize(start + len, 0),
            Self::Count(_) => out.extend(positions.map(|position| position as u8)),
            Self::Random { seed, .. } => {
                for word in offset / 8..positions.end.div_ceil(8) {
                    out.extend_from_slice(&random::at(*seed, word).to_le_bytes());
                }
                out.drain(start..start + (offset % 8) as usize);
                out.truncate(start + len);
            }
            Self::Source(source) => {
                out.resize(start + len, 0);
                source
                    .try_read_at(offset, &mut out[start..])
                    .map_err(|cause| BuildError::caused(ErrorKind::Payload, cause))?;
            }
        }
        Ok(())
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Payload<'a> {
    fn from(bytes: &'a T) -> Self {
        Self::Borrowed(bytes.as_ref())
    }
}

impl From<Vec<u8>> for Payload<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Shared(bytes.into())
    }
}
