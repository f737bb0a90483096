//! The script in Wireshark's `extcap` folder that runs ibraw.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::{Error, Result};

const LAUNCHER_NAME: &str = "ibraw";
const LAUNCHER_START: &str = "#!/bin/sh\n# Shows ibraw's ports in Wireshark.\n";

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
