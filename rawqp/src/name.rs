//! Port names, as `-i` takes them.

use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind};

/// A route and the device that it leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PortName {
    /// `eth0`: a packet socket.
    Interface(String),
    /// `xdp:eth0`: an AF_XDP socket.
    Xdp(String),
    /// `raw:mlx5_0/1`: a raw-Ethernet QP.
    Raw {
        /// The HCA.
        device: String,
        /// Its port, from 1.
        port: u8,
    },
    /// `ud:mlx5_0/1`: a UD QP.
    Ud {
        /// The HCA.
        device: String,
        /// Its port, from 1.
        port: u8,
    },
    /// `mad:mlx4_0/1`: QP0 and QP1.
    Mad {
        /// The HCA.
        device: String,
        /// Its port: from 1, or 0 on a switch.
        port: u8,
    },
    /// `ipath:0/1`: QLogic's diagnostic packet device.
    Ipath {
        /// The card, from 0.
        unit: u16,
        /// Its port, from 1.
        port: u8,
    },
    /// `sniff:mlx5_0/1`: a copy of all native InfiniBand frames of a ConnectX's port.
    Sniff {
        /// The HCA.
        device: String,
        /// Its port, from 1.
        port: u8,
    },
    /// `rc:mlx5_0/1`: an ordinary RC QP.
    Rc {
        /// The HCA.
        device: String,
        /// Its port, from 1.
        port: u8,
    },
    /// `uc:mlx5_0/1`: an ordinary UC QP.
    Uc {
        /// The HCA.
        device: String,
        /// Its port, from 1.
        port: u8,
    },
}

impl PortName {
    /// The HCA and its port, for a route that names them.
    pub fn hca(&self) -> Option<(&str, u8)> {
        match self {
            Self::Raw { device, port }
            | Self::Ud { device, port }
            | Self::Mad { device, port }
            | Self::Sniff { device, port }
            | Self::Rc { device, port }
            | Self::Uc { device, port } => Some((device, *port)),
            Self::Interface(_) | Self::Xdp(_) | Self::Ipath { .. } => None,
        }
    }
}

impl FromStr for PortName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = |cause: &str| {
            Error::new(ErrorKind::BadName, format!("`{}` {cause}", text.escape_debug())).with_fix(
                "ports look like eth0, xdp:eth0, raw:mlx5_0/1, sniff:mlx5_0/1, rc:mlx5_0/1, \
                 uc:mlx5_0/1, ud:mlx5_0/1, mad:mlx4_0/1 or ipath:0/1, and `ibraw devices` lists this machine's",
            )
        };
        let (route, target) = text.split_once(':').unwrap_or(("", text));
        if target.is_empty() {
            return Err(bad("names no device"));
        }
        let (device, port) = target.split_once('/').unwrap_or((target, "1"));
        let device = device.to_owned();
        let port = || port.parse().map_err(|_| bad("has no port number from 0 to 255"));
        Ok(match route.to_ascii_lowercase().as_str() {
            "" if text.contains(['/', ':']) => return Err(bad("needs a route before the device")),
            "" => Self::Interface(device),
            "xdp" => Self::Xdp(target.to_owned()),
            "raw" => Self::Raw { device, port: port()? },
            "ud" => Self::Ud { device, port: port()? },
            "rc" => Self::Rc { device, port: port()? },
            "uc" => Self::Uc { device, port: port()? },
            "sniff" => Self::Sniff { device, port: port()? },
            "mad" => Self::Mad { device, port: port()? },
            "ipath" => Self::Ipath {
                unit: device.parse().map_err(|_| bad("has no unit number"))?,
                port: port()?,
            },
            _ => return Err(bad("starts with an unknown route")),
        })
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interface(interface) => out.write_str(interface),
            Self::Xdp(interface) => write!(out, "xdp:{interface}"),
            Self::Raw { device, port } => write!(out, "raw:{device}/{port}"),
            Self::Ud { device, port } => write!(out, "ud:{device}/{port}"),
            Self::Rc { device, port } => write!(out, "rc:{device}/{port}"),
            Self::Uc { device, port } => write!(out, "uc:{device}/{port}"),
            Self::Sniff { device, port } => write!(out, "sniff:{device}/{port}"),
            Self::Mad { device, port } => write!(out, "mad:{device}/{port}"),
            Self::Ipath { unit, port } => write!(out, "ipath:{unit}/{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_route_is_refused() {
        for text in [":eth0", "::1"] {
            let error = text.parse::<PortName>().unwrap_err();
            assert!(error.to_string().contains("needs a route"), "{error}");
        }
    }
}
