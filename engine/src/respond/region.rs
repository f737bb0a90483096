//! The memory that a responder starts with.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ibraw_peer::Region;
use ibraw_peer::limits::MAX_REGION_BYTES;

use crate::{Error, Job, Result};

/// The bytes of a region: those of `file`, then zeros up to `size`. With no size, the file's holds,
/// or else the default. The file `-` is standard input.
pub fn region_bytes(size: Option<usize>, file: Option<&Path>, job: &Job) -> Result<Vec<u8>> {
    if let Some(size) = size.filter(|size| *size > MAX_REGION_BYTES) {
        return Err(past_the_limit(&format!("a size of {size}")));
    }
    let loaded = file.map(|path| read(path, size, job)).transpose()?;
    let size = size.or(loaded.as_ref().map(Vec::len)).unwrap_or(Region::DEFAULT_SIZE);
    let mut bytes = loaded.unwrap_or_default();
    bytes.try_reserve_exact(size - bytes.len()).map_err(|_| Error::NoMemoryForRegion(size))?;
    bytes.resize(size, 0);
    Ok(bytes)
}

fn read(path: &Path, size: Option<usize>, job: &Job) -> Result<Vec<u8>> {
    job.reads(path)?;
    let name = path.display().to_string();
    let bytes = read_up_to(path, size.unwrap_or(MAX_REGION_BYTES));
    bytes.map_err(|error| Error::cannot_read(&name, error))?.ok_or_else(|| match size {
        Some(size) => Error::FileExceedsRegion { name, size },
        None => past_the_limit(&name),
    })
}

fn past_the_limit(what: &str) -> Error {
    Error::Invalid(format!("{what} is past the limit of {MAX_REGION_BYTES} bytes (1G) in a region"))
}

/// The whole file, or `None` if it has more than `most` bytes.
fn read_up_to(path: &Path, most: usize) -> io::Result<Option<Vec<u8>>> {
    let (source, known_size): (Box<dyn Read>, u64) = if path.as_os_str() == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        (Box::new(File::open(path)?), path.metadata()?.len())
    };
    if known_size > most as u64 {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(known_size as usize)?;
    source.take(most as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= most).then_some(bytes))
}
