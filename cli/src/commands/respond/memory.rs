//! The region's flags, and its way from and to a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ibraw_engine::{FileKind, OutputFile};
use ibraw_peer::limits::MAX_REGION_BYTES;
use ibraw_peer::{Access, Region};

use crate::{flags, job};

const HEADING: &str = "The memory region";

#[derive(clap::Args)]
pub(super) struct MemoryFlags {
    /// Its size, up to 1G [default: 1M, or that of the --load file]
    #[arg(long = "region-size", value_name = "BYTES", help_heading = HEADING, value_parser = flags::number::<usize>)]
    size: Option<usize>,

    /// Its virtual address [default: 0x10000000]
    #[arg(long, value_name = "N", help_heading = HEADING, value_parser = flags::number::<u64>)]
    va: Option<u64>,

    /// Its remote key [default: 0x1234]
    #[arg(long, value_name = "N", help_heading = HEADING, value_parser = flags::number::<u32>)]
    rkey: Option<u32>,

    /// What it allows: r read, w write, a atomic, f flush [default: rwaf]
    #[arg(long, value_name = "LETTERS", help_heading = HEADING)]
    access: Option<Access>,

    /// Fill its start from a file; the rest is zero
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    pub(super) load: Option<PathBuf>,

    /// Write it to a file at the end
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    pub(super) save: Option<PathBuf>,
}

impl MemoryFlags {
    pub(super) fn region(&self) -> Result<Region> {
        if self.size.is_some_and(|size| size > MAX_REGION_BYTES) {
            bail!("--region-size is past the limit of {MAX_REGION_BYTES} bytes (1G) in a region");
        }
        let loaded = self.load.as_deref().map(|path| self.read(path)).transpose()?;
        let size = self.size.or(loaded.as_ref().map(Vec::len)).unwrap_or(Region::DEFAULT_SIZE);
        let mut bytes = loaded.unwrap_or_default();
        if bytes.try_reserve_exact(size - bytes.len()).is_err() {
            bail!("there is no memory for a region of {size} bytes; lower --region-size");
        }
        bytes.resize(size, 0);
        let mut region = Region::new(bytes);
        region.va = self.va.unwrap_or(region.va);
        region.rkey = self.rkey.unwrap_or(region.rkey);
        region.access = self.access.unwrap_or(region.access);
        Ok(region)
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let most = self.size.unwrap_or(MAX_REGION_BYTES);
        let name = path.display();
        job().reads(path)?;
        match read_up_to(path, most).with_context(|| format!("cannot read {name}"))? {
            Some(bytes) => Ok(bytes),
            None if self.size.is_some() => bail!(
                "{name} has more than the {most} bytes of --region-size; raise that, or leave it out"
            ),
            None => bail!("{name} is past the limit of {most} bytes (1G) in a region"),
        }
    }

    /// The file of `--save`, which may be the one of `--load`.
    pub(super) fn open_destination(&self) -> Result<Option<OutputFile>> {
        let open = |path: &PathBuf| match &self.load {
            Some(loaded) => OutputFile::open_to_update(path, loaded, FileKind::Data, job()),
            None => OutputFile::open(path, FileKind::Data, job()),
        };
        Ok(self.save.as_ref().map(open).transpose()?)
    }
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
