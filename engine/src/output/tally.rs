//! Judges what became of each request, and describes its failure.

use std::fmt::{self, Write};
use std::time::Duration;

use ibraw_packets::Packet;
use ibraw_packets::headers::{Ipv4, Lrh};
use ibraw_packets::mad::{Dr, DrSmp, Mad, McMemberRecord, Rmpp, Status};
use ibraw_rawqp::mad::MadOptions;

use crate::print::counted;

/// Failures of one sort that are named one by one. A sweep of LIDs has thousands.
pub(super) const MAX_NAMED: u64 = 10;

/// What became of the requests on a `mad:` or `rc:` port. It prints as one line of totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Requests {
    /// Drew a reply with a good status.
    pub succeeded: u64,
    /// Drew an error status or a NAK.
    pub refused: u64,
    /// Drew a table that a fabric without RMPP cut after one MAD.
    pub cut: u64,
    /// Drew no reply.
    pub unanswered: u64,
    /// Still waited for a reply when the job was stopped.
    pub abandoned: u64,
}

impl Requests {
    /// How many requests there were.
    pub fn total(&self) -> u64 {
        self.succeeded + self.failed() + self.abandoned
    }

    /// How many drew an error, a cut table or no reply.
    pub fn failed(&self) -> u64 {
        self.refused + self.cut + self.unanswered
    }
}

impl fmt::Display for Requests {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (self.succeeded, "succeeded"),
            (self.refused, "drew an error status"),
            (self.cut, "drew a cut table"),
            (self.unanswered, "drew no reply"),
            (self.abandoned, "still waited at the end"),
        ];
        let parts = parts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> = parts.map(|(count, fate)| format!("{count} {fate}")).collect();
        write!(out, "{}: {}", counted(self.total(), "request"), parts.join(", "))
    }
}

pub(super) struct Tally {
    timeout: Duration,
    retries: u32,
    pub(super) totals: Requests,
}

impl Tally {
    pub(super) fn new(options: &MadOptions) -> Self {
        Self { timeout: options.timeout, retries: options.retries, totals: Requests::default() }
    }

    /// Counts a reply, and describes the failure if it is one that is to be named.
    pub(super) fn answered(
        &mut self,
        request: &Packet<'_>,
        reply: &Packet<'_>,
        cut: bool,
    ) -> Option<String> {
        let mad = reply.header::<Mad>()?;
        if mad.outcome() != Status::OK {
            let status = mad.outcome().explain(mad.class());
            let hint = hint(request).unwrap_or_default();
            return count_and_describe(
                &mut self.totals.refused,
                request,
                format!("status {status}{hint}"),
            );
        }
        if cut {
            let cause = "the table is cut after one MAD, since this fabric has no RMPP; set \
                         fields that select fewer records";
            return count_and_describe(&mut self.totals.cut, request, cause.to_owned());
        }
        self.totals.succeeded += 1;
        None
    }

    pub(super) fn unanswered(&mut self, request: &Packet<'_>) -> Option<String> {
        let mad = request.header::<Mad>()?;
        let awaits_reply = mad.method().response().is_some() && !mad.is_response();
        let missing = match (awaits_reply, request.header::<Rmpp>().is_some_and(Rmpp::active)) {
            (false, _) => "no RMPP ACK",
            (true, true) => "no RMPP ACK or no reply",
            (true, false) => "no reply",
        };
        let mut cause = format!("{missing} (");
        if awaits_reply {
            write!(cause, "timeout {:?}, ", self.timeout).ok()?;
        }
        write!(cause, "retries {})", self.retries).ok()?;
        if request.header::<Ipv4>().is_some() {
            cause.push_str("; Linux drops replies over RoCE v2 IPv4, so use IPv6");
        }
        count_and_describe(&mut self.totals.unanswered, request, cause)
    }
}

fn count_and_describe(count: &mut u64, request: &Packet<'_>, cause: String) -> Option<String> {
    *count += 1;
    let more = if *count == MAX_NAMED { " (any more of these are only counted)" } else { "" };
    (*count <= MAX_NAMED).then(|| Some(format!("{}: {cause}{more}", describe(request)?)))?
}

/// `smp get node-info to LID 9`.
fn describe(request: &Packet<'_>) -> Option<String> {
    let mad = request.header::<Mad>()?;
    let class = mad.class();
    let or_number =
        |name: Option<&str>, number: u16| name.map_or(format!("{number:#x}"), str::to_owned);
    let method = or_number(mad.method().name_in(class), mad.method().0.into());
    let mut attribute = or_number(mad.attribute_name(), mad.attr().0);
    if mad.attr_mod() != 0 {
        write!(attribute, " (modifier {:#x})", mad.attr_mod()).ok()?;
    }
    Some(format!("{class} {method} {attribute} to {}", destination(request)?))
}

fn destination(request: &Packet<'_>) -> Option<String> {
    if let (Some(hops), Some(route)) = (request.get(DrSmp::HOP_COUNT), request.header::<Dr>()) {
        let ports = Dr::PATH.path().numbers(route.as_bytes()).take(usize::from(hops) + 1);
        return Some(format!(
            "path {}",
            ports.map(|port| port.to_string()).collect::<Vec<_>>().join(",")
        ));
    }
    let lid = request.get(Lrh::DLID).map(|lid| format!("LID {lid}"));
    lid.or_else(|| request.addresses().map(|(_, address)| address.to_string()))
}

/// An SA only says that a request is invalid, so this looks for the likely reason.
fn hint(request: &Packet<'_>) -> Option<String> {
    let mgid = request.get(McMemberRecord::MGID)?;
    (!mgid.is_multicast() && !mgid.is_unspecified())
        .then(|| format!("; the MGID {mgid} does not start with 0xff"))
}
