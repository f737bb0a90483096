//! Making and ending the connections of a load, a few at a time.

use ibraw_packets::headers::PSN_MASK;
use ibraw_packets::{Batch, Psn, Timestamp};

use super::traffic::Traffic;
use super::{CLOSE_TIMEOUT, Load, LoadFailure, Phase, Problem, Workload};
use crate::{Dcqcn, Ending, Error, Event, Offer, Path, QpSettings, cm};

/// REQs or DREQs that await their answers. More would overflow a listener's backlog.
const CM_WINDOW: usize = 32;
const CM_RETRIES: u8 = 5;
/// RoCE v2 takes its UDP source ports from here on.
const FIRST_SOURCE_PORT: u16 = 0xc000;

impl Load {
    pub(super) fn dial(&mut self, now: Timestamp, out: &mut Batch) -> Result<(), LoadFailure> {
        // The server of rping takes its connections one by one.
        let window = if self.config().workload == Workload::Rping { 1 } else { CM_WINDOW };
        while self.dialled < self.traffic.streams.len().min(self.connected + window) {
            let index = self.dialled;
            self.dialled += 1;
            let made = self.make_qp(now, index, out);
            made.map_err(|error| self.traffic.failure(index, None, Problem::Unusable(error)))?;
        }
        Ok(())
    }

    fn make_qp(&mut self, now: Timestamp, index: usize, out: &mut Batch) -> Result<(), Error> {
        let Traffic { config, requester, streams, .. } = &mut self.traffic;
        let qpn = streams[index].summary.qpn;
        let source_port = config.path.source_port.or(Some(FIRST_SOURCE_PORT | qpn as u16));
        let path = Path { source_port, ..config.path };
        let Some(port) = config.cm_port else {
            let qp =
                QpSettings { qpn, remote_qpn: config.qp.remote_qpn + index as u32, ..config.qp };
            requester.add_qp(path, qp)?;
            return self.open(index, qp.remote_qpn, qp.send_psn, None);
        };
        let request = cm::Settings {
            port,
            qpn,
            psn: self.random.u32(..=PSN_MASK),
            comm_id: self.random.u32(..) & !PSN_MASK | qpn,
            mtu: config.qp.mtu,
            transport: config.qp.transport,
            private_data: config.private_data(),
            retries: CM_RETRIES,
            ..cm::Settings::default()
        };
        requester.connect(now, path, &request, config.qp, out)
    }

    fn open(
        &mut self,
        index: usize,
        remote_qpn: u32,
        psn: u32,
        offer: Option<Offer>,
    ) -> Result<(), Error> {
        self.connected += 1;
        self.traffic.open(index, remote_qpn, Psn::new(psn), offer);
        let Some(settings) = self.config().dcqcn else { return Ok(()) };
        let qpn = self.traffic.streams[index].summary.qpn;
        self.traffic.requester.set_congestion_control(qpn, Box::new(Dcqcn::new(settings)?))
    }

    pub(super) fn take_event(&mut self, event: Event) -> Result<(), LoadFailure> {
        let qpn = match &event {
            Event::Connected(connection) => connection.local_qpn,
            Event::Ended { qpn, .. } | Event::Failed { qpn, .. } => *qpn,
            _ => return Ok(()),
        };
        let Some(index) = self.traffic.index_of(qpn) else { return Ok(()) };
        let is_open = self.traffic.streams[index].is_open;
        let problem = match event {
            Event::Connected(it) => {
                let offer = Offer::from_bytes(&it.private_data);
                let Err(error) = self.open(index, it.remote_qpn, it.send_psn, offer) else {
                    return Ok(());
                };
                Problem::Unusable(error)
            }
            Event::Ended { ending: Ending::TimedOut, .. } if !is_open => Problem::NoAnswer,
            Event::Ended { ending: Ending::Rejected(reason), .. } => Problem::Rejected(reason),
            Event::Ended { ending, .. } => Problem::Ended(ending),
            Event::Failed { failure, .. } => Problem::Qp(failure),
            _ => return Ok(()),
        };
        Err(self.traffic.failure(index, self.traffic.streams[index].flushed_at, problem))
    }

    /// A peer that does not answer gets the remaining DREQs at once.
    pub(super) fn close(&mut self, now: Timestamp, out: &mut Batch) {
        let is_overdue = self.last_heard.after(CLOSE_TIMEOUT) <= now;
        let Traffic { requester, streams, .. } = &mut self.traffic;
        while requester.next_completion().is_some() {}
        while let Some(event) = requester.next_event() {
            let is_awaited = matches!(event, Event::Ended { qpn, .. }
                if ((qpn - streams[0].summary.qpn) as usize) < self.hung_up);
            self.closing = self.closing.saturating_sub(is_awaited.into());
        }
        while self.hung_up < self.dialled && (self.closing < CM_WINDOW || is_overdue) {
            let before = out.len();
            requester.disconnect(now, streams[self.hung_up].summary.qpn, out);
            self.closing += usize::from(out.len() > before && streams[self.hung_up].is_open);
            self.hung_up += 1;
        }
        if self.closing == 0 || is_overdue {
            self.phase = Phase::Done;
        }
    }
}
