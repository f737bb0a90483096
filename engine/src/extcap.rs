//! Appearing in Wireshark's list of interfaces, through its external-capture protocol.
//!
//! Wireshark runs each program in its `extcap` folder to ask for interfaces, and again to capture.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use ibraw_packets::Link;
use ibraw_rawqp::devices::{self, Availability, Interface};
use ibraw_rawqp::{ErrorKind, PortName};

use crate::{Error, Result};

/// Keeps our names apart from Wireshark's own for the same interfaces.
const PREFIX: &str = "ibraw:";
const LAUNCHER_NAME: &str = "ibraw";
const LAUNCHER_START: &str = "#!/bin/sh\n# Shows ibraw's ports in Wireshark.\n";

/// The answer to Wireshark's question for interfaces: every port that receives. One that only lacks
/// a privilege or a link is listed too, so that capturing on it says so.
pub fn interfaces() -> String {
    let hcas = devices::hcas();
    let of_hcas =
        hcas.iter().flat_map(|hca| hca.ports.iter().flat_map(|port| hca.survey(port).routes));
    let routes =
        devices::interfaces().iter().flat_map(Interface::routes).chain(of_hcas).collect::<Vec<_>>();
    let could_work = |route: &Availability| {
        let kind = route.obstacle.as_ref().map(ibraw_rawqp::Error::kind);
        matches!(kind, None | Some(ErrorKind::Permission | ErrorKind::Unreachable))
    };
    let names = routes.into_iter().filter(could_work).map(|route| route.name);
    let mut text = format!("extcap {{version={}}}\n", env!("CARGO_PKG_VERSION"));
    for name in names.chain([PortName::Interface("any".to_owned())]) {
        let what = match name {
            PortName::Interface(_) => "RoCE that the kernel sees",
            PortName::Raw { .. } => "RoCE that the card handles",
            PortName::Sniff { .. } => "Native InfiniBand",
            PortName::Ud { .. } => "Datagrams to a UD QP",
            PortName::Mad { .. } => "MADs to this port",
            _ => continue,
        };
        // The protocol has no way to quote.
        if !name.to_string().contains(|letter: char| letter.is_control() || "{}".contains(letter)) {
            text += &format!("interface {{value={PREFIX}{name}}}{{display={what}, {name}}}\n");
        }
    }
    text
}

/// The port behind one of the names in [`interfaces`].
pub fn port(interface: &str) -> Result<PortName, ibraw_rawqp::Error> {
    interface.strip_prefix(PREFIX).unwrap_or(interface).parse()
}

/// The answer to Wireshark's question for a port's link type.
pub fn link_types(name: &PortName) -> &'static str {
    let port = name.hca().and_then(|(device, number)| devices::hca_port(device, number).ok());
    match port.map(|port| port.link_layer.link()) {
        Some(Link::INFINIBAND) => "dlt {number=197}{name=ERF}{display=InfiniBand}\n",
        _ => "dlt {number=1}{name=EN10MB}{display=Ethernet}\n",
    }
}

/// This user's `extcap` folders: that of Wireshark 4.2 and later, and that of older versions.
pub fn folders() -> Result<Vec<PathBuf>> {
    let home =
        env::home_dir().ok_or_else(|| Error::Invalid("there is no home folder".to_owned()))?;
    let set = |variable| env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = set("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("wireshark");
    // Wireshark reads the older place only while the usual one does not exist.
    let older = Some(home.join(".wireshark")).filter(|older| older.is_dir() && !usual.is_dir());
    let settings = set("WIRESHARK_CONFIG_DIR").or(older).unwrap_or(usual);
    Ok(vec![home.join(".local/lib/wireshark/extcap"), settings.join("extcap")])
}

/// Puts in `folder` a launcher that runs `program extcap -- ARGUMENTS`, and returns its path. It replaces no file
/// but an earlier launcher.
pub fn install(folder: &Path, program: &Path) -> Result<PathBuf> {
    let path = folder.join(LAUNCHER_NAME);
    holds_launcher(&path)?;
    let pieces: Vec<_> = program.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect();
    let quoted = pieces.join(&br"'\''"[..]);
    let script = [LAUNCHER_START.as_bytes(), b"exec '", &quoted, b"' extcap -- \"$@\"\n"].concat();
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&path, script))
        .and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(0o755)))
        .map_err(|error| failure("write", &path, error))?;
    Ok(path)
}

/// Removes the launcher from `folder`, and returns its path if there was one.
pub fn uninstall(folder: &Path) -> Result<Option<PathBuf>> {
    let path = folder.join(LAUNCHER_NAME);
    if !holds_launcher(&path)? {
        return Ok(None);
    }
    fs::remove_file(&path).map_err(|error| failure("remove", &path, error))?;
    Ok(Some(path))
}

/// Whether there is a launcher at `path`. Any other file is an error.
fn holds_launcher(path: &Path) -> Result<bool> {
    match fs::read(path) {
        Ok(bytes) if bytes.starts_with(LAUNCHER_START.as_bytes()) => Ok(true),
        Ok(_) => Err(Error::Invalid(format!(
            "{} is another program's file; move it away",
            path.display()
        ))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(failure("read", path, error)),
    }
}

fn failure(action: &str, path: &Path, error: io::Error) -> Error {
    Error::io(format!("cannot {action} {}", path.display()), error)
}
