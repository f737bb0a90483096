//! Flags of the routes whose requests wait for an answer.

use std::time::Duration;

use ibraw_packets::Diagnostic;
use ibraw_rawqp::Options;

use crate::flags;

const HEADING: &str = "On a mad: or rc: port";

#[derive(clap::Args)]
pub(crate) struct RequestFlags {
    /// How long each try of a request waits for its reply [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = timeout, help_heading = HEADING)]
    timeout: Option<Duration>,

    /// How often to send an unanswered request again [default: 2; on rc: and in a script 0]
    #[arg(long, value_name = "N", value_parser = flags::number::<u16>, help_heading = HEADING)]
    retries: Option<u16>,

    /// The size of a READ's responses: the other QP's path MTU [default: the port's MTU]
    #[arg(long, value_name = "BYTES", value_parser = flags::number::<u16>, help_heading = "On an rc: port")]
    path_mtu: Option<u16>,
}

impl RequestFlags {
    /// Changes the settings that were given.
    pub(crate) fn apply(&self, options: &mut Options) {
        if let Some(timeout) = self.timeout {
            (options.mad.timeout, options.connected.timeout) = (timeout, timeout);
        }
        if let Some(retries) = self.retries {
            options.mad.retries = retries.into();
            options.connected.retries = retries.try_into().unwrap_or(u8::MAX);
        }
        options.connected.mtu = self.path_mtu;
    }
}

fn timeout(text: &str) -> Result<Duration, Diagnostic> {
    match flags::duration(text)? {
        Duration::ZERO => Err(Diagnostic::new(0..text.len(), "with no time, every reply is lost")),
        time => Ok(time),
    }
}
