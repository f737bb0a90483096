//! Chooses the tunnel around a packet, from the fields that are set.

use super::stack::Chooser;
use super::{BuildError, Frame};
use crate::Wire;
use crate::headers::tunnel::{self, OUTER_IPV4, OUTER_IPV6, OUTER_UDP};
use crate::headers::{
    Erspan2, Erspan3, ErspanPlatform, Geneve, Gre, GreChecksum, GreKey, GreSequence,
    MellanoxMirror, Mpls, MplsControlWord, Srh, SrhSegment, Vxlan,
};
use crate::layout::Layout;

/// What a tunnel carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inner {
    /// An Ethernet frame.
    Ethernet,
    /// An IP packet with no link header.
    Ip,
}

impl Inner {
    /// Its name in the frame language.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ethernet => "ethernet",
            Self::Ip => "ip",
        }
    }
}

/// What a frame says of its tunnel, besides fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TunnelSettings {
    pub(crate) inner: Option<Inner>,
    /// After the outer IP header.
    pub(crate) ip_options: Vec<u8>,
    /// After Geneve's header, or after an SRH's segments.
    pub(crate) options: Vec<u8>,
}

/// What stands between the link header and the inner packet.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Carrier {
    Geneve,
    Vxlan,
    MplsInUdp,
    SegmentRouting,
    Gre,
    Mpls,
    IpInIp,
}

/// A tunnel that was chosen.
#[derive(Clone, Copy)]
pub(super) struct Tunnel {
    carrier: Carrier,
    pub(super) inner: Inner,
}

impl Tunnel {
    pub(super) fn starts_with_ip(self) -> bool {
        self.carrier != Carrier::Mpls
    }
}

pub(super) static SEGMENT_ROUTING: [&Layout; 2] = [Srh::LAYOUT, SrhSegment::LAYOUT];
static MPLS: [&Layout; 2] = [Mpls::LAYOUT, MplsControlWord::LAYOUT];
static GRE: [&Layout; 4] = [Gre::LAYOUT, GreChecksum::LAYOUT, GreKey::LAYOUT, GreSequence::LAYOUT];
static MIRRORS: [&Layout; 4] =
    [Erspan2::LAYOUT, Erspan3::LAYOUT, ErspanPlatform::LAYOUT, MellanoxMirror::LAYOUT];

impl Chooser<'_> {
    /// The tunnel that the fields and settings ask for, if any.
    pub(super) fn choose_tunnel(
        &self,
        frame: &Frame<'_>,
        wire: Option<Wire>,
    ) -> Result<Option<Tunnel>, BuildError> {
        let settings = &frame.tunnel;
        if *settings == TunnelSettings::default()
            && !self.values.iter().any(|value| tunnel::is_outside(value.path.layout()))
        {
            return Ok(None);
        }
        let carrier = self.carrier(settings);
        let is_routed = self.uses_any(&MPLS) || carrier == Carrier::SegmentRouting;
        let needs_ethernet =
            [Vxlan::LAYOUT, Erspan2::LAYOUT, MellanoxMirror::LAYOUT, MplsControlWord::LAYOUT]
                .into_iter()
                .find(|layout| {
                    self.uses(layout) || (*layout == Vxlan::LAYOUT && carrier == Carrier::Vxlan)
                });
        let refuse = |message: String| {
            Err(BuildError::new(message).help("leave `inner` out").about("inner"))
        };
        let inner = match (settings.inner, needs_ethernet) {
            (Some(Inner::Ip), Some(layout)) => {
                return refuse(format!("{} carries only Ethernet", layout.name));
            }
            (Some(Inner::Ip), _) if wire != Some(Wire::Roce2) => {
                return refuse("only wire=roce2 is an IP packet".into());
            }
            (Some(inner), _) => inner,
            (None, None) if is_routed && wire == Some(Wire::Roce2) => Inner::Ip,
            (None, _) => Inner::Ethernet,
        };
        let unit = if carrier == Carrier::Geneve { Geneve::LEN_UNIT } else { Srh::LEN_UNIT };
        if !settings.options.len().is_multiple_of(unit) {
            return Err(BuildError::new(format!(
                "this tunnel's options come in units of {unit} bytes"
            ))
            .help("pad them with zeros")
            .about("tunnel_options"));
        }
        Ok(Some(Tunnel { carrier, inner }))
    }

    fn carrier(&self, settings: &TunnelSettings) -> Carrier {
        let has_mpls = self.uses_any(&MPLS);
        let has_ip = self.uses_any(&[&OUTER_IPV4, &OUTER_IPV6]) || !settings.ip_options.is_empty();
        let asked_for = [
            (Carrier::SegmentRouting, self.uses_any(&SEGMENT_ROUTING)),
            (Carrier::Geneve, self.uses(Geneve::LAYOUT) || !settings.options.is_empty()),
            (Carrier::Vxlan, self.uses(Vxlan::LAYOUT) || (self.uses(&OUTER_UDP) && !has_mpls)),
            (Carrier::MplsInUdp, self.uses(&OUTER_UDP)),
            (Carrier::Gre, self.uses_any(&GRE) || self.uses_any(&MIRRORS) || (has_mpls && has_ip)),
            (Carrier::Mpls, has_mpls),
            (Carrier::IpInIp, settings.inner == Some(Inner::Ip)),
        ];
        let first = asked_for.into_iter().find(|(_, is_asked_for)| *is_asked_for);
        first.map_or(Carrier::Gre, |(carrier, _)| carrier)
    }

    /// Adds the headers from the outer IP header to the inner packet.
    pub(super) fn push_tunnel(&mut self, tunnel: Tunnel, outer_ip: &'static Layout) {
        if tunnel.starts_with_ip() {
            self.push(outer_ip);
        }
        match tunnel.carrier {
            Carrier::Geneve => self.headers.extend([(&OUTER_UDP, 1), (Geneve::LAYOUT, 1)]),
            Carrier::Vxlan => self.headers.extend([(&OUTER_UDP, 1), (Vxlan::LAYOUT, 1)]),
            Carrier::MplsInUdp => self.push(&OUTER_UDP),
            Carrier::SegmentRouting => {
                self.push(Srh::LAYOUT);
                self.push_repeats(SrhSegment::LAYOUT, 1);
            }
            Carrier::Gre => self.push_gre(),
            Carrier::Mpls | Carrier::IpInIp => {}
        }
        let takes_mpls = !matches!(tunnel.carrier, Carrier::Vxlan | Carrier::SegmentRouting)
            && !self.uses_any(&MIRRORS);
        if takes_mpls && self.uses_any(&MPLS) {
            self.push_repeats(Mpls::LAYOUT, 1);
            self.push_if_used(MplsControlWord::LAYOUT);
        }
    }

    fn push_gre(&mut self) {
        self.push(Gre::LAYOUT);
        self.push_if_used(GreChecksum::LAYOUT);
        self.push_if_used(GreKey::LAYOUT);
        if self.uses(Erspan2::LAYOUT) {
            self.push(GreSequence::LAYOUT);
            return self.push(Erspan2::LAYOUT);
        }
        self.push_if_used(GreSequence::LAYOUT);
        if self.uses_any(&[Erspan3::LAYOUT, ErspanPlatform::LAYOUT]) {
            self.push(Erspan3::LAYOUT);
            return self.push_if_used(ErspanPlatform::LAYOUT);
        }
        self.push_if_used(MellanoxMirror::LAYOUT);
    }

    fn uses_any(&self, layouts: &[&Layout]) -> bool {
        layouts.iter().any(|layout| self.uses(layout))
    }
}
