//! What every way of sending on an interface must watch: frame sizes, the link, and lost frames.

use std::io;
use std::time::{Duration, Instant};

use ibraw_packets::headers::{Eth, EtherType, Vlan};
use ibraw_packets::{Batch, Link, Record};
use socket2::{Domain, Socket, Type};

use super::interface::Interface;
use super::sys;
use crate::{Error, ErrorKind};

/// How long a queue may take nothing before sending fails.
const STALL_LIMIT: Duration = Duration::from_secs(5);
const LINK_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// Queueing disciplines that drop frames after telling the sender that they took them.
const SILENT_QUEUES: [&str; 11] = [
    "cake",
    "choke",
    "codel",
    "dualpi2",
    "fq_codel",
    "fq_pie",
    "hhf",
    "pfifo_head_drop",
    "pie",
    "red",
    "sfq",
];

/// The sending side of an interface.
pub(crate) struct Egress {
    interface: Interface,
    /// The longest frame that the route's buffers hold.
    capacity: usize,
    control: Socket,
    checked: Instant,
    has_failed_check: bool,
}

impl Egress {
    pub(crate) fn open(interface: &Interface, capacity: usize) -> Result<Self, Error> {
        let control = Socket::new(Domain::UNIX, Type::DGRAM, None)
            .map_err(|error| Error::io("cannot open a socket", &error))?;
        Ok(Self {
            interface: interface.settled()?,
            capacity,
            control,
            checked: Instant::now(),
            has_failed_check: false,
        })
    }

    /// The longest frame that an interface takes.
    pub(crate) fn longest_frame(interface: &Interface) -> usize {
        interface.mtu + Eth::SIZE + Vlan::SIZE
    }

    pub(crate) fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Refuses the whole batch if the link is gone or one frame cannot leave as it is.
    pub(crate) fn admit(&mut self, frames: &Batch) -> Result<(), Error> {
        if self.has_failed_check || self.checked.elapsed() > 2 * LINK_CHECK_INTERVAL {
            self.has_failed_check = false;
            self.check_link()?;
        }
        self.admit_frames(frames)
    }

    /// Checks the link in time for the next [`Self::admit`], which would delay a paced frame by
    /// doing so. A failure is left for that to report.
    pub(crate) fn after_send(&mut self) {
        if self.checked.elapsed() > LINK_CHECK_INTERVAL {
            self.has_failed_check = self.check_link().is_err();
        }
    }

    /// Refuses the first frame that cannot leave as it is.
    pub(crate) fn admit_frames(&self, frames: &Batch) -> Result<(), Error> {
        let usual = Eth::SIZE..=self.capacity.min(self.interface.mtu + Eth::SIZE);
        for frame in frames.iter() {
            let whole = frame.link == Link::ETHERNET && !frame.is_snapped();
            if !whole || !usual.contains(&frame.bytes.len()) {
                admit_unusual(&self.interface, self.capacity, frame)?;
            }
        }
        Ok(())
    }

    pub(crate) fn check_link(&mut self) -> Result<(), Error> {
        let working = libc::IFF_UP | libc::IFF_RUNNING;
        match sys::flags_and_mtu(&self.control, &self.interface.name) {
            Ok((flags, mtu)) if flags & working == working => self.interface.mtu = mtu,
            _ => self.examine_link()?,
        }
        self.checked = Instant::now();
        Ok(())
    }

    /// Slower than `check_link`, but it sees at once that the carrier has gone.
    pub(crate) fn examine_link(&mut self) -> Result<(), Error> {
        self.interface = self.interface.refreshed()?;
        self.interface.require_up().map_err(|_| self.interface.went_down())?;
        self.interface.require_carrier()
    }

    /// Explains a failed system call, by the state of the link if that is the cause.
    pub(crate) fn failure(&mut self, error: &io::Error) -> Error {
        let explained = self.examine_link().err().unwrap_or_else(|| match error.raw_os_error() {
            Some(libc::ENETDOWN) => self.interface.went_down(),
            _ => Error::io(format_args!("cannot send on {}", self.interface.name), error),
        });
        explained.caused_by(error)
    }
}

#[cold]
fn admit_unusual(interface: &Interface, capacity: usize, frame: Record<'_>) -> Result<(), Error> {
    let Interface { name, mtu, .. } = interface;
    let len = frame.bytes.len();
    let refuse =
        |cause: String, fix: &str| Err(Error::new(ErrorKind::Refused, cause).with_fix(fix));
    if frame.link == Link::INFINIBAND {
        return refuse(
            format!("{name} is Ethernet and cannot carry a native InfiniBand frame"),
            "use wire=roce2 or wire=roce1, or an HCA's `rc:`, `ud:`, `mad:` or `ipath:` route",
        );
    }
    if frame.link != Link::ETHERNET {
        return refuse(
            format!("{name} is Ethernet, and a frame has link type {}", frame.link.0),
            "give the frame an Ethernet header by setting eth.src and eth.dst",
        );
    }
    if frame.is_snapped() {
        return refuse(
            format!("only {len} of a frame's {} bytes were recorded", frame.orig_len),
            "capture it again without a snap length, or filter it out",
        );
    }
    let Some(ethernet) = Eth::view(frame.bytes) else {
        return refuse(
            format!("a frame of {len} bytes is too short for {name}"),
            "the kernel sends nothing shorter than the 14 bytes of an Ethernet header",
        );
    };
    let tagged = ethernet.r#type() == EtherType::VLAN;
    let needed = len - Eth::SIZE - if tagged { Vlan::SIZE } else { 0 };
    if needed > *mtu {
        return refuse(
            format!("a frame of {len} bytes needs an MTU of {needed}, and {name} has {mtu}"),
            &format!(
                "raise it with `ip link set {name} mtu {needed}`, or split the message with a \
                 smaller mtu="
            ),
        );
    }
    if len > capacity {
        return refuse(
            format!("a frame of {len} bytes is above this route's limit of {capacity} on {name}"),
            "use the plain interface, and set its MTU before opening it",
        );
    }
    Ok(())
}

/// Waits for a full queue, ever less eagerly, and gives up on one that never moves.
#[derive(Default)]
pub(crate) struct Stall {
    /// The progress last seen, and since when it has stood.
    standing: Option<(u64, Instant)>,
}

impl Stall {
    /// How long to pause before the next try. `progress` is any count that moves with the queue.
    pub(crate) fn pause(&mut self, progress: u64, egress: &mut Egress) -> Result<Duration, Error> {
        let standing = self.standing.filter(|&(last, _)| last == progress);
        let Some((_, since)) = standing else {
            self.standing = Some((progress, Instant::now()));
            return Ok(Duration::ZERO);
        };
        egress.check_link()?;
        if since.elapsed() < STALL_LIMIT {
            return Ok((since.elapsed() / 2).min(LINK_CHECK_INTERVAL));
        }
        let name = &egress.interface.name;
        let cause = format!("{name} has taken no frame for {} seconds", STALL_LIMIT.as_secs());
        Err(Error::new(ErrorKind::Unreachable, cause).with_fix(format!(
            "look for PAUSE or PFC from the other end, a smaller MTU there, or drops in \
             `tc -s qdisc show dev {name}`"
        )))
    }

    pub(crate) fn wait(&mut self, progress: u64, egress: &mut Egress) -> Result<(), Error> {
        self.pause(progress, egress).map(std::thread::sleep)
    }
}

/// Counts the frames that an interface throws away without telling their sender.
pub(super) struct SilentLoss {
    counted: u64,
}

impl SilentLoss {
    /// `None` for an interface without a queue, where the sender hears of every drop.
    pub(super) fn watch(interface: &Interface) -> Option<Self> {
        Self::count(interface).map(|counted| Self { counted })
    }

    fn count(interface: &Interface) -> Option<u64> {
        let queues = interface.kernel.queue_drops(interface.index).ok()?;
        let holds_frames = |kind: &str| !["noqueue", "ingress", "clsact"].contains(&kind);
        queues.iter().find(|(kind, _)| holds_frames(kind))?;
        let silent = queues.iter().filter(|(kind, _)| SILENT_QUEUES.contains(&kind.as_str()));
        let queued: u64 = silent.map(|&(_, drops)| u64::from(drops)).sum();
        Some(queued + interface.refreshed().ok()?.discarded)
    }

    pub(super) fn check(&mut self, interface: &Interface) -> Result<(), Error> {
        let now = Self::count(interface).unwrap_or(self.counted);
        let lost = now.saturating_sub(std::mem::replace(&mut self.counted, now));
        if lost == 0 {
            return Ok(());
        }
        let name = &interface.name;
        let cause = format!("{name} accepted and then dropped {lost} outgoing frames in this run");
        Err(Error::new(ErrorKind::Device, cause).with_fix(format!(
            "send at a lower rate, or give it a longer queue; `tc -s qdisc show dev {name}` and \
             `ip -s link show {name}` say where they were lost"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(frame: Record<'_>) -> Result<(), String> {
        let mut interface = Interface::named("lo").unwrap();
        (interface.name, interface.mtu) = ("eth7".into(), 1500);
        admit_unusual(&interface, 2000, frame).map_err(|error| error.to_string())
    }

    #[test]
    fn a_vlan_tag_does_not_count_against_the_mtu() {
        let mut bytes = [0; 1519];
        let refusal = verdict(Record::new(Link::ETHERNET, &bytes[..1515])).unwrap_err();
        assert!(refusal.contains("`ip link set eth7 mtu 1501`"), "{refusal}");
        bytes[12] = 0x81;
        assert_eq!(verdict(Record::new(Link::ETHERNET, &bytes[..1518])), Ok(()));
        assert!(verdict(Record::new(Link::ETHERNET, &bytes)).unwrap_err().contains("MTU of 1501"));
    }

    #[test]
    fn frames_that_would_be_changed_are_refused() {
        let mut snapped = Record::new(Link::ETHERNET, &[0; 60]);
        snapped.orig_len = 100;
        for (frame, cause) in [
            (snapped, "60 of a frame's 100 bytes"),
            (Record::new(Link::ETHERNET, &[0; 13]), "13 bytes is too short"),
            (Record::new(Link::INFINIBAND, &[0; 60]), "native InfiniBand"),
            (Record::new(Link::SLL, &[0; 60]), "link type 113"),
        ] {
            assert!(verdict(frame).unwrap_err().contains(cause), "{cause}");
        }
    }
}
