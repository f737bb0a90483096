//! The settings that the conformance suite puts in a REQ, as `ibraw-target listen` reads them.

use ibraw_packets::headers::Transport;

use crate::limits::MAX_ALL_REGIONS_BYTES;
use crate::units::{MAX_TIMER_CODE, ack_timeout_of};
use crate::{Access, QpSettings, Region};

const DEFAULT_SIZE: usize = 65536;
const DEFAULT_RECEIVES: u32 = 16;
const DEFAULT_RECEIVE_SIZE: u32 = 8192;

/// What a REQ asks for.
#[derive(Debug)]
pub(crate) struct TargetOptions {
    /// The connection's own QP.
    pub(crate) first: QpSettings,
    /// The QP that `type=` adds. It shares the region and the receive settings.
    pub(crate) second: Option<QpSettings>,
    pub(crate) size: usize,
    counting_fill: bool,
    access: Access,
}

impl TargetOptions {
    /// Reads `NAME=VALUE` words on top of the connection's `settings`; `None` for a bad one.
    pub(crate) fn parse(private_data: &[u8], settings: QpSettings) -> Option<Self> {
        let text = str::from_utf8(private_data.split(|byte| *byte == 0).next()?).ok()?;
        let access = Access::READ | Access::WRITE | Access::ATOMIC;
        let receive_size = DEFAULT_RECEIVE_SIZE;
        let first = QpSettings { receive_size, echo_write_immediates: true, ..settings };
        let mut options =
            Self { first, second: None, size: DEFAULT_SIZE, counting_fill: false, access };
        let mut extra = QpSettings { qpn: settings.qpn + 1, access, ..first };
        let (mut transport, mut receives, mut repost) = (None, DEFAULT_RECEIVES, true);
        // The first value of a name counts, so it is applied last.
        for word in text.rsplit([' ', ',']).filter(|word| !word.is_empty()) {
            match word.split_once('=')? {
                ("type", "rc") => transport = Some(Transport::Rc),
                ("type", "uc") => transport = Some(Transport::Uc),
                ("type", "ud") => transport = Some(Transport::Ud),
                ("size", value) => {
                    options.size = number(value).filter(|size| *size <= MAX_ALL_REGIONS_BYTES)?
                }
                ("fill", value @ ("zero" | "count")) => options.counting_fill = value == "count",
                ("access", value) => options.access = value.parse().ok()?,
                ("recv", value) => receives = number(value)?,
                ("repost", value) => repost = flag(value)?,
                (name, value) => set_on_qp(&mut extra, name, value)?,
            }
        }
        extra.receives = (receives == 0 || !repost).then_some(receives);
        let QpSettings { receives, receive_size, echo, qkey, .. } = extra;
        options.first = QpSettings { receives, receive_size, echo, qkey, ..first };
        options.second = transport.map(|transport| QpSettings { transport, ..extra });
        extra.validate().ok().map(|()| options)
    }

    pub(crate) fn region(&self, rkey: u32) -> Region {
        let bytes = match self.counting_fill {
            true => (0..=u8::MAX).cycle().take(self.size).collect(),
            false => vec![0; self.size],
        };
        Region { rkey, access: self.access, ..Region::new(bytes) }
    }
}

fn set_on_qp(qp: &mut QpSettings, name: &str, value: &str) -> Option<()> {
    match name {
        "qp-access" => qp.access = value.parse().ok()?,
        "recv-size" => qp.receive_size = number(value)?,
        "echo" => qp.echo = flag(value)?,
        "qkey" => qp.qkey = number(value)?,
        "psn" => qp.expected_psn = number(value)?,
        "send-psn" => qp.send_psn = number(value)?,
        "mtu" => qp.mtu = number(value)?,
        "rnr-timer" => qp.rnr_timer = number(value)?,
        "retry" => (qp.retries, qp.rnr_retries) = (number(value)?, number(value)?),
        "timeout" => {
            let code = number(value).filter(|code| *code <= MAX_TIMER_CODE)?;
            qp.ack_timeout = ack_timeout_of(code);
        }
        _ => return None,
    }
    Some(())
}

fn number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let number =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
    number.ok()?.try_into().ok()
}

fn flag(text: &str) -> Option<bool> {
    number::<u8>(text).filter(|value| *value <= 1).map(|value| value == 1)
}
