//! The flags of single routes, and what the commands say about ports.

pub(crate) mod mad;
pub(crate) mod ud;

use ibraw_rawqp::PortName;

/// Warns that a packet socket is blind to the RDMA traffic of the card behind its interface.
pub(crate) fn explain_bypass(name: &PortName) {
    #[cfg(target_os = "linux")]
    if let PortName::Interface(interface) = name
        && let Some(hca) = ibraw_rawqp::devices::hca_of(interface)
        && hca.link_layer == ibraw_rawqp::devices::LinkLayer::Ethernet
        && !hca.is_software()
    {
        crate::report::warning(format_args!(
            "{interface} belongs to the HCA {0}, whose RDMA traffic bypasses the kernel and so \
             this capture; to see it, use `-i raw:{0}/{1}`",
            hca.device, hca.number
        ));
    }
    #[cfg(not(target_os = "linux"))]
    let _ = name;
}
