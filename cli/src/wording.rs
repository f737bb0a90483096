//! The engine's events and errors, in the words of the command line.

use ibraw_engine::{Error, Event};
use ibraw_packets::headers::Transport;
use ibraw_packets::mad::RejectReason;
use ibraw_peer::load::{LoadConfig, Problem, Workload};

use crate::{progress, report};

pub(crate) fn show(event: Event<'_>) {
    match event {
        Event::Progress(done) => progress::advance_to(done),
        Event::LongGap(_) => {
            report::status(format_args!("{event}; --speed or --rate shortens that"))
        }
        Event::RequestFailed(_) => report::error(&anyhow::anyhow!("{event}")),
        Event::Warning(_) => report::warning(event),
        Event::UnusedFault(_) | Event::UnmetFault(_) => {
            report::warning(format_args!("--fault {event}"))
        }
        Event::HistoryFull(_) => {
            report::warning(format_args!("--last: {event}; --snaplen makes room for more"));
        }
        Event::RegionLimitsLoad(_) => {
            report::status(format_args!("{event}; a larger one allows the whole depth"));
        }
        _ => report::status(event),
    }
}

/// What to type differently. The engine knows no flags.
pub(crate) fn advice(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Snapped { .. } => "record without a snap length, or leave it out with --filter",
        Error::NoEthernetForm { .. } => "leave the frame out with --filter",
        Error::NoMacAddress { has_source: true, .. } => "give --set eth.dst=MAC",
        Error::NoMacAddress { .. } => "give --set eth.dst=MAC and --set eth.src=MAC",
        Error::StreamTooLongToLoop => "for --loop, save it to a file first",
        Error::NoIpAddress(_) | Error::NoAddressOfFamily(_) => "add one to it, or give --address",
        Error::MtuTooLarge { .. } => "raise that, or lower --mtu",
        Error::UnknownSpeed(_) => "give --link-speed",
        Error::NoMemoryForRegion(_) => "lower --region-size",
        Error::FileExceedsRegion { .. } => "raise --region-size, or leave it out",
        Error::Thread(_) => "lower --threads",
        Error::SendOnly(_) => "name a port that receives its frames with --peer",
        Error::NoFramesOnMad => {
            "try it with a request, such as \
             `ibraw send dr-smp mad.method=get mad.attr=node-info dr.path=0 -i PORT`"
        }
        _ => return None,
    })
}

pub(crate) fn load_advice(problem: &Problem, config: &LoadConfig) -> Option<&'static str> {
    Some(match problem {
        Problem::NoAnswer => "run `ibraw-target listen` or `ibraw respond --cm-port` on it",
        Problem::Rejected(RejectReason::INVALID_SERVICE_ID) => "check --port",
        Problem::Rejected(RejectReason::INVALID_MTU) => "lower --mtu",
        Problem::Rejected(_) if config.qp.transport == Transport::Uc => {
            "`ibraw-target listen` accepts only RC; give a UC QP with --qp and --peer-qp"
        }
        Problem::RegionTooSmall { has: 0, .. } => "give --va and --rkey",
        Problem::RegionTooSmall { .. } => "lower --size or --qps, or raise --region-size",
        Problem::NoReply if config.workload == Workload::Rping => {
            "run `rping -s` or `respond --rping`"
        }
        Problem::NoReply => "--verify needs a peer that echoes, such as `respond --echo`",
        _ => return None,
    })
}
