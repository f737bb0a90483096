//! The storage protocols that run over RDMA: their headers, and how to find them in a message.
//!
//! A frame does not say which protocol it carries. The connection's CM REQ does, as a [`Service`].
//!
//! ```
//! use ibraw_packets::storage::{NvmeCqe, Protocol, Service};
//!
//! let mut completion = NvmeCqe::default();
//! completion.set_cid(7);
//! let mut names = Vec::new();
//! Service::new(Protocol::Nvme).walk(completion.as_bytes(), &mut |layer| names.push(layer.layout.name))?;
//! assert_eq!(names, ["nvme_cqe"]);
//! # Ok::<(), ibraw_packets::storage::Overrun>(())
//! ```

mod iser;
mod nfs;
mod nvme;
pub(crate) mod parts;
mod rpc;
mod scsi;
mod sdp;
mod service;
mod smb;
mod srp;
mod walk;

pub(crate) use parts::layouts;
pub use service::{Protocol, Service};
pub use walk::{Overrun, RpcContext};
pub use {iser::*, nfs::*, nvme::*, rpc::*, scsi::*, sdp::*, smb::*, srp::*};
