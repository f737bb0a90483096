//! Reading and changing one frame.

use std::ffi::{c_char, c_int};

use ibraw_packets::language::{Selector, Word, describe, parse_number, words};
use ibraw_packets::{Edits, Filter, Packet};

use crate::IBRAW_NONE;
use crate::boundary::{give, record, status, store, text, with_texts};

/// Reads a field of up to 64 bits, such as `bth.psn`, or `payload_len`. Returns 0, or IBRAW_NONE if
/// the frame lacks it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_field(
    link: c_int,
    frame: *const u8,
    length: c_int,
    name: *const c_char,
    value: *mut u64,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (packet, name) = unsafe { (Packet::new(record(link, frame, length)?), text(name)?) };
        let number = match name.parse()? {
            Selector::Field(field) => {
                let Some((path, header)) = field.find(&packet) else { return Ok(IBRAW_NONE) };
                path.get(header).filter(|_| path.width() <= 64).map(|number| number as u64)
            }
            fact => match written(fact, &packet).as_str() {
                "" => return Ok(IBRAW_NONE),
                number => {
                    parse_number(Word::new(number)).ok().filter(|_| fact != Selector::Payload)
                }
            },
        };
        let number =
            number.ok_or_else(|| format!("{name} is no 64-bit number; read it as text"))?;
        // SAFETY: the header's rules.
        unsafe { store(value, number) };
        Ok(0)
    })
}

fn written(selector: Selector, packet: &Packet<'_>) -> String {
    let mut text = String::new();
    selector.write(1, packet, &mut text);
    text
}

/// Reads any field, or a fact such as `kind`, as `--fields` prints it. Returns 0, or IBRAW_NONE if the
/// frame lacks it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_field_text(
    link: c_int,
    frame: *const u8,
    length: c_int,
    name: *const c_char,
    value: *mut *const c_char,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        with_texts([value], || {
            let found = written(text(name)?.parse()?, &Packet::new(record(link, frame, length)?));
            Ok((!found.is_empty()).then_some((0, [found])))
        })
    }
}

/// Gives the line of the frame language that builds this frame. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_describe(
    link: c_int,
    frame: *const u8,
    length: c_int,
    line: *mut *const c_char,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        with_texts([line], || Ok(Some((0, [describe(&Packet::new(record(link, frame, length)?))]))))
    }
}

/// Returns 1 if the frame passes a filter such as `rc-ack && bth.psn == 5`, and else 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_matches(
    link: c_int,
    frame: *const u8,
    length: c_int,
    filter: *const c_char,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (frame, filter) = unsafe { (record(link, frame, length)?, text(filter)?) };
        Ok(Filter::parse(filter)?.matches(1, &Packet::new(frame)).into())
    })
}

/// Copies the payload without its pad, and returns its length. `buffer` may be `frame`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_payload(
    link: c_int,
    frame: *const u8,
    length: c_int,
    buffer: *mut u8,
    capacity: c_int,
) -> c_int {
    // SAFETY: the header's rules. The frame is no longer borrowed when the buffer is written.
    status(|| unsafe {
        let payload = Packet::new(record(link, frame, length)?).payload().to_vec();
        give(&payload, buffer, capacity)
    })
}

/// Returns 1 if the ICRC is right, 0 if it is wrong, and IBRAW_NONE if the frame has none. `expected`
/// gets the right one, whose lowest byte is the first on the wire.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_icrc(
    link: c_int,
    frame: *const u8,
    length: c_int,
    expected: *mut u32,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let packet = Packet::new(unsafe { record(link, frame, length) }?);
        let Some(icrc) = packet.icrc_values() else { return Ok(IBRAW_NONE) };
        // SAFETY: the header's rules.
        unsafe { store(expected, icrc.expected) };
        Ok((icrc.found == icrc.expected).into())
    })
}

/// Copies the frame with edits such as `bth.psn+=1 icrc=ok`, and returns the new length. Checksums
/// that were right stay right. An edit that the frame has no place for is an error. `buffer` may be
/// `frame`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_edit(
    link: c_int,
    frame: *const u8,
    length: c_int,
    edits: *const c_char,
    buffer: *mut u8,
    capacity: c_int,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (frame, line) = unsafe { (record(link, frame, length)?, text(edits)?) };
        let (mut edits, mut edited) = (Edits::new(), Vec::new());
        words(line).try_for_each(|word| edits.set(word.text()))?;
        edits.apply(&Packet::new(frame), &mut edited)?;
        if let Some(edit) = edits.unused().next() {
            return Err(format!("the frame has no place for {edit}").into());
        }
        // SAFETY: the header's rules. The frame is no longer borrowed.
        unsafe { give(&edited, buffer, capacity) }
    })
}
