//! Storage headers in a frame, which only its connection's CM REQ announces.

use super::Packet;
use crate::headers::{Operation, Position};
use crate::layout::{FieldPath, Layout};
use crate::mad::{CmRej, CmRep, CmReq};
use crate::storage::parts::entry_of;
use crate::storage::{Protocol, Service};
use crate::{Kind, Layer};

impl Packet<'_> {
    /// Adds the headers that `service` has in this frame: at the start of a SEND, or in the private
    /// data of a CM REQ, REP or REJ. [`Self::data`] then starts after those with no bytes between.
    ///
    /// Nothing else changes, so a wrong guess makes no frame look faulty.
    pub fn read_as(&mut self, service: Service) {
        if matches!(self.kind, Kind::Mad(_)) {
            self.read_private_data(service);
        } else if self.operation() == Some(Operation::Send)
            && self.position().is_some_and(Position::starts)
            && self.data == self.payload.start
        {
            let start = self.payload.start;
            // The rest of the message may be in later packets, so an overrun is no fault.
            let _ = service.walk(self.payload(), &mut |Layer { layout, offset, .. }| {
                if self.layers.append(layout, start + offset).is_some()
                    && self.data == start + offset
                {
                    self.data += layout.size();
                }
            });
        }
    }

    fn read_private_data(&mut self, service: Service) -> Option<()> {
        let (private, (skipped, layouts)): (FieldPath, _) = if let Some(request) = self.header() {
            (CmReq::PRIVATE_DATA.path(), service.in_request(request))
        } else if let Some(reply) = self.header::<CmRep>() {
            (CmRep::PRIVATE_DATA.path(), (0, service.in_reply(reply.private_data())))
        } else {
            (CmRej::PRIVATE_DATA.path(), (0, service.in_reject(self.header()?)))
        };
        let mut at = self.layers.find(private.layout(), 0)? + private.offset() / 8 + skipped;
        for layout in layouts {
            self.layers.append(layout, at)?;
            at += layout.size();
        }
        Some(())
    }

    /// The same packet, [read as](Self::read_as) whichever service gives it a header of `layout`.
    /// `None` if none does, or if it has been read as one already.
    pub fn assuming(&self, layout: &'static Layout) -> Option<Self> {
        let is_unread = match self.kind {
            Kind::Mad(_) => self.layers().all(|layer| !layer.layout.is_storage()),
            _ => self.operation() == Some(Operation::Send) && self.data == self.payload.start,
        };
        let own = entry_of(layout).filter(|_| is_unread)?.protocol;
        let carries_scsi = |protocol| matches!(protocol, Protocol::Srp | Protocol::Iser);
        let protocols =
            Protocol::ALL.iter().filter(|it| own.map_or(carries_scsi(**it), |own| own == **it));
        let services = protocols.flat_map(|&protocol| {
            [0, 1].map(|queue| Service { protocol, nvme_queue: Some(queue), nfs_version: Some(4) })
        });
        // A REQ says what it is.
        let stated = self.header().map(Service::of_request);
        let mut readings = services
            .filter(|own| stated.is_none_or(|it| it.is_some_and(|it| it.protocol == own.protocol)))
            .map(|service| {
                let mut packet = self.clone();
                packet.read_as(service);
                packet
            });
        readings.find(|packet| packet.layers.find(layout, 0).is_some())
    }
}
