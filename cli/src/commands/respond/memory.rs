//! The region's flags, and its way from and to a file.

use std::path::PathBuf;

use anyhow::Result;
use ibraw_engine::respond::region_bytes;
use ibraw_engine::{FileKind, OutputFile};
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
        let mut region = Region::new(region_bytes(self.size, self.load.as_deref(), job())?);
        region.va = self.va.unwrap_or(region.va);
        region.rkey = self.rkey.unwrap_or(region.rkey);
        region.access = self.access.unwrap_or(region.access);
        Ok(region)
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
