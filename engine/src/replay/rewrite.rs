//! From a recorded frame to the one that is replayed: filter, unwrap, edit.

use ibraw_packets::edit::to_ethernet;
use ibraw_packets::headers::Eth;
use ibraw_packets::{Edits, Filter, Link, Mac, Packet, Record};

use super::Replay;
use crate::output::is_request;
use crate::{Error, Output, Result};

#[derive(Clone)]
pub(super) struct Rewriter {
    filter: Option<Filter>,
    edits: Edits,
    /// The edits that no clone on another thread has used.
    unused_elsewhere: Vec<String>,
    addresses: Addresses,
    pub(super) unwraps: bool,
    is_for_port: bool,
    /// The port takes management requests and nothing else.
    takes_requests: bool,
    pub(super) skipped: u64,
    unwrapped: Vec<u8>,
    edited: Vec<u8>,
}

/// The MAC addresses that the edits set, for frames that were recorded without them.
#[derive(Clone)]
struct Addresses {
    source: Option<Mac>,
    destination: Option<Mac>,
}

impl Rewriter {
    /// Refuses an edit that the output's port would not put on the wire.
    pub(super) fn new(replay: &Replay, output: &mut Output) -> Result<Self> {
        let takes_requests = output.takes_only_requests();
        let port = output.port().map(|port| port.info());
        port.map_or(Ok(()), |port| port.admit(replay.edits.names()))?;
        let is_ethernet = port.is_some_and(|port| port.link == Link::ETHERNET) && !takes_requests;
        let texts: Vec<String> = replay.edits.unused().map(str::to_owned).collect();
        Ok(Self {
            filter: replay.filter.clone(),
            edits: replay.edits.clone(),
            addresses: Addresses::of(&texts),
            unused_elsewhere: texts,
            unwraps: replay.unwrap.unwrap_or(is_ethernet),
            is_for_port: port.is_some(),
            takes_requests,
            skipped: 0,
            unwrapped: Vec::new(),
            edited: Vec::new(),
        })
    }

    /// Whether rewriting on other threads is faster. A port's sender needs the cores itself, and new
    /// payloads could make a chunk a thousand times larger.
    pub(super) fn is_worth_threads(&self) -> bool {
        !self.is_for_port
            && !self.is_plain_copy()
            && self.edits.names().all(|name| name != "payload")
    }

    /// Notes which edits a clone on another thread has used.
    pub(super) fn merge_used_edits(&mut self, copy: &Self) {
        self.unused_elsewhere.retain(|edit| copy.edits.unused().any(|unused| unused == edit));
    }

    #[inline]
    fn is_plain_copy(&self) -> bool {
        self.filter.is_none() && !self.unwraps && self.edits.is_empty()
    }

    /// What becomes of the input's frame `number`; `None` if the filter holds it back.
    #[inline]
    pub(super) fn apply<'r>(
        &'r mut self,
        number: u64,
        record: Record<'r>,
    ) -> Result<Option<Record<'r>>> {
        let is_plain_copy = self.is_plain_copy();
        let Self { filter, edits, addresses, unwraps, unwrapped, edited, .. } = self;
        let rewrite = |packet: &Packet<'r>| -> Result<Option<Record<'r>>> {
            // Moved in, so that what is returned may borrow from them.
            let (unwrapped, edited, mut record) = (unwrapped, edited, record);
            if filter.as_ref().is_some_and(|filter| !filter.matches(number, packet)) {
                return Ok(None);
            }
            if *unwraps {
                record = addresses.make_ethernet(number, packet, unwrapped)?;
            }
            if !edits.is_empty() {
                let recorded = packet.record();
                let is_same =
                    (record.link, record.bytes.len()) == (recorded.link, recorded.bytes.len());
                let packet = if is_same { packet } else { &Packet::new(record) };
                record =
                    edits.apply(packet, edited).map_err(|source| Error::Edit { number, source })?;
            }
            Ok(Some(record))
        };
        let rewritten = if is_plain_copy { Some(record) } else { Packet::with(record, rewrite)? };
        let Some(record) = rewritten else { return Ok(None) };
        if self.takes_requests && !is_request(&Packet::new(record)) {
            self.skipped += 1;
            return Ok(None);
        }
        if self.is_for_port && record.is_snapped() {
            let (recorded, len) = (record.bytes.len(), record.orig_len);
            return Err(Error::Snapped { number, recorded, len });
        }
        Ok(Some(record))
    }

    /// The edits, as they were written, that have changed no frame on any thread.
    pub(super) fn unused_edits(&self) -> Vec<String> {
        let is_unused_here = |edit: &&String| self.edits.unused().any(|it| it == *edit);
        self.unused_elsewhere.iter().filter(is_unused_here).cloned().collect()
    }
}

impl Addresses {
    fn of(edits: &[String]) -> Self {
        let last = |field: &str| {
            let mut pairs = edits.iter().filter_map(|text| text.split_once('='));
            Mac::parse(pairs.rfind(|(name, _)| name.eq_ignore_ascii_case(field))?.1)
        };
        Self { source: last("eth.src"), destination: last("eth.dst") }
    }

    fn make_ethernet<'b>(
        &self,
        number: u64,
        packet: &Packet<'_>,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Record<'b>> {
        let Some(frame) = to_ethernet(packet, buffer) else {
            return Err(Error::NoEthernetForm { number, link: packet.record().link });
        };
        let (has_source, has_destination) = (frame.has_source, frame.has_destination);
        let record = frame.record.with_bytes(&[]);
        if !has_destination && let Some(eth) = Eth::view_mut(buffer) {
            // The edits pass over other traffic, whose new header needs the addresses all the same.
            let source = self.source.or(has_source.then(|| eth.src()));
            let (Some(destination), Some(source)) = (self.destination, source) else {
                return Err(Error::NoMacAddress { number, has_source });
            };
            eth.set_dst(destination);
            eth.set_src(source);
        }
        Ok(record.with_bytes(buffer))
    }
}
