//! Frames that a mirror cut short and left no mark on.
//!
//! A mirror cuts all long frames to one length, so it lets no longer frame through. A sender that
//! ends a frame early does neither.

use foldhash::HashMap;
use ibraw_packets::crc::ICRC_SIZE;
use ibraw_packets::{Packet, Record};

/// A mirror may count a VLAN tag or the FCS that the recording does not have.
const SLACK: u32 = 4;
/// Interfaces that are told apart. Beyond these, several share one record of the longest frame.
const INTERFACES: usize = 8;
/// The most lengths at which cuts are counted. At any other, a short frame has a wrong length.
const MAX_CUT_LENGTHS: usize = 256;

/// How long a frame is, and where it was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Length {
    bytes: u32,
    interface: u8,
    is_tunnelled: bool,
    end: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum End {
    Whole,
    /// It lacks no more than its ICRC, as if its sender had none. That is no sign of a mirror.
    NoIcrc,
    Early,
}

impl Length {
    #[inline(always)]
    pub(crate) fn of(packet: &Packet<'_>) -> Self {
        let end = match packet.is_cut().then(|| packet.wrong_length()) {
            None => End::Whole,
            Some(Some((_, bytes))) if bytes.found <= bytes.expected + ICRC_SIZE => End::NoIcrc,
            Some(_) => End::Early,
        };
        Self { is_tunnelled: packet.is_tunnelled(), end, ..Self::whole(packet.record()) }
    }

    /// Of a frame that is in no tunnel, and ends where its length fields say.
    #[inline(always)]
    pub(crate) fn whole(record: Record<'_>) -> Self {
        let interface = (record.interface as usize % INTERFACES) as u8;
        Self { bytes: record.orig_len, interface, is_tunnelled: false, end: End::Whole }
    }

    /// Whether the frame ends before its length fields say.
    #[inline(always)]
    pub(crate) fn ends_early(self) -> bool {
        self.end != End::Whole
    }
}

#[derive(Debug, Default)]
pub(crate) struct Cuts {
    /// The length that the user says frames were cut to.
    pub(crate) stated: Option<u32>,
    /// By interface, and by whether the frames came through a tunnel.
    longest: [[u32; 2]; INTERFACES],
    by_length: HashMap<u32, Evidence>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Evidence {
    early_ends: u32,
    is_accepted: bool,
}

impl Cuts {
    #[inline(always)]
    pub(crate) fn note(&mut self, length: Length) {
        if length.end == End::Early {
            self.note_early_end(length.bytes);
        }
        // Several switches may mirror into tunnels, each with a length of its own.
        if length.end == End::Whole || !length.is_tunnelled {
            let longest =
                &mut self.longest[usize::from(length.interface)][usize::from(length.is_tunnelled)];
            *longest = length.bytes.max(*longest);
        }
    }

    fn note_early_end(&mut self, bytes: u32) {
        if self.by_length.len() < MAX_CUT_LENGTHS || self.by_length.contains_key(&bytes) {
            let evidence = self.by_length.entry(bytes).or_default();
            evidence.early_ends = evidence.early_ends.saturating_add(1);
        }
    }

    /// Whether a mirror cut the frame; `None` if later frames must tell.
    #[inline]
    pub(super) fn is_cut(&self, length: Length) -> Option<bool> {
        if length.end == End::Whole {
            return Some(false);
        }
        if let Some(stated) = self.stated {
            return Some(length.bytes + SLACK >= stated);
        }
        let longest = self.longest[usize::from(length.interface)][usize::from(length.is_tunnelled)];
        match self.by_length.get(&length.bytes) {
            Some(Evidence { is_accepted: true, .. }) => Some(true),
            _ if longest > length.bytes + SLACK => Some(false),
            _ => None,
        }
    }

    /// The same, from the frames noted so far; `None` while no other frame ends at this length.
    pub(super) fn decide(&mut self, length: Length) -> Option<bool> {
        self.is_cut(length).or_else(|| {
            let evidence = self.by_length.get_mut(&length.bytes).filter(|it| it.early_ends > 1)?;
            evidence.is_accepted = true;
            Some(true)
        })
    }
}
