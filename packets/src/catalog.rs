//! The list of every header, for looking one up by name.
//!
//! A `layout!` declaration is registered by its module's `LAYOUTS`. A test fails for one that is
//! neither listed there nor nested in one that is.

use crate::layout::{Layout, same_name};
use crate::{headers, mad, storage};

impl Layout {
    /// Every header, link layer first.
    pub fn all() -> impl Iterator<Item = &'static Layout> + Clone {
        headers::LAYOUTS.iter().chain(mad::LAYOUTS).copied().chain(storage::layouts())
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
