//! Text files as people save them: UTF-8 or UTF-16, with or without a BOM, with any line ending.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{input_name, is_dash};
use crate::{Error, Job, Result};

/// The longest line, in bytes: room for the longest frame in hex, several times over.
pub const MAX_LINE_BYTES: usize = 4 << 20;

/// A text file, a line at a time: UTF-8, or UTF-16 with a BOM, with any line ending.
pub struct Lines {
    reader: BufReader<Box<dyn Read>>,
    name: String,
    number: usize,
    /// The last line ended in CR, so an LF may still belong to it.
    after_return: bool,
}

impl Lines {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: impl AsRef<Path>, job: &Job) -> Result<Self> {
        let (path, name) = (path.as_ref(), input_name(path.as_ref()));
        job.reads(path)?;
        let source: Box<dyn Read> = if is_dash(path) {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).map_err(|error| Error::cannot_read(&name, error))?)
        };
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Ok(Self {
            reader: BufReader::with_capacity(1 << 16, Box::new(decoded)),
            name,
            number: 0,
            after_return: false,
        })
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of the line that was read last, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Whether the next line may be long in coming.
    pub fn may_block(&self) -> bool {
        self.reader.buffer().iter().all(u8::is_ascii_whitespace)
    }

    /// All the remaining lines, or else up to the first that ends past `limit` bytes.
    pub fn read_past(&mut self, limit: usize) -> Result<String> {
        let mut text = String::new();
        while text.len() <= limit
            && let Some(line) = self.next_line()?
        {
            text.extend([&line, "\n"]);
        }
        Ok(text)
    }

    /// The next line, without its ending.
    pub fn next_line(&mut self) -> Result<Option<String>> {
        let mut line = Vec::new();
        self.number += 1;
        loop {
            let bytes =
                self.reader.fill_buf().map_err(|error| Error::cannot_read(&self.name, error))?;
            if bytes.is_empty() {
                return if line.is_empty() { Ok(None) } else { self.decode(line).map(Some) };
            }
            let start = usize::from(std::mem::take(&mut self.after_return) && bytes[0] == b'\n');
            let end = bytes[start..]
                .iter()
                .position(|byte| matches!(byte, b'\n' | b'\r'))
                .map(|at| start + at);
            line.extend_from_slice(&bytes[start..end.unwrap_or(bytes.len())]);
            self.after_return = end.is_some_and(|end| bytes[end] == b'\r');
            let used = end.map_or(bytes.len(), |end| end + 1);
            self.reader.consume(used);
            if line.len() > MAX_LINE_BYTES {
                return Err(Error::Invalid(format!(
                    "{}:{}: the line is past the limit of {MAX_LINE_BYTES} bytes; put long payloads in a file, for payload=file:PATH",
                    self.name, self.number
                )));
            }
            if end.is_some() {
                return self.decode(line).map(Some);
            }
        }
    }

    /// A comment may be in any 8-bit encoding. Other text must be UTF-8, or it would reach the wire changed.
    fn decode(&self, line: Vec<u8>) -> Result<String> {
        let valid = line.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let in_comment = valid.split_whitespace().any(|word| word.starts_with('#'));
        if line.contains(&0) || (valid.len() < line.len() && !in_comment) {
            return Err(Error::Invalid(format!(
                "{}:{}: this is not UTF-8 text; save the file as UTF-8, or for a capture use `ibraw replay`",
                self.name, self.number
            )));
        }
        Ok(String::from_utf8_lossy(&line).into_owned())
    }
}
