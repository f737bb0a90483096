//! The headers found in a frame, kept without allocating.

use arrayvec::ArrayVec;

use crate::headers::tunnel;
use crate::layout::{Header, Layout, Slot};

/// The most headers that one frame is split into. A run of VLAN tags or SA records counts as one.
pub const MAX_HEADERS: usize = 24;

/// One header in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layer<'a> {
    /// Which header it is.
    pub layout: &'static Layout,
    /// Which of the frame's headers of this layout, from 0.
    pub index: usize,
    /// Bytes from the start of the frame.
    pub offset: usize,
    /// The header's bytes.
    pub bytes: &'a [u8],
}

/// Headers of one layout at even distances.
#[derive(Clone, Copy, Debug)]
struct Run {
    layout: &'static Layout,
    offset: u32,
    count: u16,
    stride: u16,
}

/// Where each header lies, in wire order.
#[derive(Clone, Debug)]
pub(crate) struct Layers {
    runs: ArrayVec<Run, MAX_HEADERS>,
    /// For each slot, the position of its layout's first run.
    firsts: [u8; Slot::COUNT],
    /// For each slot, where that run starts.
    offsets: [u32; Slot::COUNT],
}

const ABSENT: u8 = u8::MAX;
const NOWHERE: u32 = u32::MAX;

impl Layers {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { runs: ArrayVec::new(), firsts: [ABSENT; _], offsets: [NOWHERE; _] }
    }

    /// Adds `count` headers, `stride` bytes apart. `None` if there is no room.
    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        layout: &'static Layout,
        offset: usize,
        count: usize,
        stride: usize,
    ) -> Option<()> {
        let run = Run {
            layout,
            offset: offset.try_into().ok()?,
            count: count.try_into().ok()?,
            stride: stride.try_into().ok()?,
        };
        let position = self.runs.len() as u8;
        self.runs.try_push(run).ok()?;
        self.index(layout.slot, position, run.offset);
        Some(())
    }

    /// Adds one header, to the last run if it is that run's next. `None` if there is no room.
    pub(crate) fn append(&mut self, layout: &'static Layout, offset: usize) -> Option<()> {
        let is_next = |run: &&mut Run| {
            let end = run.offset as usize + usize::from(run.count) * usize::from(run.stride);
            run.layout == layout && end == offset
        };
        let Some(run) = self.runs.last_mut().filter(is_next) else {
            return self.push(layout, offset, 1, layout.size());
        };
        run.count = run.count.checked_add(1)?;
        Some(())
    }

    /// Makes a run the one that its slot leads to, unless there is an earlier one.
    #[inline(always)]
    fn index(&mut self, slot: Slot, position: u8, offset: u32) {
        if self.firsts[slot.index()] == ABSENT {
            self.firsts[slot.index()] = position;
            self.offsets[slot.index()] = offset;
        }
    }

    /// Where the header with this index starts.
    #[inline(always)]
    pub(crate) fn find(&self, layout: &Layout, index: usize) -> Option<usize> {
        self.find_in(layout.slot, layout, index)
    }

    /// Where the first header of this type starts. Its slot is known when the caller is compiled.
    #[inline(always)]
    pub(crate) fn find_first<H: Header>(&self) -> Option<usize> {
        self.find_in(const { H::LAYOUT.slot }, H::LAYOUT, 0)
    }

    #[inline(always)]
    fn find_in(&self, slot: Slot, layout: &Layout, index: usize) -> Option<usize> {
        if index > 0 || slot == Slot::SHARED {
            return self.search(layout, index);
        }
        let offset = self.offsets[slot.index()];
        (offset != NOWHERE).then_some(offset as usize)
    }

    /// No run of this layout comes before this position, which may be past the last.
    #[inline(always)]
    pub(crate) fn first_in_slot(&self, layout: &Layout) -> usize {
        self.firsts[layout.slot.index()].into()
    }

    fn search(&self, layout: &Layout, mut index: usize) -> Option<usize> {
        let runs = self.runs.get(self.first_in_slot(layout)..)?;
        for run in runs.iter().filter(|run| run.layout == layout) {
            if index < usize::from(run.count) {
                return Some(run.offset as usize + index * usize::from(run.stride));
            }
            index -= usize::from(run.count);
        }
        None
    }

    /// How many runs there are.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.runs.len()
    }

    /// The layout and offset of the run at `position`.
    #[cfg(feature = "std")]
    #[inline]
    pub(crate) fn start(&self, position: usize) -> Option<(&'static Layout, usize)> {
        self.runs.get(position).map(|run| (run.layout, run.offset as usize))
    }

    /// Each header's layout, index and offset.
    pub(crate) fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&'static Layout, usize, usize)> + Clone {
        self.runs.iter().enumerate().flat_map(|(position, run)| {
            let earlier = self.runs[..position].iter().filter(|other| other.layout == run.layout);
            let first: usize = earlier.map(|other| usize::from(other.count)).sum();
            (0..usize::from(run.count)).map(move |repeat| {
                (run.layout, first + repeat, run.offset as usize + repeat * usize::from(run.stride))
            })
        })
    }

    /// Renames the headers so far, on finding that they wrap another frame.
    pub(crate) fn enter_tunnel(&mut self) {
        (self.firsts, self.offsets) = ([ABSENT; _], [NOWHERE; _]);
        for position in 0..self.runs.len() {
            let Run { layout, offset, .. } = &mut self.runs[position];
            *layout = tunnel::outer(layout);
            let (slot, offset) = (layout.slot, *offset);
            self.index(slot, position as u8, offset);
        }
    }
}
