//! All the connections of a conversation, of which one is current.

use std::collections::BTreeMap;

use ibraw_packets::Diagnostic;
use ibraw_packets::language::Word;
use ibraw_peer::cm::Handshake;

use super::{Addressing, Connection};
use crate::limits::MAX_CONNECTIONS;
use crate::statement::parse_connection_name;
use crate::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ConnectionId(u64);

#[derive(Debug, Default)]
pub(crate) struct Entry {
    pub(crate) connection: Connection,
    /// Only if `connect` or `accept` made it.
    pub(crate) handshake: Option<Handshake>,
    pub(crate) name: Option<String>,
}

impl Entry {
    fn is_open_or_named(&self) -> bool {
        self.name.is_some() || self.handshake.as_ref().is_some_and(|it| !it.state().has_ended())
    }
}

#[derive(Debug)]
pub(crate) struct Connections {
    entries: BTreeMap<ConnectionId, Entry>,
    current: ConnectionId,
    /// For each `on` that is running, the connection that it returns to.
    suspended: Vec<ConnectionId>,
    last_id: ConnectionId,
}

impl Default for Connections {
    /// One connection with no name, of which nothing is known.
    fn default() -> Self {
        let first = ConnectionId::default();
        let entries = BTreeMap::from([(first, Entry::default())]);
        Self { entries, current: first, suspended: Vec::new(), last_id: first }
    }
}

impl Connections {
    pub(crate) fn current_id(&self) -> ConnectionId {
        self.current
    }

    pub(crate) fn current(&self) -> &Connection {
        &self.entries[&self.current].connection
    }

    pub(crate) fn current_mut(&mut self) -> &mut Connection {
        &mut self.entry(self.current).connection
    }

    /// An entry lasts until the next [`Self::add`], and longer while it is current or suspended.
    pub(crate) fn entry(&mut self, id: ConnectionId) -> &mut Entry {
        self.entries.entry(id).or_default()
    }

    /// Forgets the connections that nothing can refer to any more, and adds an empty one.
    pub(crate) fn add(&mut self, name: Option<&str>) -> Result<ConnectionId, Error> {
        self.entries.retain(|id, entry| {
            entry.is_open_or_named() || *id == self.current || self.suspended.contains(id)
        });
        let is_replaced =
            |entry: &Entry| entry.handshake.is_none() && entry.name.as_deref() == name;
        let kept = self.entries.values().filter(|it| it.is_open_or_named() && !is_replaced(it));
        if kept.count() >= MAX_CONNECTIONS {
            let message =
                format!("this is past the limit of {MAX_CONNECTIONS} open or named connections");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.last_id.0 += 1;
        self.entries.insert(self.last_id, Entry::default());
        Ok(self.last_id)
    }

    /// Makes a new entry the current one. An earlier connection of the same name loses the name.
    pub(crate) fn adopt(&mut self, id: ConnectionId, name: Option<String>, new: Connection) {
        self.entries.values_mut().filter(|it| it.name == name).for_each(|it| it.name = None);
        let entry = self.entry(id);
        (entry.connection, entry.name) = (new, name);
        self.current = id;
    }

    /// Makes the connection of this name the current one.
    pub(crate) fn select(&mut self, word: Word<'_>) -> Result<(), Diagnostic> {
        let name = Some(parse_connection_name(word)?);
        let (id, _) =
            self.entries.iter().find(|(_, entry)| entry.name == name).ok_or_else(|| {
                word.error(format!("no connection is named {word}")).with_nearest(
                word.text(),
                self.entries.values().filter_map(|entry| entry.name.as_ref()),
                "name one with `connect ... as NAME`, `accept ... as NAME` or `connection NAME`",
            )
            })?;
        self.current = *id;
        Ok(())
    }

    /// Selects a connection until [`Self::leave`].
    pub(crate) fn enter(&mut self, word: Word<'_>) -> Result<(), Diagnostic> {
        let previous = self.current;
        self.select(word)?;
        self.suspended.push(previous);
        Ok(())
    }

    pub(crate) fn leave(&mut self) {
        self.current = self.suspended.pop().unwrap_or(self.current);
    }

    /// The connection that a frame is for, if that is not the current one but is still in use.
    pub(crate) fn other_owner(&self, frame: Addressing) -> Option<(ConnectionId, &Entry)> {
        self.current().mismatches(frame).next()?;
        let mut newest_first = self.entries.iter().rev().map(|(id, entry)| (*id, entry));
        newest_first.find(|(id, entry)| {
            entry.connection.is_named_by(frame)
                && (entry.is_open_or_named() || self.suspended.contains(id))
        })
    }

    pub(crate) fn handshakes(&self) -> impl Iterator<Item = &Handshake> {
        self.entries.values().filter_map(|entry| entry.handshake.as_ref())
    }

    pub(crate) fn handshakes_mut(&mut self) -> impl Iterator<Item = &mut Handshake> {
        self.entries.values_mut().filter_map(|entry| entry.handshake.as_mut())
    }
}
