//! Whether two ports can be the sides of a bridge.

use crate::{Error, ErrorKind, PortName};

/// Refuses two ports between which frames would go round for ever, and one that does not both send
/// and receive whole Ethernet frames. Gives a warning if the kernel already forwards between them.
///
/// It sees only this machine: two ports on one outside switch still make a loop.
pub fn admit_as_bridge(sides: [&PortName; 2]) -> Result<Option<String>, Error> {
    let [a, b] = sides;
    let carries_frames =
        |it: &PortName| matches!(it, PortName::Interface(_) | PortName::Raw { .. });
    if let Some(port) = sides.into_iter().find(|side| !carries_frames(side)) {
        let cause = format!("{port} does not both send and receive whole Ethernet frames");
        return Err(Error::new(ErrorKind::Unsupported, cause)
            .with_fix("use a plain interface, or a `raw:` port"));
    }
    match sides {
        _ if a == b => Err(looping(format!("both sides are {a}"))),
        #[cfg(target_os = "linux")]
        [PortName::Interface(a), PortName::Interface(b)] => admit_interfaces([a, b]),
        _ => Ok(None),
    }
}

#[cfg(target_os = "linux")]
fn admit_interfaces(names: [&str; 2]) -> Result<Option<String>, Error> {
    use netlink_packet_route::link::LinkFlags;

    use crate::socket::interface::Interface;

    let (a, b) = (Interface::named(names[0])?, Interface::named(names[1])?);
    let both = names.join(" and ");
    if a.index == b.index {
        return Err(looping(format!("{both} are one interface")));
    }
    if let Some(side) = [&a, &b].into_iter().find(|it| it.flags.contains(LinkFlags::Loopback)) {
        return Err(looping(format!("{} receives all that it sends", side.name)));
    }
    if (a.linked, b.linked) == (Some(b.index), Some(a.index)) {
        return Err(looping(format!("{both} are the two ends of one cable")));
    }
    Ok((a.controller.is_some() && a.controller == b.controller).then(|| {
        format!(
            "{both} are in one Linux bridge or bond, so frames may pass twice and escape the \
             faults; take one out with `ip link set {} nomaster`",
            b.name
        )
    }))
}

fn looping(cause: String) -> Error {
    Error::new(ErrorKind::Refused, format!("{cause}, so frames would loop"))
        .with_fix("name two ports that each lead to one of the stacks")
}
