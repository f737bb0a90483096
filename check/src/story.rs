//! The closing sentence: what went wrong, from the totals.

use std::fmt;

use crate::summary::{LargeLoss, Tally};
use crate::words::{counted, times};
use crate::{Rule, Summary};

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let topics = [
            self.bridge(),
            self.faults(),
            self.violations(),
            self.loss(),
            self.large_loss(),
            self.congestion(),
            self.management(),
            self.storage(),
        ];
        let mut sentences: Vec<String> =
            topics.iter().filter_map(|topic| sentence(topic)).collect();
        if let Some(opening) = self.opening(sentences.is_empty()) {
            sentences.insert(0, opening.to_owned());
        }
        out.write_str(&sentences.join(" "))
    }
}

fn sentence(clauses: &[String]) -> Option<String> {
    let text = clauses.join("; ");
    let (initial, rest) = text.split_at_checked(1)?;
    Some(format!("{}{rest}.", initial.to_ascii_uppercase()))
}

/// `1 packet was`, `2 packets were`.
pub(crate) fn subject(count: u64, noun: &str, [singular, plural]: [&str; 2]) -> String {
    format!("{} {}", counted(count, noun), if count == 1 { singular } else { plural })
}

pub(crate) const WAS: [&str; 2] = ["was", "were"];
const HAS: [&str; 2] = ["has", "have"];

impl Summary {
    /// The all-clear, as far as the evidence goes.
    fn opening(&self, has_no_more_to_say: bool) -> Option<&'static str> {
        let scope = &self.scope;
        let is_partial = self.unverified > 0 || scope.is_broken_off || scope.obstacle.is_some();
        match self.rdma_frames {
            0 if scope.filtered_out > 0 => Some("No InfiniBand or RoCE traffic passes the filter."),
            0 => Some("There is no InfiniBand or RoCE traffic to check."),
            _ if scope.judged == 0 => Some("No frame could be judged."),
            _ if !has_no_more_to_say => None,
            _ if self.errors + self.warnings > 0 => Some("The findings are all that is known."),
            _ if scope.filtered_out > 0 => Some("No frame that passes the filter has a finding."),
            _ if is_partial => Some("No fault was found in what could be judged."),
            _ => Some("Nothing is wrong."),
        }
    }

    /// `2 frames have a bad ICRC (first at frame 3)`, if the rule has findings.
    fn clause(&self, rule: Rule, noun: &str, verb: [&str; 2], rest: &str) -> Option<String> {
        let total = self.total(rule);
        let first = if total.frames == 1 { "" } else { "first at " };
        let subject = subject(total.frames, noun, verb);
        (total.findings > 0)
            .then(|| format!("{subject} {rest} ({first}frame {})", total.first_frame))
    }

    fn bridge(&self) -> Vec<String> {
        let (total, lost) = (self.total(Rule::BridgeFault), self.tally.lost_in_bridge);
        let deeds = [(lost, "dropped"), (total.findings - lost, "altered, repeated or held")];
        let deeds = deeds.into_iter().filter(|(count, _)| *count > 0);
        deeds
            .map(|(count, deed)| format!("the bridge {deed} {}", counted(count, "frame")))
            .collect()
    }

    fn faults(&self) -> Vec<String> {
        let properties = [
            (Rule::BadIcrc, "a bad ICRC"),
            (Rule::BadVcrc, "a bad VCRC"),
            (Rule::BadFcs, "a bad FCS"),
            (Rule::BadLength, "a wrong length"),
            (Rule::BadPad, "a wrong pad"),
            (Rule::BadVersion, "a wrong version"),
            (Rule::BadChecksum, "a bad IP or UDP checksum"),
            (Rule::ReservedBits, "reserved bits set"),
            (Rule::UnknownOpcode, "an unknown opcode"),
            (Rule::BadSyndrome, "an invalid syndrome"),
            (Rule::UnalignedAtomic, "an unaligned atomic address"),
            (Rule::PayloadSize, "a payload that does not suit the MTU"),
            (Rule::OpcodeSequence, "an opcode out of First, Middle, Last order"),
            (Rule::RethLength, "a length at odds with the RETH"),
            (Rule::PsnOverlap, "a PSN that belongs to a READ"),
            (Rule::Undeliverable, "headers that put delivery at stake"),
        ];
        properties
            .iter()
            .filter_map(|(rule, what)| self.clause(*rule, "frame", HAS, what))
            .collect()
    }

    fn violations(&self) -> Vec<String> {
        [
            self.clause(
                Rule::AckUnsent,
                "response",
                ["names", "name"],
                "a PSN that cannot be named",
            ),
            self.clause(Rule::Unanswered, "connection", HAS, "requests that were never answered"),
            self.clause(Rule::RnrTooSoon, "packet", WAS, "retried before the RNR wait was over"),
            self.clause(
                Rule::RetryExceeded,
                "packet",
                WAS,
                "retried more often than the CM allows",
            ),
            self.clause(Rule::RetransmitDiffers, "packet", WAS, "resent with other content"),
            self.clause(Rule::MsnOrder, "response", HAS, "an MSN that goes back"),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// What is known of the missing packets.
    fn missing(&self) -> Vec<String> {
        let tally = &self.tally;
        let unseen = self.count(Rule::AckUnseen);
        let missing = tally.lost_upstream + tally.lost_downstream + tally.unexplained;
        let which = match tally.first_lost {
            Some(psn) if (missing, tally.late, unseen) == (1, 0, 0) => format!(" (PSN {psn})"),
            _ => String::new(),
        };
        // A loss that ends in a timeout leaves no gap, and a NAK names only the first of its losses.
        let bound = |is_lower: bool| if is_lower { "at least " } else { "" };
        let has_timeouts = self.count(Rule::Timeout) > 0;
        let mut clauses = Vec::new();
        if tally.lost_upstream > 0 && tally.unrecorded + self.scope.dropped > 0 {
            let packets = counted(tally.lost_upstream, "packet");
            clauses.push(format!("the capture has {packets} only as resent"));
        } else if tally.lost_upstream > 0 {
            let (bound, packets) =
                (bound(has_timeouts), subject(tally.lost_upstream, "packet", WAS));
            clauses.push(format!("{bound}{packets} lost before the capture point{which}"));
        }
        if tally.lost_downstream > 0 {
            let bound = bound(has_timeouts || tally.lost_downstream > 1);
            let packets = subject(tally.lost_downstream, "packet", WAS);
            clauses.push(format!("{bound}{packets} lost after the capture point{which}"));
        }
        if unseen > 0 {
            let why = match tally.unrecorded {
                0 => "they were not recorded, or never sent".to_owned(),
                count => format!("the recorder seems to have missed {}", counted(count, "PSN")),
            };
            clauses
                .push(format!("the responder acknowledged packets that the capture lacks: {why}"));
        }
        if tally.unexplained > 0 {
            let psns = subject(tally.unexplained, "PSN", ["is", "are"]);
            clauses.push(format!(
                "{psns} missing{which}, which may be the network's doing or the recorder's"
            ));
        }
        clauses
    }

    fn loss(&self) -> Vec<String> {
        let tally = &self.tally;
        let mut clauses = self.missing();
        if tally.unanswered_reissues > 0 {
            let requests = counted(tally.unanswered_reissues, "reissued request");
            clauses.push(format!("{requests} went unanswered"));
        }
        if tally.leaps > 0 {
            clauses.push(format!("the PSN leapt too far for loss {}", times(tally.leaps)));
        }
        if tally.late > 0 {
            clauses.push(format!("{} came out of order", counted(tally.late, "packet")));
        }
        clauses.extend(self.refusals());
        clauses.extend(self.recovery());
        let has_trouble = !clauses.is_empty();
        clauses.extend(self.stuck());
        if has_trouble {
            clauses.extend(self.ending());
        }
        clauses
    }

    fn large_loss(&self) -> Vec<String> {
        Vec::from_iter(self.tally.large_loss.map(|LargeLoss { psn, bytes }| {
            let size = bytes.map(|bytes| format!(", with {bytes} bytes,")).unwrap_or_default();
            format!(
                "only large packets seem to vanish: PSN {psn}{size} was lost again and again while \
                 smaller packets got through, so compare the MTUs along the path"
            )
        }))
    }

    fn refusals(&self) -> impl Iterator<Item = String> {
        let tally = &self.tally;
        let (naks, not_ready) = (tally.sequence_naks, self.count(Rule::RnrNak));
        let fatal = tally.first_fatal.map(|(name, frame)| match tally.fatal_naks {
            1 => format!("a NAK for {name} ended a connection (frame {frame})"),
            count => format!("{count} NAKs were fatal, the first for {name} (frame {frame})"),
        });
        [
            (naks > 0).then(|| format!("the responder sent {}", counted(naks, "sequence NAK"))),
            (not_ready > 0).then(|| format!("the receiver had no buffer {}", times(not_ready))),
            fatal,
        ]
        .into_iter()
        .flatten()
    }

    fn recovery(&self) -> impl Iterator<Item = String> {
        let (timeouts, duplicates) = (self.count(Rule::Timeout), self.tally.duplicates);
        let passes = self.count(Rule::Retransmit).saturating_sub(duplicates);
        let resent = counted(self.tally.resent.saturating_sub(duplicates), "packet");
        [
            (timeouts > 0).then(|| format!("the requester timed out {}", times(timeouts))),
            (passes > 0)
                .then(|| format!("the sender went back {} and resent {resent}", times(passes))),
            (duplicates > 0)
                .then(|| format!("{} repeated at once", subject(duplicates, "packet", WAS))),
        ]
        .into_iter()
        .flatten()
    }

    /// What the table shows as `failed` or `unrecovered`, even if the findings behind that are
    /// ignored or outside the filter.
    fn stuck(&self) -> impl Iterator<Item = String> {
        let Tally { failed, fatal_naks, unrecovered, .. } = self.tally;
        let connections = |count| counted(count, "connection");
        [
            (failed > fatal_naks).then(|| format!("{} failed with a NAK", connections(failed))),
            (unrecovered > 0)
                .then(|| format!("{} had not recovered by the end", connections(unrecovered))),
        ]
        .into_iter()
        .flatten()
    }

    fn ending(&self) -> Option<String> {
        let tally = &self.tally;
        if tally.unrecovered > 0 {
            None
        } else if tally.unconfirmed > 0 {
            Some("nothing in the capture confirms that all of it arrived".to_owned())
        } else {
            (tally.recovered > 0 && tally.failed == 0)
                .then(|| "all of it was acknowledged in the end".to_owned())
        }
    }

    fn storage(&self) -> Vec<String> {
        [
            self.clause(Rule::IoError, "command", ["failed", "failed"], "in a storage protocol"),
            self.clause(Rule::StaleRkey, "request", ["uses", "use"], "an invalidated key"),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn congestion(&self) -> Vec<String> {
        let signals =
            [(self.ecn_marks, "ECN mark"), (self.cnps, "CNP"), (self.pauses, "pause frame")];
        let seen: Vec<String> = signals
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| counted(*count, noun))
            .collect();
        Vec::from_iter(
            (!seen.is_empty()).then(|| format!("signs of congestion: {}", seen.join(", "))),
        )
    }

    fn management(&self) -> Vec<String> {
        [
            self.clause(Rule::MadStatus, "management response", HAS, "an error status"),
            self.clause(Rule::MadUnanswered, "management request", WAS, "left unanswered"),
            self.clause(Rule::CmReject, "connection", WAS, "rejected"),
            self.clause(Rule::BadMgid, "frame", HAS, "an MGID without the 0xff prefix"),
            self.clause(Rule::MulticastKey, "multicast packet", HAS, "the wrong key for the group"),
            self.clause(Rule::Rmpp, "fault", WAS, "found in RMPP transfers"),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
