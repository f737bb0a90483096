//! Splits a MAD into its headers.

use super::attribute::Row;
use super::format::{Format, Place, ROUTE, SMP_DATA};
use super::{MAD_SIZE, Mad, MadKind, Rmpp, Sa};
use crate::Kind;
use crate::dissect::{Cursor, Stop};
use crate::layout::Layout;

/// Splits the payload of a UD SEND to QP0 or QP1.
pub(crate) fn dissect(cursor: &mut Cursor<'_, '_>) -> Result<(), Stop> {
    let bytes = cursor.rest();
    let Some(mad) = Mad::view(bytes) else { return Ok(()) };
    cursor.set_kind(Kind::Mad(MadKind::of(mad)));
    let format = mad.class().format();
    let mut walk = Walk { cursor, bytes, at: 0 };
    format.headers().iter().try_for_each(|place| walk.header(*place))?;

    let rmpp = Rmpp::view(&bytes[Mad::SIZE..]).filter(|_| format.has_rmpp());
    if rmpp.is_some_and(Rmpp::is_control) {
        walk.skip_zeros();
        return Ok(());
    }
    let continues = rmpp.is_some_and(|rmpp| rmpp.is_segment() && !rmpp.first());
    let row = format.attribute(mad.attr()).filter(|_| !continues);
    match (format, row, rmpp) {
        (Format::DrSmp, ..) => walk.directed(row)?,
        (Format::Sa, Some(row), Some(rmpp)) if mad.method().carries_table() => {
            walk.table(row, rmpp)?;
        }
        (_, Some(row), _) => walk.attribute(row, format.start_of(row))?,
        (_, None, _) => return Ok(()),
    }
    walk.skip_zeros();
    Ok(())
}

/// A cursor that knows its place in the MAD.
struct Walk<'c, 'p, 'a> {
    cursor: &'c mut Cursor<'p, 'a>,
    /// The whole MAD, as far as it was recorded.
    bytes: &'a [u8],
    at: usize,
}

impl Walk<'_, '_, '_> {
    /// Notes a header that lies before, at or after the cursor.
    fn header(&mut self, (layout, offset): Place) -> Result<(), Stop> {
        if offset >= self.at {
            return self.run(layout, offset, 1, layout.size());
        }
        self.advance(layout, offset + layout.size())?;
        self.cursor.overlay(layout, self.at - offset)
    }

    fn run(
        &mut self,
        layout: &'static Layout,
        offset: usize,
        count: usize,
        stride: usize,
    ) -> Result<(), Stop> {
        self.advance(layout, offset)?;
        self.at += self.cursor.take_run(layout, count, stride)?.len();
        Ok(())
    }

    fn advance(&mut self, towards: &Layout, offset: usize) -> Result<(), Stop> {
        self.cursor.skip(towards.name, offset.saturating_sub(self.at))?;
        self.at = self.at.max(offset);
        Ok(())
    }

    /// The zeros that fill a MAD up are no data.
    fn skip_zeros(&mut self) {
        let rest = self.cursor.rest();
        if is_zero(rest) && self.cursor.skip("mad", rest.len()).is_ok() {
            self.at += rest.len();
        }
    }

    fn attribute(&mut self, row: &Row, start: usize) -> Result<(), Stop> {
        self.header((row.layout, start))?;
        for part in row.parts {
            let (offset, size) = (start + part.offset, part.layout.size());
            let recorded = self.bytes.len().saturating_sub(offset) / size;
            match (part.count)(&self.bytes[start..]).min(recorded) {
                0 => {}
                1 => self.header((part.layout, offset))?,
                count => self.run(part.layout, offset, count, size)?,
            }
        }
        Ok(())
    }

    /// The route follows the attribute, so bytes between them need a header to show in.
    fn directed(&mut self, row: Option<&Row>) -> Result<(), Stop> {
        let explained = SMP_DATA.1 + row.map_or(0, |row| row.layout.size());
        if row.is_none() || !self.bytes.get(explained..ROUTE.1).is_none_or(is_zero) {
            self.header(SMP_DATA)?;
        }
        if let Some(row) = row {
            self.attribute(row, SMP_DATA.1)?;
        }
        self.header(ROUTE)
    }

    fn table(&mut self, row: &Row, rmpp: &Rmpp) -> Result<(), Stop> {
        let record = row.layout;
        let offset = Sa::view(&self.bytes[Rmpp::PAYLOAD_AT..]).map_or(0, Sa::attr_offset);
        let stride = usize::from(offset) * Sa::OFFSET_UNIT;
        if stride < record.size() || stride > usize::from(u16::MAX) {
            return Ok(());
        }
        let start = self.at;
        let total = self.table_size(rmpp, stride) / stride;
        // An attribute that is no record, such as ClassPortInfo, stands once. The rest is data.
        if !record.repeats && total > 0 {
            return self.attribute(row, start);
        }
        for first in (0..total).step_by(LONGEST_RUN) {
            self.run(record, start + first * stride, LONGEST_RUN.min(total - first), stride)?;
        }
        Ok(())
    }

    /// The bytes of records. A MAD of another size than the wire's was reassembled or cut to size.
    fn table_size(&self, rmpp: &Rmpp, stride: usize) -> usize {
        let data = self.cursor.rest();
        let is_whole = rmpp.is_segment() && rmpp.last();
        if is_whole && self.bytes.len() <= MAD_SIZE {
            (rmpp.payload_length() as usize).saturating_sub(Sa::SIZE).min(data.len())
        } else if self.bytes.len() == MAD_SIZE && !rmpp.is_segment() {
            // Nothing gives the length, as from a simulator that lacks RMPP.
            crate::without_trailing_zeros(data).len().next_multiple_of(stride).min(data.len())
        } else {
            data.len()
        }
    }
}

/// The most headers that one run of the packet's layers holds.
const LONGEST_RUN: usize = u16::MAX as usize;

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}
