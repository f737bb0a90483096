//! The settings of a load that follow from its link.

use ibraw_packets::language::Rate;
use ibraw_peer::DcqcnSettings;
use ibraw_peer::load::LoadConfig;

use crate::respond::Station;
use crate::{Error, Result};

/// Which of a load's settings to take from its link.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct LinkFit {
    /// The path MTU is the largest that the interface carries.
    pub largest_mtu: bool,
    /// PFC and PAUSE frames are obeyed.
    pub obeys_pauses: bool,
    /// Each QP gets DCQCN, which starts at the load's rate or else the link's speed.
    pub dcqcn: bool,
    /// The link's speed in bits a second, in place of what the interface tells.
    pub speed: Option<u64>,
}

impl LinkFit {
    /// Completes `config`, and fails if its packets do not fit the interface.
    pub fn apply(&self, station: &Station, config: &mut LoadConfig) -> Result<()> {
        if self.largest_mtu {
            config.qp.mtu = station.largest_mtu().unwrap_or(config.qp.mtu);
        }
        station.check_mtu(config.qp.mtu)?;
        let speed = self.speed.or(station.speed());
        let known = |speed: Option<u64>| {
            speed.ok_or_else(|| Error::UnknownSpeed(station.port.info().name.clone()))
        };
        let highest = match config.rate {
            Some(Rate::Bits(rate)) => Some(speed.unwrap_or(u64::MAX).min(rate as u64)),
            _ => speed,
        };
        config.obey_pauses = self.obeys_pauses.then(|| known(speed)).transpose()?;
        config.dcqcn = self.dcqcn.then(|| known(highest)).transpose()?.map(DcqcnSettings::new);
        Ok(())
    }
}
