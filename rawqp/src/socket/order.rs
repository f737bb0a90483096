//! Keeping frames in order on an interface with several transmit queues.
//!
//! A packet socket cannot name a queue. The kernel picks one by the sending CPU if the interface
//! has an XPS map, and else by a hash of the frame's addresses and ports (`netdev_pick_tx`). So we
//! send from one CPU, and where the queue may still change, the sender lets the old one empty first.

use std::fs;
use std::net::IpAddr;
use std::path::Path;

use etherparse::{LaxNetSlice, LaxSlicedPacket, TransportSlice};
use libc::cpu_set_t;

use super::interface::Interface;
use super::sys::{self, Plain};

pub(super) struct Order {
    interface: Interface,
    /// The driver says that it has several queues. A VLAN device or a bond says nothing.
    several_queues: bool,
    /// The CPU that all frames are sent from.
    cpu: usize,
    /// Whether frames of different flows may take different queues from that CPU.
    hashed: bool,
    /// Whether `cpu` has changed since the last frame.
    moved: bool,
    last_flow: Option<Flow>,
}

/// What the kernel hashes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    NotIp { ether_type: Option<u16> },
    Ip { addresses: [IpAddr; 2], label: u32, ports: [u16; 2], is_tcp: bool },
}

/// Holds the calling thread on one CPU. When dropped, it gives the thread its own CPUs back.
pub(super) struct Pinned {
    cpu: usize,
    allowed: cpu_set_t,
}

impl Order {
    /// `None` if the interface has one queue. Senders with different `number`s get different CPUs.
    pub(super) fn of(interface: &Interface, number: u32) -> Option<Self> {
        let queues = sys::transmit_queues(&interface.name);
        if queues == Some(1) {
            return None;
        }
        let mut order = Self {
            interface: interface.clone(),
            several_queues: queues.is_some(),
            cpu: 0,
            hashed: false,
            moved: false,
            last_flow: None,
        };
        order.choose_cpu(&affinity()?, number as usize);
        Some(order)
    }

    /// Moves the thread to our CPU. If the user has since forbidden that one, another is chosen.
    pub(super) fn pin(&mut self) -> Option<Pinned> {
        let allowed = affinity()?;
        if !contains(&allowed, self.cpu) {
            self.choose_cpu(&allowed, 0);
            self.moved = true;
        }
        let pinned = Pinned { cpu: self.cpu, allowed };
        set_affinity(&only(self.cpu)).then_some(pinned)
    }

    /// Whether this frame may take another queue than the one before it.
    #[inline]
    pub(super) fn may_change_queue(&mut self, frame: &[u8]) -> bool {
        let new_flow = self.hashed && {
            let flow = Flow::of(frame);
            std::mem::replace(&mut self.last_flow, flow) != flow || flow.is_none()
        };
        std::mem::take(&mut self.moved) || new_flow
    }

    /// Takes the allowed CPU that is `steps` after the present one.
    fn choose_cpu(&mut self, allowed: &cpu_set_t, steps: usize) {
        let cpus: Vec<_> =
            (0..libc::CPU_SETSIZE as usize).filter(|&cpu| contains(allowed, cpu)).collect();
        // SAFETY: it takes no arguments.
        let present = unsafe { libc::sched_getcpu() } as usize;
        let start = cpus.iter().position(|&cpu| cpu == present).unwrap_or(0);
        self.cpu = cpus[(start + steps) % cpus.len()];
        self.hashed = self.several_queues && xps_queues(&self.interface, self.cpu) != Some(1);
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: both are whole sets.
        let ours = |set| unsafe { libc::CPU_EQUAL(&set, &only(self.cpu)) };
        // A `taskset` in the meantime stands.
        if affinity().is_some_and(ours) {
            set_affinity(&self.allowed);
        }
    }
}

impl Flow {
    /// `None` for a tunnel or another protocol that the kernel may look further into.
    fn of(frame: &[u8]) -> Option<Self> {
        let packet = LaxSlicedPacket::from_ethernet(frame).ok()?;
        let (addresses, label) = match &packet.net {
            Some(LaxNetSlice::Ipv4(ip)) => {
                ([ip.header().source_addr(), ip.header().destination_addr()].map(IpAddr::V4), 0)
            }
            Some(LaxNetSlice::Ipv6(ip)) => {
                let header = ip.header();
                let addresses = [header.source_addr(), header.destination_addr()];
                (addresses.map(IpAddr::V6), header.flow_label().value())
            }
            _ => {
                let ether_type = packet.ether_payload().map(|payload| payload.ether_type.0);
                return Some(Self::NotIp { ether_type });
            }
        };
        let (ports, is_tcp) = match packet.transport? {
            TransportSlice::Udp(udp) => ([udp.source_port(), udp.destination_port()], false),
            TransportSlice::Tcp(tcp) => ([tcp.source_port(), tcp.destination_port()], true),
            _ => return None,
        };
        Some(Self::Ip { addresses, label, ports, is_tcp })
    }
}

/// How many queues the interface's XPS map gives to `cpu`.
fn xps_queues(interface: &Interface, cpu: usize) -> Option<usize> {
    let folder = Path::new("/sys/class/net").join(&interface.name);
    // The mounted sysfs may be that of another network namespace.
    let index = fs::read_to_string(folder.join("ifindex")).ok()?;
    (index.trim().parse() == Ok(interface.index)).then_some(())?;
    let masks = (fs::read_dir(folder.join("queues")).ok()?.flatten())
        .filter_map(|queue| fs::read_to_string(queue.path().join("xps_cpus")).ok());
    Some(masks.filter(|mask| mask_has(mask, cpu)).count())
}

/// Reads a mask such as `ff,00000001`.
fn mask_has(mask: &str, cpu: usize) -> bool {
    let digit = mask.chars().rev().filter_map(|digit| digit.to_digit(16)).nth(cpu / 4);
    digit.is_some_and(|digit| digit >> (cpu % 4) & 1 == 1)
}

fn affinity() -> Option<cpu_set_t> {
    let mut set = cpu_set_t::zeroed();
    // SAFETY: the kernel writes no more than the set's size.
    (unsafe { libc::sched_getaffinity(0, size_of_val(&set), &raw mut set) } == 0).then_some(set)
}

fn set_affinity(set: &cpu_set_t) -> bool {
    // SAFETY: the kernel reads no more than the set's size.
    unsafe { libc::sched_setaffinity(0, size_of_val(set), set) == 0 }
}

fn contains(set: &cpu_set_t, cpu: usize) -> bool {
    // SAFETY: every CPU number here is below `CPU_SETSIZE`.
    unsafe { libc::CPU_ISSET(cpu, set) }
}

fn only(cpu: usize) -> cpu_set_t {
    let mut set = cpu_set_t::zeroed();
    // SAFETY: every CPU number here is below `CPU_SETSIZE`.
    unsafe { libc::CPU_SET(cpu, &mut set) };
    set
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_is_read_from_its_end() {
        let cpus: Vec<_> = (0..80).filter(|&cpu| mask_has("12,00000005\n", cpu)).collect();
        assert_eq!(cpus, [0, 2, 33, 36]);
    }
}
