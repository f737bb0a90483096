//! Settings of `sniff:`, which captures native InfiniBand on a ConnectX.
//!
//! From Connect-IB and ConnectX-4 on, opening the port forks a small process, `sniff-guardian`,
//! which detaches the card's sniffer however this process ends.

/// The environment variable that names mstflint's `cmtcr.so`, if it is in no usual place.
pub const LIBRARY_VARIABLE: &str = "IBRAW_MSTFLINT";

/// Settings of the `sniff:` route.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SniffOptions {
    /// Lets the port write to the card's configuration space and send it a vendor's firmware
    /// command, which is the only known way to capture from Connect-IB and ConnectX-4 on.
    pub allow_firmware_command: bool,
}
