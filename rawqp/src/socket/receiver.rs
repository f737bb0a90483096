//! Receiving on a packet socket, with an exact count of what was lost.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use ibraw_packets::Record;
use libc::SOL_PACKET;
use netlink_packet_route::link::LinkFlags;
use socket2::{SockFilter, Socket};

use super::egress::Egress;
use super::interface::Interface;
use super::offload::Offloads;
use super::ring::{Delivery, MAX_RING_BYTES, MIN_RING_BYTES, Ring};
use super::{ANY, filter, statistics, sys};
use crate::{Error, ErrorKind, Options, PollHandle};

const MONITOR_RING_BYTES: usize = 32 << 20;
const ENDPOINT_RING_BYTES: usize = 16 << 20;
/// A slot holds any RoCE frame, since some links deliver frames above their MTU.
const LONGEST_ROCE_FRAME: usize = 4096 + 256;
/// How long the kernel may take to hand over its last block.
const LAST_BLOCK_LIMIT: Duration = Duration::from_secs(5);

pub(super) struct Receiver {
    ring: Ring,
    socket: Socket,
    /// `None` for all interfaces.
    interface: Option<Interface>,
    offloads: Option<Offloads>,
    /// Frames that the kernel has put in the ring and we have not read. It wraps, like the
    /// kernel's counters, and is right just after `take_counts`.
    unread: u32,
    ring_drops: u64,
    card_drops: u64,
    /// What [`driver_drops`] gave at the start.
    driver_drops_before: u64,
}

impl Receiver {
    pub(super) fn open(
        interface: Option<&Interface>,
        options: &Options,
        filter: Vec<SockFilter>,
    ) -> Result<Self, Error> {
        let (delivery, default_bytes) = if options.monitor && !options.complete_offloads {
            (Delivery::Blocks, MONITOR_RING_BYTES)
        } else {
            let longest_frame = interface.map_or(0, Egress::longest_frame).max(LONGEST_ROCE_FRAME);
            (Delivery::Slots { longest_frame }, ENDPOINT_RING_BYTES)
        };
        let bytes = ring_bytes(options.ring_bytes.unwrap_or(default_bytes))?;
        let name = interface.map_or(ANY, |interface| &interface.name);
        let socket = sys::raw_socket(libc::AF_PACKET, name)?;
        interface.map_or(Ok(()), Interface::require_up)?;
        let cannot_listen = |error| Error::io(format_args!("cannot listen on {name}"), &error);
        let offloads = options.complete_offloads.then(|| Offloads::ask_for(&socket, bytes));
        let offloads = offloads.transpose().map_err(cannot_listen)?;
        let snaplen = options.snaplen.map_or(usize::MAX, |len| len as usize);
        let ring = Ring::map(&socket, delivery, bytes, snaplen).map_err(|error| {
            Error::io(format_args!("cannot make a ring of {bytes} bytes for {name}"), &error)
                .with_fix("ask for a smaller one")
        })?;
        listen(&socket, interface, options.monitor, filter).map_err(cannot_listen)?;
        let driver_drops_before = interface.map_or(0, driver_drops);
        let interface = interface.cloned();
        Ok(Self {
            ring,
            socket,
            interface,
            offloads,
            unread: 0,
            ring_drops: 0,
            card_drops: 0,
            driver_drops_before,
        })
    }

    pub(super) fn poll_handle(&self) -> PollHandle<'_> {
        self.socket.as_fd().into()
    }

    pub(super) fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        // Reading the kernel's 32-bit counters whenever they move keeps them from wrapping.
        if std::mem::take(&mut self.ring.losing) {
            self.take_counts()?;
        }
        let count = self.read(deliver);
        if count > 0 {
            return Ok(count);
        }
        if self.poll(wait)? & libc::POLLERR == 0 {
            return Ok(self.read(deliver));
        }
        // The only error that the kernel posts here is that the interface went down.
        self.socket.take_error().map_err(|error| self.failure(&error))?;
        let count = self.catch_up(deliver)?;
        self.interface.as_ref().map_or(Ok(count), |interface| Err(interface.went_down()))
    }

    pub(super) fn drain(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        self.socket.attach_filter(&filter::nothing()).map_err(|error| self.failure(&error))?;
        self.socket.take_error().map_err(|error| self.failure(&error))?;
        self.catch_up(deliver)
    }

    pub(super) fn dropped(&mut self) -> Result<u64, Error> {
        self.take_counts()?;
        if let Some(before) = &self.interface
            && let Ok(now) = before.refreshed()
        {
            // Which of the driver's counters the kernel's include depends on its version.
            let by_driver = driver_drops(&now).saturating_sub(self.driver_drops_before);
            let by_kernel = now.missed.saturating_sub(before.missed);
            self.card_drops = self.card_drops.max(by_driver).max(by_kernel);
        }
        let unusable = self.offloads.as_ref().map_or(0, |offloads| offloads.dropped);
        Ok(self.ring_drops + self.card_drops + unusable)
    }

    /// Hands over every frame that the kernel has counted, waiting for the block that is open.
    fn catch_up(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        self.take_counts()?;
        let mut count = self.read(deliver);
        let start = Instant::now();
        while self.unread.cast_signed() > 0 {
            let late = start.elapsed() > LAST_BLOCK_LIMIT;
            self.poll(Duration::from_millis(10))?;
            let read = self.read(deliver);
            if late && read == 0 {
                self.ring_drops += u64::from(std::mem::take(&mut self.unread));
            }
            count += read;
        }
        Ok(count)
    }

    fn read(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> usize {
        let (mut completed, every_interface) = (0, self.interface.is_none());
        let taken = match &mut self.offloads {
            None => {
                self.ring.read(|arrival, bytes| deliver(arrival.restore(bytes, every_interface)))
            }
            Some(offloads) => self.ring.read(|arrival, bytes| {
                offloads.complete(&self.socket, arrival, bytes, &mut |arrival, bytes| {
                    deliver(arrival.restore(bytes, every_interface));
                    completed += 1;
                });
            }),
        };
        self.unread = self.unread.wrapping_sub(taken as u32);
        if self.offloads.is_some() { completed } else { taken }
    }

    /// Reading the kernel's counters resets them.
    fn take_counts(&mut self) -> Result<(), Error> {
        let counts: libc::tpacket_stats_v3 =
            sys::option(&self.socket, SOL_PACKET, libc::PACKET_STATISTICS)
                .map_err(|error| self.failure(&error))?;
        self.unread = self.unread.wrapping_add(counts.tp_packets.wrapping_sub(counts.tp_drops));
        self.ring_drops += u64::from(counts.tp_drops);
        Ok(())
    }

    fn poll(&self, wait: Duration) -> Result<libc::c_short, Error> {
        sys::poll(&self.socket, libc::POLLIN, wait).map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> Error {
        let name = self.interface.as_ref().map_or(ANY, |interface| &interface.name);
        Error::io(format_args!("cannot receive on {name}"), error)
    }
}

fn driver_drops(interface: &Interface) -> u64 {
    statistics::sum(&interface.name, &[statistics::PORT_DISCARDS, statistics::RING_OVERRUNS])
}

fn ring_bytes(bytes: usize) -> Result<usize, Error> {
    if (MIN_RING_BYTES..=MAX_RING_BYTES).contains(&bytes) {
        return Ok(bytes);
    }
    Err(Error::new(ErrorKind::Refused, format!("a ring cannot have {bytes} bytes")).with_fix(
        format!("the limits are {}K and {}G", MIN_RING_BYTES >> 10, MAX_RING_BYTES >> 30),
    ))
}

/// Starts the flow of frames. The ring and the filter come first, so that none slips past them.
fn listen(
    socket: &Socket,
    interface: Option<&Interface>,
    both_directions: bool,
    filter: Vec<SockFilter>,
) -> io::Result<()> {
    // On the loopback interface, each outgoing frame comes in again.
    if !both_directions || interface.is_some_and(|it| it.flags.contains(LinkFlags::Loopback)) {
        sys::set_option(socket, SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, &1)?;
    }
    let Some(interface) = interface else {
        let filter: Vec<_> = ethernet_only().into_iter().chain(filter).collect();
        socket.attach_filter(&filter)?;
        return sys::bind_packet(socket, 0, libc::ETH_P_ALL as u16);
    };
    socket.attach_filter(&filter)?;
    // Endpoints too: replies to a made-up source address or VLAN must get past the card's filters.
    let promiscuous = libc::packet_mreq {
        mr_ifindex: interface.index.cast_signed(),
        mr_type: libc::PACKET_MR_PROMISC as u16,
        mr_alen: 0,
        mr_address: [0; 8],
    };
    sys::set_option(socket, SOL_PACKET, libc::PACKET_ADD_MEMBERSHIP, &promiscuous)?;
    sys::bind_packet(socket, interface.index, libc::ETH_P_ALL as u16)
}

/// The start of a filter for all interfaces. It rejects the frames of those that are not Ethernet,
/// and the outgoing copy of each loopback frame.
fn ethernet_only() -> [SockFilter; 6] {
    let instruction = |code: u32, yes, no, operand| SockFilter::new(code as u16, yes, no, operand);
    let load = |fact: i32| {
        let address = (libc::SKF_AD_OFF + fact).cast_unsigned();
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, address)
    };
    // Each skips `yes` or `no` instructions.
    let if_equal = |value: u32, yes, no| instruction(libc::BPF_JMP | libc::BPF_JEQ, yes, no, value);
    [
        load(libc::SKF_AD_HATYPE),
        if_equal(libc::ARPHRD_ETHER.into(), 4, 0),
        if_equal(libc::ARPHRD_LOOPBACK.into(), 0, 2),
        load(libc::SKF_AD_PKTTYPE),
        if_equal(libc::PACKET_OUTGOING.into(), 0, 1),
        instruction(libc::BPF_RET, 0, 0, 0),
    ]
}
