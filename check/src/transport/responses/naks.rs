//! What a NAK says.

use ibraw_packets::headers::Syndrome;

use super::{Case, Responses};
use crate::reporter::Reporter;
use crate::transport::requests::Whereabouts;
use crate::transport::segment::Segment;
use crate::words::lasting;
use crate::{Mark, Rule, Severity};

impl Responses {
    #[cold]
    pub(super) fn refusal(&mut self, case: &Case<'_>, out: &mut Reporter<'_>) {
        self.naks += 1;
        let Segment { psn, syndrome, .. } = *case.segment;
        if let Some(wait) = syndrome.rnr_wait() {
            let message = format!("receiver not ready for PSN {psn}: retry in {}", lasting(wait));
            out.report(Rule::RnrNak, message);
            return case.plot(Mark::RnrNak, case.psn, out);
        }
        case.plot(Mark::Nak, case.psn, out);
        let name = match syndrome {
            Syndrome::NAK_PSN_SEQUENCE => return sequence_nak(case, out),
            Syndrome::NAK_INVALID_REQUEST => "an invalid request",
            Syndrome::NAK_REMOTE_ACCESS => "a remote access error",
            Syndrome::NAK_REMOTE_OPERATIONAL => "a remote operational error",
            _ => "an invalid RD request",
        };
        self.has_failed = true;
        let frame = out.at.frame;
        out.report_as(
            Severity::Error,
            Rule::Nak,
            format_args!("{syndrome}: PSN {psn} fails with {name}"),
        );
        out.tally(Rule::Nak, |tally| {
            tally.fatal_naks += 1;
            tally.first_fatal.get_or_insert((name, frame));
        });
    }
}

fn sequence_nak(case: &Case<'_>, out: &mut Reporter<'_>) {
    let Segment { psn, syndrome, .. } = *case.segment;
    let wanted = case.answered.wanted.filter(|_| (case.is_certain)());
    let whereabouts = match wanted {
        Some(Whereabouts::MissingAt(frame)) => format!(", missing at frame {frame}"),
        Some(Whereabouts::DamagedIn(frame)) => format!(", damaged in frame {frame}"),
        Some(Whereabouts::Late) => ", which came late".to_owned(),
        Some(Whereabouts::Passed) => ", lost after the capture point".to_owned(),
        Some(Whereabouts::Acknowledged) => {
            ", which it has acknowledged: the NAK is late, or the responder is at fault".to_owned()
        }
        None => String::new(),
    };
    out.report(Rule::Nak, format_args!("{syndrome}: the responder expects PSN {psn}{whereabouts}"));
    out.tally(Rule::Nak, |tally| {
        tally.sequence_naks += 1;
        if wanted == Some(Whereabouts::Passed) {
            tally.lost_downstream += 1;
            tally.first_lost.get_or_insert(psn);
        }
    });
}
