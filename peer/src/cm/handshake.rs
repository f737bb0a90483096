//! The states of one connection, and the repeats that make up for lost messages.

use ibraw_packets::mad::{CmAnswered, CmMra, CmRep, CmReq, RejectReason};
use ibraw_packets::{Batch, Frame, Packet, Timestamp};

use super::message::{self, Body, Message};
use super::request::Request;
use super::{Connection, MAX_REP_PRIVATE_DATA, MAX_REQ_PRIVATE_DATA, Settings, State};
use crate::units::timeout_of;
use crate::{Error, Path};

/// One connection's CM exchange, from REQ to DREP.
///
/// Give it each incoming frame with [`Self::receive`], call [`Self::advance`] at
/// [`Self::deadline`], and send what each call appends to `out`.
#[derive(Clone, Debug)]
pub struct Handshake {
    settings: Settings,
    state: State,
    /// The path of the own REQ, on the side that connects.
    req_path: Option<Path>,
    connection: Option<Connection>,
    unanswered: Option<Unanswered>,
}

#[derive(Clone, Debug)]
struct Unanswered {
    frame: Batch,
    due: Timestamp,
    repeats_left: u8,
}

impl Handshake {
    /// Sends a REQ along `path`.
    pub fn connect(
        now: Timestamp,
        path: Path,
        settings: &Settings,
        out: &mut Batch,
    ) -> Result<Self, Error> {
        settings.validate(MAX_REQ_PRIVATE_DATA)?;
        let req = message::req(&path, settings)?;
        // If this message can be built on the caller's path, so can all later ones.
        req.to_vec()?;
        let mut handshake = Self { req_path: Some(path), ..Self::idle(settings.clone()) };
        handshake.send_until_answered(now, req, State::Requested, out);
        Ok(handshake)
    }

    /// Waits for a REQ. It accepts the first for its port and transport, and until then rejects
    /// the others.
    pub fn listen(settings: &Settings) -> Result<Self, Error> {
        settings.validate(MAX_REP_PRIVATE_DATA)?;
        Ok(Self::idle(settings.clone()))
    }

    pub(crate) fn accept(
        now: Timestamp,
        request: &Request<'_>,
        settings: &Settings,
        out: &mut Batch,
    ) -> Self {
        let connection = Some(request.connection(settings));
        let mut handshake = Self { connection, ..Self::idle(settings.clone()) };
        handshake.send_until_answered(now, message::rep(request, settings), State::Replied, out);
        handshake
    }

    fn idle(settings: Settings) -> Self {
        Self {
            settings,
            state: State::Listening,
            req_path: None,
            connection: None,
            unanswered: None,
        }
    }

    /// How far it has come.
    pub fn state(&self) -> State {
        self.state
    }

    /// What was agreed, from the REP on.
    pub fn connection(&self) -> Option<&Connection> {
        self.connection.as_ref()
    }

    /// When [`Self::advance`] has something to do.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.unanswered.as_ref().map(|unanswered| unanswered.due)
    }

    /// Repeats a message that is overdue for its answer, or gives up.
    pub fn advance(&mut self, now: Timestamp, out: &mut Batch) {
        let Some(unanswered) = self.unanswered.as_mut().filter(|it| it.due <= now) else { return };
        let Some(left) = unanswered.repeats_left.checked_sub(1) else {
            return self.enter(State::TimedOut);
        };
        (unanswered.repeats_left, unanswered.due) = (left, now.after(self.settings.timeout));
        message::resend(now, &unanswered.frame, out);
    }

    /// Ends the connection with a DREQ, or withdraws a REQ that has no answer yet.
    pub fn disconnect(&mut self, now: Timestamp, out: &mut Batch) {
        match (self.state, &self.connection, &self.req_path) {
            (State::Replied | State::Established, Some(connection), _) => {
                self.send_until_answered(now, message::dreq(connection), State::Disconnecting, out);
            }
            (State::Requested, _, Some(path)) => {
                message::send(now, message::withdrawal(path, self.settings.comm_id), out);
                self.enter(State::Disconnected);
            }
            (State::Listening, ..) => self.enter(State::Disconnected),
            _ => {}
        }
    }

    /// Takes in a frame, and tells whether it was a CM message for this handshake. A request on
    /// the connection's QP is not one, but stands in for a lost RTU.
    pub fn receive(&mut self, now: Timestamp, packet: &Packet<'_>, out: &mut Batch) -> bool {
        if let Ok(message) = Message::read(packet) {
            return self.owns(&message, packet) && self.take(now, &message, out);
        }
        if self.state == State::Replied
            && self.connection.as_ref().is_some_and(|it| it.path.is_reverse_of(packet))
            && crate::arrival::intact(packet).is_ok_and(|bth| bth.dest_qp() == self.settings.qpn)
        {
            self.establish();
        }
        false
    }

    /// Notes that the peer has the REP.
    pub(crate) fn establish(&mut self) {
        if self.state == State::Replied {
            self.enter(State::Established);
        }
    }

    /// Whether the message names this connection and comes from its peer.
    pub(crate) fn owns(&self, message: &Message<'_>, packet: &Packet<'_>) -> bool {
        let (sender_id, own_id) = message.comm_ids();
        let Some(connection) = &self.connection else {
            return match self.req_path {
                Some(path) => own_id == self.settings.comm_id && path.is_reverse_of(packet),
                None => matches!(message.body, Body::Req(_)),
            };
        };
        let names_own_id = match message.body {
            Body::Req(req) => {
                self.req_path.is_none() && req.local_ca_guid() == connection.remote_guid
            }
            // A peer that gives up before the REP reaches it cannot know the ID.
            Body::Rej(_) => own_id == 0 || own_id == connection.local_comm_id,
            _ => own_id == connection.local_comm_id,
        };
        names_own_id
            && sender_id == connection.remote_comm_id
            && connection.path.is_reverse_of(packet)
    }

    /// Acts on a message that it [owns](Self::owns); false if that fits no state.
    pub(crate) fn take(&mut self, now: Timestamp, message: &Message<'_>, out: &mut Batch) -> bool {
        use State::{Disconnecting, Established, Listening, Replied, Requested};
        match (message.body, self.state) {
            (Body::Req(req), Listening) => self.first_req(now, message, req, out),
            (Body::Req(_), Replied) => {
                self.unanswered.iter().for_each(|rep| message::resend(now, &rep.frame, out));
            }
            (Body::Req(_), Established | Disconnecting) => {}
            (Body::Req(_), _) => {
                message::send(now, message.rej(RejectReason::STALE_CONNECTION), out)
            }
            (Body::Rep(rep), Requested | Established) if self.req_path.is_some() => {
                self.confirm(now, rep, out);
            }
            (Body::Mra(mra), _) => self.wait_longer(now, mra),
            (Body::Rtu(_), _) => self.establish(),
            (Body::Rej(rej), state) if !state.has_ended() => {
                self.enter(State::Rejected(rej.reason()))
            }
            (Body::Dreq(dreq), state) if dreq.remote_qpn() == self.settings.qpn => {
                message::send(now, message.drep(), out);
                self.enter(if state.has_ended() { state } else { State::Disconnected });
            }
            (Body::Drep(_), Disconnecting) => self.enter(State::Disconnected),
            (Body::Drep(_) | Body::Rep(_) | Body::Rej(_), _) => {}
            (Body::Dreq(_) | Body::SidrReq(_), _) => return false,
        }
        true
    }

    fn first_req(&mut self, now: Timestamp, message: &Message<'_>, req: &CmReq, out: &mut Batch) {
        match Request::read(*message, req, Some(self.settings.port)) {
            Ok(request) if request.transport == self.settings.transport => {
                *self = Self::accept(now, &request, &self.settings, out);
            }
            other => {
                let reason = other.err().unwrap_or(RejectReason::INVALID_TRANSPORT_TYPE);
                message::send(now, message.rej(reason), out);
            }
        }
    }

    /// Answers the REP, or its repeat, with an RTU.
    fn confirm(&mut self, now: Timestamp, rep: &CmRep, out: &mut Batch) {
        let Some(path) = self.req_path else { return };
        let connection = self.connection.get_or_insert_with(|| Connection {
            path,
            transport: self.settings.transport,
            local_qpn: self.settings.qpn,
            remote_qpn: rep.local_qpn(),
            send_psn: rep.starting_psn(),
            expected_psn: self.settings.psn,
            mtu: self.settings.mtu,
            local_comm_id: self.settings.comm_id,
            remote_comm_id: rep.local_comm_id(),
            remote_guid: rep.local_ca_guid(),
            outstanding_reads: rep.responder_resources(),
            rnr_retries: rep.rnr_retry_count(),
            private_data: rep.private_data().to_vec(),
        });
        message::send(now, message::rtu(connection), out);
        self.enter(State::Established);
    }

    fn wait_longer(&mut self, now: Timestamp, mra: &CmMra) {
        let fits = matches!(
            (mra.message_mraed(), self.state),
            (CmAnswered::REQ, State::Requested) | (CmAnswered::REP, State::Replied)
        );
        if let Some(unanswered) = self.unanswered.as_mut().filter(|_| fits) {
            unanswered.due =
                now.after(timeout_of(mra.service_timeout())).after(self.settings.timeout);
        }
    }

    fn send_until_answered(
        &mut self,
        now: Timestamp,
        request: Frame<'_>,
        state: State,
        out: &mut Batch,
    ) {
        let mut frame = Batch::new();
        message::send(now, request, &mut frame);
        message::resend(now, &frame, out);
        let (due, repeats_left) = (now.after(self.settings.timeout), self.settings.retries);
        (self.state, self.unanswered) = (state, Some(Unanswered { frame, due, repeats_left }));
    }

    fn enter(&mut self, state: State) {
        (self.state, self.unanswered) = (state, None);
    }
}
