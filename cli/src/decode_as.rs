//! `--roce-port`, `--dc` and `--rd`, for every command.

use ibraw_packets::decode_as;
use ibraw_packets::headers::RdOrDc;

#[derive(clap::Args)]
pub(crate) struct DecodeAsArgs {
    /// More UDP ports that carry RoCE v2, besides 4791
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = port)]
    #[arg(global = true, display_order = 901)]
    roce_port: Vec<u16>,

    /// Read opcodes 0x40 to 0x55 as DC where lengths do not tell it from RD
    #[arg(long, global = true, display_order = 902)]
    dc: bool,

    /// Read them as RD there
    #[arg(long, global = true, display_order = 903, conflicts_with = "dc")]
    rd: bool,
}

fn port(text: &str) -> Result<u16, ibraw_packets::Diagnostic> {
    ibraw_packets::language::parse_number(ibraw_packets::language::Word::new(text.trim()))
}

impl DecodeAsArgs {
    pub(crate) fn apply(self) -> anyhow::Result<()> {
        decode_as::prefer(self.dc.then_some(RdOrDc::Dc).or(self.rd.then_some(RdOrDc::Rd)));
        self.roce_port.into_iter().try_for_each(|port| {
            decode_as::add_roce_port(port)
                .map_err(|error| anyhow::anyhow!("--roce-port {port}: {error}"))
        })
    }
}
