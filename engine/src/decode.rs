//! Prints a capture.

use ibraw_packets::mad::{Reassembler, RmppFault};
use ibraw_packets::storage::Protocol;
use ibraw_packets::{Filter, Kind, Packet};
use ibraw_storage::Dissector;

use crate::print::{Printer, counted};
use crate::{Event, Input, Job, Result};

/// Prints the frames of a capture.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decoder {
    /// Only the frames that pass are printed.
    pub filter: Option<Filter>,
    /// After the last segment of an RMPP transfer, all of it is printed as one more frame.
    pub reassemble: bool,
    /// The storage protocol of the connections whose CM REQ is missing or names none.
    pub assumed: Option<Protocol>,
}

impl Decoder {
    /// If `input` is cut short or damaged, every frame before that point is printed first.
    pub fn run(&self, mut input: Input, mut printer: Printer, job: &Job) -> Result<()> {
        let filter = self.filter.clone().map(Filter::without_assuming);
        let passes = |number, packet: &Packet<'_>| {
            filter.as_ref().is_none_or(|filter| filter.matches(number, packet))
        };
        let mut reassembler = self.reassemble.then(Reassembler::new);
        let mut dissector = self.assumed.into_iter().fold(Dissector::new(), Dissector::assuming);
        let mut given_up = None;
        while !job.is_stopped()
            && let Some((number, record)) = input.next_frame()
        {
            let mut packet = Packet::new(record);
            dissector.read(&mut packet);
            if passes(number, &packet) {
                printer.print(number, &packet)?;
            }
            if let (Some(reassembler), Kind::Mad(_)) = (&mut reassembler, packet.kind()) {
                match reassembler.push(&packet, number) {
                    Ok(Some(whole)) if whole.segments() > 1 && passes(number, &whole.packet()) => {
                        printer.print_transfer(number, &whole)?;
                    }
                    Err(broken)
                        if matches!(broken.fault, RmppFault::Dropped | RmppFault::TooLarge) =>
                    {
                        given_up.get_or_insert((0, broken)).0 += 1;
                    }
                    // Naming a transfer that is broken in itself is the checker's job.
                    _ => {}
                }
            }
            if input.may_block() {
                printer.flush()?;
            }
        }
        printer.finish(job)?;
        if let Some((count, first)) = given_up {
            let transfers = counted(count, "transfer");
            let warning = format!("did not reassemble {transfers}; the first is {first}");
            job.emit(Event::Warning(&warning));
        }
        input.finish()
    }
}
