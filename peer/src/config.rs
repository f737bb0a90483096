//! What a peer serves.

use std::net::IpAddr;
use std::time::Duration;

use ibraw_packets::Mac;
use ibraw_packets::headers::PSN_MASK;

use crate::units::{MAX_MTU, mtu_code};
use crate::{Error, QpSettings, Region};

pub(crate) const DEFAULT_CNP_INTERVAL: Duration = Duration::from_micros(50);

/// What a [`Peer`](crate::Peer) serves. Set `cm_port`, `qp`, or both.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The addresses that it answers to; if empty, any.
    pub addresses: Vec<IpAddr>,
    /// The MAC that it answers to; if unset, any that is not a group's.
    pub mac: Option<Mac>,
    /// The memory that all QPs share.
    pub region: Region,
    /// A QP that was set up out of band.
    pub qp: Option<QpSettings>,
    /// The RDMA CM port on which it accepts connections and tells of a UD QP.
    pub cm_port: Option<u16>,
    /// The settings of the QPs that CM makes. The REQ gives their transport, peer, send PSN, MTU,
    /// timeout and retries; their numbers are counted up.
    pub cm_qp: QpSettings,
    /// The starting PSN in each REP; if unset, one that follows from `seed`.
    pub cm_psn: Option<u32>,
    /// The largest MTU that a REQ may ask for.
    pub max_mtu: u16,
    /// Stand in for `ibraw-target listen`: each connection gets a fresh region, and the settings
    /// in its REQ's private data are obeyed.
    pub as_target: bool,
    /// Be the server of rdma-core's `rping` on each RC connection.
    pub rping: bool,
    /// The shortest time between two CNPs of one QP; `None` for no CNPs.
    pub cnp_interval: Option<Duration>,
    /// Decides the starting PSNs and the communication IDs.
    pub seed: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            addresses: Vec::new(),
            mac: None,
            region: Region::default(),
            qp: None,
            cm_port: None,
            cm_qp: QpSettings::default(),
            cm_psn: None,
            max_mtu: MAX_MTU,
            as_target: false,
            rping: false,
            cnp_interval: Some(DEFAULT_CNP_INTERVAL),
            seed: 0,
        }
    }
}

impl Config {
    /// Makes the checks of [`Peer::new`](crate::Peer::new), for a caller that has a port to open first.
    pub fn validate(&self) -> Result<(), Error> {
        self.qp.iter().chain([&self.cm_qp]).try_for_each(QpSettings::validate)?;
        Error::at_most("the starting PSN", self.cm_psn.unwrap_or(0), PSN_MASK)?;
        mtu_code(self.max_mtu)?;
        if self.rping && (self.cm_port.is_none() || self.as_target || self.cm_qp.echo) {
            return Err(Error::new(
                "an rping server needs a CM port, and is no target and no echo",
            ));
        }
        self.region.validate()
    }
}
