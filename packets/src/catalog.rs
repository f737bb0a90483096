//! The list of every header, for looking one up by name.
//!
//! A `layout!` declaration is registered by its module's `LAYOUTS`. A test fails for one that is
//! neither listed there nor nested in one that is.

use crate::layout::{Layout, same_name};
use crate::{headers, mad, storage};

/// The built-in headers that can start a message's payload, each run of them in wire order.
#[cfg(feature = "std")]
static PAYLOAD_RUNS: &[&[&Layout]] = &[&[headers::Ipoib::LAYOUT]];

/// Every run of headers that can start a payload. Setting a field brings the shortest that has it.
#[cfg(feature = "std")]
pub(crate) fn payload_runs() -> impl Iterator<Item = &'static [&'static Layout]> + Clone {
    PAYLOAD_RUNS.iter().chain(crate::registry::PAYLOAD_RUNS.iter()).copied()
}

impl Layout {
    /// Every header: link layer first, and those of header files last.
    pub fn all() -> impl Iterator<Item = &'static Layout> + Clone {
        let layouts =
            headers::LAYOUTS.iter().chain(mad::LAYOUTS).copied().chain(storage::layouts());
        #[cfg(feature = "std")]
        let layouts = layouts.chain(crate::registry::layouts());
        layouts
    }

    /// Whether it is from a [header file](crate::language::HeaderFile).
    #[cfg(feature = "std")]
    pub fn is_declared(&self) -> bool {
        crate::registry::layouts().any(|layout| layout == self)
    }

    /// Whether it can start a message's payload, as IPoIB's header does.
    #[cfg(feature = "std")]
    pub fn starts_payloads(&self) -> bool {
        payload_runs().flatten().any(|layout| *layout == self)
    }

    /// The headers with this name: one, but two for `ip`.
    pub fn named(name: &str) -> impl Iterator<Item = &'static Layout> + Clone {
        Self::all().filter(move |layout| same_name(layout.name, name))
    }
}

/// Fails if a header was declared in `module`, but no name in the frame language leads to it.
#[cfg(test)]
pub(crate) fn assert_registered(layout: &'static Layout, module: &str) {
    use crate::layout::{Field, Shape};

    fn holds(outer: &Layout, layout: &Layout) -> bool {
        let nests = |row: &Field| matches!(row.shape, Shape::Nested(inner) if holds(inner, layout));
        outer == layout || outer.fields.iter().any(nests)
    }
    assert!(
        module.ends_with("::tests") || Layout::all().any(|known| holds(known, layout)),
        "{module} declares `{}`, which is missing from the LAYOUTS that Layout::all reads",
        layout.name
    );
}
