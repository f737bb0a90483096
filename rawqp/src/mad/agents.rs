//! The kernel's agents: one for each class in use.

use std::io;

use ibraw_packets::mad::{Class, Mad, Method, Rmpp};

use super::abi::{MAX_AGENTS, RegAttr};
use super::device::Umad;
use super::{Listener, MAX_LISTENERS, MadOptions};
use crate::{Error, ErrorKind};

/// A vendor class needs some OUI even to send. This is OpenFabrics'; it never reaches the wire.
const SENDER_OUI: u32 = 0x00_1405;
/// An agent of no class, which can send those that the kernel does not know.
const NO_CLASS: u8 = 0;

struct Agent {
    class: Class,
    number: u32,
    /// It must stay for as long as the port is open.
    listens: bool,
}

pub(super) struct Agents {
    registered: Vec<Agent>,
    raw_rmpp: bool,
}

impl Agents {
    /// Claims the unsolicited MADs that `options` ask for.
    pub(super) fn new(umad: &mut dyn Umad, options: &MadOptions) -> Result<Self, Error> {
        if options.listeners.len() > MAX_LISTENERS {
            let cause = format!("a port listens to at most {MAX_LISTENERS} classes");
            return Err(Error::new(ErrorKind::Refused, cause));
        }
        let mut agents = Self { registered: Vec::new(), raw_rmpp: options.raw_rmpp };
        options.listeners.iter().try_for_each(|listener| agents.listen(umad, listener))?;
        if options.as_sm {
            // Other subnet managers will call, and ibsim crashes on a class that has no agent.
            for class in [Class::SMP, Class::DR_SMP] {
                agents.for_class(umad, class, |_| true)?;
            }
            agents.registered.iter_mut().for_each(|agent| agent.listens = true);
        }
        Ok(agents)
    }

    /// The agent that sends this class; `None` while the table is full of classes that are `busy`.
    pub(super) fn for_class(
        &mut self,
        umad: &mut dyn Umad,
        class: Class,
        busy: impl Fn(Class) -> bool,
    ) -> Result<Option<u32>, Error> {
        if let Some(agent) = self.registered.iter().find(|agent| agent.class == class) {
            return Ok(Some(agent.number));
        }
        if self.registered.len() == MAX_AGENTS {
            let spare = |agent: &Agent| !agent.listens && !busy(agent.class);
            let Some(oldest) = self.registered.iter().position(spare) else { return Ok(None) };
            umad.unregister(self.registered.remove(oldest).number);
        }
        let attributes = self.attributes(class);
        let number = match umad.register(attributes) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput && !class.is_smp() => {
                umad.register(RegAttr { mgmt_class: NO_CLASS, ..attributes })
            }
            outcome => outcome,
        };
        let number = number.map_err(|error| cannot_register(class, &error))?;
        self.registered.push(Agent { class, number, listens: false });
        Ok(Some(number))
    }

    fn listen(&mut self, umad: &mut dyn Umad, listener: &Listener) -> Result<(), Error> {
        let class = listener.class;
        let refuse = |cause: String, fix| Err(Error::new(ErrorKind::Refused, cause).with_fix(fix));
        if class.has_oui() && !matches!(listener.oui, Some(1..=0xff_ffff)) {
            let cause = format!("the kernel hands out class {class} by vendor");
            return refuse(cause, "give `Listener::oui`, from 1 to 0xffffff");
        }
        if let Some(method) = listener.methods.iter().find(|method| method.is_response()) {
            let cause = format!("{method} is a response, which only its requester gets");
            return refuse(cause, "listen to a request's method");
        }
        let attributes = RegAttr {
            mgmt_class_version: listener.version,
            method_mask: listener.method_mask(),
            oui: listener.oui.filter(|_| class.has_oui()).unwrap_or(0),
            ..self.attributes(class)
        };
        let number = umad.register(attributes).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput => taken(class),
            _ => cannot_register(class, &error),
        })?;
        self.registered.push(Agent { class, number, listens: true });
        Ok(())
    }

    fn attributes(&self, class: Class) -> RegAttr {
        let kernel_rmpp = class.has_rmpp() && !self.raw_rmpp;
        RegAttr {
            mgmt_class: class.0,
            mgmt_class_version: class.version(),
            oui: if class.has_oui() { SENDER_OUI } else { 0 },
            rmpp_version: if kernel_rmpp { Rmpp::CURRENT_VERSION } else { 0 },
            ..RegAttr::default()
        }
    }
}

impl Listener {
    /// Whether the claim covers a MAD. The kernel has asked already, but a simulator has not.
    pub(super) fn covers(&self, mad: &Mad) -> bool {
        self.class == mad.class() && self.takes(mad.method())
    }

    fn takes(&self, method: Method) -> bool {
        self.methods.is_empty() || self.methods.contains(&method)
    }

    fn method_mask(&self) -> [u64; 2] {
        let taken = (0..u128::BITS as u8).filter(|method| self.takes(Method(*method)));
        let mask = taken.fold(0_u128, |mask, method| mask | 1 << method);
        [mask as u64, (mask >> u64::BITS) as u64]
    }
}

/// The kernel gives one error number for every objection.
fn taken(class: Class) -> Error {
    let cause = format!("the kernel refuses to hand over class {class}");
    Error::new(ErrorKind::Refused, cause).with_fix(match class {
        Class::CM => {
            "its connection manager owns that class's messages: capture on the network interface, \
             or on raw:"
        }
        _ => {
            "another program holds one of its methods (choose fewer with `Listener::methods`), or the kernel \
             knows no such class or version"
        }
    })
}

fn cannot_register(class: Class, error: &io::Error) -> Error {
    if error.raw_os_error() == Some(libc::EPROTONOSUPPORT) {
        let cause = format!("the port has no QP{}, which class {class} needs", class.qp());
        return Error::new(ErrorKind::Unsupported, cause).caused_by(error).with_fix(
            "RoCE ports and most virtual functions have only QP1, and a multi-plane card has QP0 \
                 on a device of its own: `rdma dev add smi0 type SMI parent DEVICE`",
        );
    }
    Error::io(format_args!("cannot register for class {class}"), error)
}
