//! What the rules that follow a sound packet read of it, however it was taken apart.

use ibraw_packets::headers::{Ipv4, Operation, Transport};
use ibraw_packets::layout::Header;
use ibraw_packets::{Packet, PlainRoce, Record};

use crate::congestion;

pub(crate) trait Headers<'a> {
    fn record(&self) -> Record<'a>;
    fn header<H: Header>(&self) -> Option<&'a H>;
    fn transport(&self) -> Option<Transport>;
    fn operation(&self) -> Option<Operation>;
    fn payload_len(&self) -> usize;
    fn has_all_headers(&self) -> bool;
    /// Whether it has an ECN or FECN mark.
    fn is_marked(&self) -> bool;
}

/// Passes methods on to those of the same name.
macro_rules! forward {
    ($type:ident) => {
        #[inline(always)]
        fn record(&self) -> Record<'a> {
            $type::record(self)
        }

        #[inline(always)]
        fn header<H: Header>(&self) -> Option<&'a H> {
            $type::header(self)
        }

        #[inline(always)]
        fn payload_len(&self) -> usize {
            $type::payload_len(self)
        }
    };
}

impl<'a> Headers<'a> for Packet<'a> {
    forward!(Packet);

    #[inline(always)]
    fn transport(&self) -> Option<Transport> {
        Packet::transport(self)
    }

    #[inline(always)]
    fn operation(&self) -> Option<Operation> {
        Packet::operation(self)
    }

    #[inline(always)]
    fn has_all_headers(&self) -> bool {
        self.stop().is_none()
    }

    #[inline(always)]
    fn is_marked(&self) -> bool {
        congestion::mark(self).is_some()
    }
}

impl<'a> Headers<'a> for PlainRoce<'a> {
    forward!(PlainRoce);

    #[inline(always)]
    fn transport(&self) -> Option<Transport> {
        Some(Transport::Rc)
    }

    #[inline(always)]
    fn operation(&self) -> Option<Operation> {
        self.bth().opcode().operation()
    }

    #[inline(always)]
    fn has_all_headers(&self) -> bool {
        true
    }

    #[inline(always)]
    fn is_marked(&self) -> bool {
        let is_congested = |ip: &Ipv4| ip.ecn() == congestion::CONGESTION_EXPERIENCED;
        self.bth().fecn() || self.header().is_some_and(is_congested)
    }
}
