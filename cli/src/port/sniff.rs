//! Flags of the `sniff:` route.

use ibraw_rawqp::Options;

#[derive(clap::Args)]
pub(crate) struct SniffFlags {
    /// From ConnectX-4 on: write to the card's configuration space and send its firmware the
    /// sniffer command, which has never run on a card from ibraw
    #[arg(long, help_heading = "On a sniff: port")]
    allow_firmware_command: bool,
}

impl SniffFlags {
    pub(crate) fn apply(&self, options: &mut Options) {
        options.sniff.allow_firmware_command = self.allow_firmware_command;
    }
}
