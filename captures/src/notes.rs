//! What a capture says besides its frames, and what an output could not hold of it.

use std::fmt;

use ibraw_packets::Link;

/// An interface, as a pcapng file describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    /// The link type of its frames.
    pub link: Link,
    /// Its name, such as `eth0`.
    pub name: Option<String>,
    /// A longer description.
    pub description: Option<String>,
    /// Comments on it.
    pub comments: Vec<String>,
}

impl Interface {
    /// An interface with no name.
    pub fn new(link: Link) -> Self {
        Self { link, name: None, description: None, comments: Vec::new() }
    }

    /// The same interface under `name`.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> {
        self.name.iter().chain(&self.description).chain(&self.comments)
    }
}

/// The text that comes with a frame. A copy passes it from [`Reader::take_notes`] to
/// [`Writer::annotate`].
///
/// [`Reader::take_notes`]: crate::Reader::take_notes
/// [`Writer::annotate`]: crate::Writer::annotate
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notes {
    /// The comments on this frame.
    pub comments: Vec<String>,
    /// The interfaces that were described since notes were last taken, with their numbers.
    pub interfaces: Vec<(u32, Interface)>,
    /// The comments on the whole capture, if they have not been taken yet.
    pub file_comments: Vec<String>,
}

impl Notes {
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Self> {
        let is_empty =
            self.comments.is_empty() && self.interfaces.is_empty() && self.file_comments.is_empty();
        (!is_empty).then(|| std::mem::take(self))
    }
}

/// Something that was given to a writer, and that its format cannot hold. It prints as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// Comments, on frames or on the capture.
    Comments,
    /// The part of a comment or a name past [`MAX_COMMENT_BYTES`](crate::MAX_COMMENT_BYTES), or
    /// more comments than fit in a block.
    LongComments,
    /// Which of several interfaces saw each frame.
    Interfaces,
    /// The names and descriptions of interfaces.
    InterfaceNames,
    /// Whether each frame arrived or left.
    Directions,
    /// The lengths that frames had before they were snapped.
    OriginalLengths,
    /// The frames' times.
    Times,
    /// The mark on frames whose headers a port reconstructed.
    Reconstructed,
}

impl Loss {
    const ALL: [Self; 8] = [
        Self::Comments,
        Self::LongComments,
        Self::Interfaces,
        Self::InterfaceNames,
        Self::Directions,
        Self::OriginalLengths,
        Self::Times,
        Self::Reconstructed,
    ];
}

impl fmt::Display for Loss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self {
            Self::LongComments => {
                return out.write_str("comments that are too long for pcapng were cut short");
            }
            Self::Comments => "comments",
            Self::Interfaces => "interfaces, so their frames are merged",
            Self::InterfaceNames => "the names of interfaces",
            Self::Directions => "the directions of frames",
            Self::OriginalLengths => "original lengths, so snapped frames will look damaged",
            Self::Times => "times",
            Self::Reconstructed => "the mark on frames whose headers were reconstructed",
        };
        write!(out, "this format cannot hold {what}; a .pcapng file can")
    }
}

/// The losses so far, and those that the caller has been told of, as a bit each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Losses {
    seen: u8,
    told: u8,
}

impl Losses {
    #[inline]
    pub(crate) fn add_if(&mut self, happened: bool, loss: Loss) {
        self.seen |= u8::from(happened) << loss as u8;
    }

    #[inline]
    pub(crate) fn has(self, loss: Loss) -> bool {
        self.seen >> loss as u8 & 1 != 0
    }

    pub(crate) fn take(&mut self) -> Vec<Loss> {
        let new = self.seen & !self.told;
        self.told = self.seen;
        Loss::ALL.into_iter().filter(|&loss| new >> loss as u8 & 1 != 0).collect()
    }
}
