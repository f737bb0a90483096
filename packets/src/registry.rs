//! The headers and kinds that header files have declared.
//!
//! Entries are leaked and never removed, so they are `&'static` like the built-in ones, and reading
//! them takes no lock. [`HeaderFile`](crate::language::HeaderFile) validates them and is the only
//! writer.

use std::cell::RefCell;
use std::sync::OnceLock;

use crate::layout::Layout;

/// The most headers that the header files of one process declare.
pub const MAX_DECLARED_HEADERS: usize = 256;

/// The most `payload` lines in the header files of one process.
pub const MAX_PAYLOAD_RULES: usize = 64;

/// Headers that follow one another in a frame.
pub(crate) type Run = &'static [&'static Layout];

/// A kind of one packet, with an opcode that the specification leaves undefined.
#[derive(Debug)]
pub(crate) struct DeclaredKind {
    pub(crate) name: &'static str,
    pub(crate) opcode: u8,
    pub(crate) headers: Run,
}

/// A list of at most `N` items that only grows.
pub(crate) struct AppendOnly<T, const N: usize>([OnceLock<T>; N]);

impl<T, const N: usize> AppendOnly<T, N> {
    pub(crate) const fn new() -> Self {
        Self([const { OnceLock::new() }; N])
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0[0].get().is_none()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.0.iter().map_while(OnceLock::get)
    }

    /// The writer has checked that there is room.
    pub(crate) fn push(&self, item: T) {
        let free = self.0.iter().find(|slot| slot.get().is_none());
        free.expect("the limit was checked").get_or_init(|| item);
    }
}

pub(crate) static LAYOUTS: AppendOnly<&Layout, MAX_DECLARED_HEADERS> = AppendOnly::new();
/// The headers of each `payload` line.
pub(crate) static PAYLOAD_RUNS: AppendOnly<Run, MAX_PAYLOAD_RULES> = AppendOnly::new();
/// By opcode.
static KINDS: [OnceLock<&DeclaredKind>; 256] = [const { OnceLock::new() }; _];

/// A file's own headers and kinds, which its filters may name before the file is accepted.
#[derive(Clone, Default)]
pub(crate) struct Pending {
    pub(crate) layouts: Vec<&'static Layout>,
    pub(crate) kinds: Vec<&'static DeclaredKind>,
}

thread_local! {
    static PENDING: RefCell<Pending> = const { RefCell::new(Pending { layouts: Vec::new(), kinds: Vec::new() }) };
}

impl Pending {
    /// Runs `parse` as if these were registered. No other thread sees them.
    pub(crate) fn visible_to<T>(&self, parse: impl FnOnce() -> T) -> T {
        PENDING.set(self.clone());
        let parsed = parse();
        PENDING.take();
        parsed
    }

    pub(crate) fn register(self) {
        self.layouts.into_iter().for_each(|layout| LAYOUTS.push(layout));
        for kind in self.kinds {
            KINDS[usize::from(kind.opcode)].get_or_init(|| kind);
        }
    }
}

/// The declared headers, in the order of their declarations.
pub(crate) fn layouts() -> impl Iterator<Item = &'static Layout> + Clone {
    let pending = |index| PENDING.with_borrow(|pending| pending.layouts.get(index).copied());
    LAYOUTS.iter().copied().chain((0..).map_while(pending))
}

/// The kind that was declared for an opcode.
#[cold]
pub(crate) fn kind(opcode: u8) -> Option<&'static DeclaredKind> {
    let is_own = |kind: &&DeclaredKind| kind.opcode == opcode;
    let pending = || PENDING.with_borrow(|pending| pending.kinds.iter().copied().find(is_own));
    KINDS[usize::from(opcode)].get().copied().or_else(pending)
}

/// The declared kinds, by opcode.
pub(crate) fn kinds() -> impl Iterator<Item = &'static DeclaredKind> + Clone {
    (0..=u8::MAX).filter_map(kind)
}
