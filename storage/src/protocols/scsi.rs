//! SCSI commands and their outcomes, for SRP and iSER.

use ibraw_check::messages::Message;
use ibraw_packets::storage::*;

use super::{Headers, name_or};
use crate::queue::Command;
use crate::{Io, Place};

/// The command whose CDB is the header after the first `skipped` ones.
pub(super) fn command(
    message: &Message,
    headers: &Headers<'_>,
    skipped: usize,
    lun: u64,
) -> Command {
    type Op = ScsiOpcode;
    let cdb = headers.0.get(skipped).and_then(|layer| ScsiCdb::view(layer.bytes));
    let op = match cdb.map_or(Op::TEST_UNIT_READY, ScsiCdb::opcode) {
        Op::READ6 | Op::READ10 | Op::READ12 | Op::READ16 => "read".into(),
        Op::WRITE6 | Op::WRITE10 | Op::WRITE12 | Op::WRITE16 => "write".into(),
        Op::SERVICE_ACTION_IN if cdb.is_some_and(is_read_capacity) => "read-capacity16".into(),
        opcode => name_or(opcode.name(), "opcode", opcode.0),
    };
    let short = |own: &ScsiRw6| (own.lba().into(), u64::from(own.blocks().wrapping_sub(1)) + 1);
    let range: Option<(u64, u64)> = (headers.get().map(short))
        .or_else(|| headers.get().map(|own: &ScsiRw10| (own.lba().into(), own.blocks().into())))
        .or_else(|| headers.get().map(|own: &ScsiRw12| (own.lba().into(), own.blocks().into())))
        .or_else(|| headers.get().map(|own: &ScsiRw16| (own.lba(), own.blocks().into())));
    let mut io = Io::new(message, op);
    (io.place, io.blocks) = range.map(|(lba, blocks)| (Place::Lba(lba), blocks)).unzip();
    let page = headers.get::<ScsiInquiry>().filter(|inquiry| inquiry.evpd());
    // A LUN of one level is the low 14 bits of the first two bytes.
    let words = [
        (lun != 0).then(|| format!("lun={}", lun >> 48 & 0x3fff)),
        page.map(|own| format!("page={:#x}", own.page())),
    ];
    io.detail = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let mut command = Command::new(io);
    command.may_be_short = range.is_none();
    command
}

fn is_read_capacity(cdb: &ScsiCdb) -> bool {
    const SERVICE_ACTION: u8 = 0x10;
    cdb.parameters()[0] & 0x1f == SERVICE_ACTION
}

/// Sets the outcome. `unmoved` is the residual: how many bytes of the buffer were not needed.
pub(super) fn complete(io: &mut Io, headers: &Headers<'_>, status: ScsiStatus, unmoved: u32) {
    let fixed = headers.get().map(|own: &ScsiSense| (own.key(), own.asc(), own.ascq()));
    let sense =
        fixed.or(headers.get().map(|own: &ScsiDescriptorSense| (own.key(), own.asc(), own.ascq())));
    let recovered = sense.is_some_and(|(key, ..)| key == SenseKey::RECOVERED_ERROR);
    let ok = recovered || matches!(status, ScsiStatus::GOOD | ScsiStatus::CONDITION_MET);
    io.set_status(ok, status.name(), status.0.into());
    if let Some((key, asc, ascq)) = sense {
        let cause = asc.name().map(|name| format!(", {name}")).unwrap_or_default();
        let numbers = format_args!("key {}, ASC {:#04x}, ASCQ {ascq:#04x}", key.0, asc.0);
        io.status = format!("{status}: {key}{cause} ({numbers})").into();
    }
    if ok {
        io.bytes = io.bytes.saturating_sub(unmoved.into());
    }
}
