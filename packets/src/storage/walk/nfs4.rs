//! NFS v4's COMPOUND. Operations have no lengths, so reaching one means stepping over all before it.

use Item::*;

use super::{Step, Walk};
use crate::storage::*;

/// A piece of XDR.
enum Item {
    Words(usize),
    Opaque,
    /// A counted array of words.
    Bitmap,
    Handle,
    Name,
    /// A word, and what follows it for each value. Nothing follows any other.
    Union(&'static [(u32, &'static [Item])]),
}

const STATEID: Item = Words(4);
const CHANGE_INFO: Item = Words(5);
const ATTRIBUTES: &[Item] = &[Bitmap, Opaque];
const CREATE_HOW: Item =
    Union(&[(0, ATTRIBUTES), (1, ATTRIBUTES), (2, &[Words(2)]), (3, &[Words(2), Bitmap, Opaque])]);
const CLAIM: Item =
    Union(&[(0, &[Name]), (1, &[Words(1)]), (2, &[STATEID, Name]), (3, &[Name]), (5, &[STATEID])]);
const DELEGATION: Item = Union(&[
    (1, &[STATEID, Words(4), Opaque]),
    (2, &[STATEID, Words(7), Opaque]),
    (3, &[Union(&[(1, &[Words(1)]), (2, &[Words(1)])])]),
]);
const LOCKER: Item = Union(&[(1, &[Words(8), Opaque]), (0, &[Words(5)])]);
const NEW_TYPE: Item = Union(&[(3, &[Words(2)]), (4, &[Words(2)]), (5, &[Opaque])]);

/// An operation's arguments, and its result on success where that is simple to step over. The walk
/// ends at any other operation; clients send those last.
fn shapes(opcode: Nfs4Opcode) -> Option<(&'static [Item], Option<&'static [Item]>)> {
    type Op = Nfs4Opcode;
    Some(match opcode {
        Op::ACCESS => (&[Words(1)], Some(&[Words(2)])),
        Op::CLOSE | Op::OPEN_CONFIRM => (&[Words(5)], Some(&[STATEID])),
        Op::COMMIT => (&[Words(3)], Some(&[Words(2)])),
        Op::CREATE => (&[NEW_TYPE, Name, Bitmap, Opaque], Some(&[CHANGE_INFO, Bitmap])),
        Op::DELEGRETURN | Op::FREE_STATEID | Op::DESTROY_SESSION => (&[STATEID], Some(&[])),
        Op::GETATTR => (&[Bitmap], Some(ATTRIBUTES)),
        Op::GETFH => (&[], Some(&[Opaque])),
        Op::LINK | Op::REMOVE | Op::REMOVEXATTR => (&[Name], Some(&[CHANGE_INFO])),
        Op::LOCK => (&[Words(6), LOCKER], Some(&[STATEID])),
        Op::LOCKT => (&[Words(7), Opaque], Some(&[])),
        Op::LOCKU => (&[Words(10)], Some(&[STATEID])),
        Op::LOOKUP => (&[Name], Some(&[])),
        Op::LOOKUPP | Op::PUTPUBFH | Op::PUTROOTFH | Op::RESTOREFH | Op::SAVEFH => (&[], Some(&[])),
        Op::VERIFY | Op::NVERIFY => (ATTRIBUTES, Some(&[])),
        Op::OPEN => (
            &[Words(5), Opaque, Union(&[(1, &[CREATE_HOW])]), CLAIM],
            Some(&[STATEID, CHANGE_INFO, Words(1), Bitmap, DELEGATION]),
        ),
        Op::OPENATTR | Op::RECLAIM_COMPLETE => (&[Words(1)], Some(&[])),
        Op::OPEN_DOWNGRADE => (&[Words(7)], Some(&[STATEID])),
        Op::PUTFH => (&[Handle], Some(&[])),
        Op::READDIR => (&[Words(6), Bitmap], None),
        Op::READLINK => (&[], None),
        Op::RENAME => (&[Name, Opaque], Some(&[CHANGE_INFO, CHANGE_INFO])),
        Op::RENEW | Op::DELEGPURGE | Op::DESTROY_CLIENTID => (&[Words(2)], Some(&[])),
        Op::SECINFO | Op::GETXATTR => (&[Name], None),
        Op::SECINFO_NO_NAME => (&[Words(1)], None),
        Op::SETATTR => (&[STATEID, Bitmap, Opaque], Some(&[Bitmap])),
        Op::SETCLIENTID_CONFIRM => (&[Words(4)], Some(&[])),
        Op::SEQUENCE => (&[Words(8)], Some(&[Words(9)])),
        Op::LAYOUTGET => (&[Words(14)], None),
        Op::ALLOCATE | Op::DEALLOCATE => (&[Words(8)], Some(&[])),
        Op::SEEK => (&[Words(7)], Some(&[Words(3)])),
        Op::CLONE => (&[Words(14)], Some(&[])),
        _ => return None,
    })
}

impl Walk<'_, '_> {
    fn items(&mut self, items: &[Item]) -> Step {
        items.iter().try_for_each(|item| match item {
            Words(count) => self.skip(count * Xdr::SIZE),
            Opaque => self.word().and_then(|len| self.padded(len)),
            Bitmap => self.word().and_then(|words| self.padded(words.saturating_mul(4))),
            Handle => self.file_handle(),
            Name => self.file_name(),
            Union(arms) => {
                let choice = self.word()?;
                let arm = arms.iter().find(|(value, _)| *value == choice);
                arm.map_or(Ok(()), |(_, items)| self.items(items))
            }
        })
    }

    fn tag(&mut self) -> Step {
        let len = self.take::<Nfs4Tag>()?.len();
        self.padded(len)
    }

    pub(super) fn nfs4_call(&mut self, data_in_chunk: bool) -> Step {
        self.tag()?;
        for _ in 0..self.take::<Nfs4Compound>()?.operations() {
            match self.take::<Nfs4Op>()?.opcode() {
                Nfs4Opcode::READ | Nfs4Opcode::READ_PLUS => self.pass(Nfs4Read::LAYOUT)?,
                Nfs4Opcode::WRITE => {
                    let len = self.take::<Nfs4Write>()?.len();
                    self.padded(if data_in_chunk { 0 } else { len })?;
                }
                opcode => match shapes(opcode) {
                    Some((arguments, _)) => self.items(arguments)?,
                    None => break,
                },
            }
        }
        Ok(())
    }

    pub(super) fn nfs4_reply(&mut self, data_in_chunk: bool) -> Step {
        self.tag()?;
        for _ in 0..self.take::<Nfs4Results>()?.count() {
            let result = self.take::<Nfs4Result>()?;
            match result.opcode() {
                _ if result.status() != NfsStatus::OK => break,
                Nfs4Opcode::READ => {
                    let len = self.take::<NfsReadResult>()?.len();
                    self.padded(if data_in_chunk { 0 } else { len })?;
                }
                Nfs4Opcode::WRITE => {
                    self.pass(NfsWriteResult::LAYOUT)?;
                    self.items(&[Words(2)])?;
                }
                opcode => match shapes(opcode) {
                    Some((_, Some(result))) => self.items(result)?,
                    _ => break,
                },
            }
        }
        Ok(())
    }
}
