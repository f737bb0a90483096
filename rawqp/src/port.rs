//! The interface that every route implements.

use std::time::Duration;

use ibraw_packets::{Batch, Link, Record, Route, RouteQuery};

use crate::connected::Completion;
use crate::{Error, ErrorKind, PollHandle};

/// Takes and gives batches of frames.
pub trait Port: Send {
    /// What the port is and what it can put on the wire.
    fn info(&self) -> &PortInfo;

    /// The refusal that [`Port::send`] would give one of these frames for its size, link type or
    /// headers. Nothing is sent, and a port may refuse more when it does send.
    fn admit(&self, _frames: &Batch) -> Result<(), Error> {
        Ok(())
    }

    /// Posts the frames in order, waiting while the queue is full.
    fn send(&mut self, frames: &Batch) -> Result<(), Error>;

    /// Waits until every posted frame has left.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// What became of the requests of the last [`Port::send`], on a port that learns it: `rc:` and
    /// `uc:`.
    fn completions(&self) -> &[Completion] {
        &[]
    }

    /// Waits up to `wait` for frames, hands over those that are ready, and returns their number.
    /// A signal may end the wait early with none.
    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error>;

    /// What becomes readable when [`Port::receive`] may have frames, so that one loop can wait on
    /// several ports: see [`wait_for_any`](crate::wait_for_any). `None` if the port has to be asked.
    fn poll_handle(&self) -> Option<PollHandle<'_>> {
        None
    }

    /// Stops receiving and hands over what is still queued, so that [`Port::dropped`] is final.
    fn drain(&mut self, _deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        Ok(0)
    }

    /// Frames lost since the port was opened, or `None` if the route cannot know.
    fn dropped(&mut self) -> Result<Option<u64>, Error> {
        Ok(None)
    }

    /// The port's own addresses and the next hop, for a frame that leaves them unset.
    fn route(&mut self, _query: &RouteQuery) -> Result<Route, Error> {
        Ok(Route::default())
    }
}

impl<P: Port + ?Sized> Port for Box<P> {
    fn info(&self) -> &PortInfo {
        (**self).info()
    }

    fn admit(&self, frames: &Batch) -> Result<(), Error> {
        (**self).admit(frames)
    }

    fn send(&mut self, frames: &Batch) -> Result<(), Error> {
        (**self).send(frames)
    }

    fn flush(&mut self) -> Result<(), Error> {
        (**self).flush()
    }

    fn completions(&self) -> &[Completion] {
        (**self).completions()
    }

    fn receive(
        &mut self,
        wait: Duration,
        deliver: &mut dyn FnMut(Record<'_>),
    ) -> Result<usize, Error> {
        (**self).receive(wait, deliver)
    }

    fn poll_handle(&self) -> Option<PollHandle<'_>> {
        (**self).poll_handle()
    }

    fn drain(&mut self, deliver: &mut dyn FnMut(Record<'_>)) -> Result<usize, Error> {
        (**self).drain(deliver)
    }

    fn dropped(&mut self) -> Result<Option<u64>, Error> {
        (**self).dropped()
    }

    fn route(&mut self, query: &RouteQuery) -> Result<Route, Error> {
        (**self).route(query)
    }
}

/// Facts about an open port.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PortInfo {
    /// The name that opens it.
    pub name: String,
    /// The link type of the frames that it takes and gives.
    pub link: Link,
    /// Which fields reach the wire as they are set.
    pub controls: Controls,
    /// The port's own QP number, where senders need it.
    pub qp: Option<u32>,
    /// What the user should be told. The list may grow while the port is in use.
    pub notes: Vec<String>,
}

impl PortInfo {
    /// A port that sends whole frames.
    pub fn new(name: impl Into<String>, link: Link) -> Self {
        Self {
            name: name.into(),
            link,
            controls: Controls::WholeFrame,
            qp: None,
            notes: Vec::new(),
        }
    }

    /// Refuses the first of `fields` (`bth.psn`, `icrc`, ...) that the port cannot honour.
    pub fn admit(&self, fields: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Error> {
        let Controls::Partial(refusal) = self.controls else {
            return Ok(());
        };
        fields.into_iter().try_for_each(|field| {
            let field = field.as_ref();
            refusal(field, self.link).map_or(Ok(()), |fix| {
                let cause = format!("{} cannot put {field} on the wire", self.name);
                Err(Error::new(ErrorKind::Refused, cause).with_fix(fix))
            })
        })
    }
}

/// The fields that a route leaves to its user.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Controls {
    /// Every bit.
    WholeFrame,
    /// The driver or the card writes some headers. For such a field or setting, the function says
    /// why, and names the route that would work on that link type.
    Partial(fn(&str, Link) -> Option<String>),
}
