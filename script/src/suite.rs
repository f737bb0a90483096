//! The conformance suite: scripts that are built in, so that an installed ibraw has them.
//!
//! A case needs the variable `peer`, the address of a device that runs `ibraw-target listen`.
//! Any other device declares its [`Capabilities`](crate::Capabilities), and gives `va`, `rkey` and
//! `size`; for a QP that is made out of band, also `peer_qpn`, `qpn` and `psn`.
//!
//! ```
//! let cases = ibraw_script::suite::choose(&["rc-psn"], &["rc-psn-wrap"])?;
//! assert_eq!(cases[0].name(), "rc-psn-gap");
//! let script = cases[0].script()?;
//! # Ok::<(), ibraw_script::Error>(())
//! ```

use std::path::{Path, PathBuf};

use ibraw_packets::language::nearest;

use crate::{Error, ErrorKind, Script};

macro_rules! embed {
    ($extension:literal: $($name:literal)*) => {
        &[$(($name, include_str!(concat!("../conformance/", $name, $extension)))),*]
    };
}

/// The cases for a responder and the passive side of CM, in the order that they run.
const RESPONDER_CASES: &[(&str, &str)] = embed! { ".ibs":
    "rc-send" "rc-send-segmented" "rc-send-zero-length" "rc-send-padded" "rc-write"
    "rc-write-unaligned" "rc-write-last-byte" "rc-write-zero-length" "rc-write-immediate"
    "rc-read-segmented" "rc-read-uses-psns" "rc-read-unaligned" "rc-read-zero-length"
    "rc-fetch-add" "rc-cmp-swap" "rc-msn" "rc-psn-gap" "rc-psn-gap-one-nak" "rc-psn-gap-again"
    "rc-psn-gap-in-message" "rc-psn-wrap" "rc-psn-wrap-gap" "rc-psn-wrap-duplicate"
    "rc-duplicate-send" "rc-duplicate-write" "rc-duplicate-read" "rc-duplicate-read-resumed"
    "rc-duplicate-atomic" "rc-bad-icrc" "rc-bad-pkey" "rc-bad-tver" "rc-bad-transport"
    "rc-bad-qp" "rc-limited-pkey" "rc-bad-rkey-write" "rc-bad-rkey-read" "rc-bad-rkey-atomic"
    "rc-bounds-write" "rc-bounds-read" "rc-bounds-overflow" "rc-access-region" "rc-access-qp"
    "rc-atomic-unaligned" "rc-stops-after-error" "rc-length-write-long" "rc-length-write-short"
    "rc-length-first" "rc-length-mtu" "rc-length-receive" "rc-order-no-first" "rc-order-no-last"
    "rc-order-mixed" "rc-reserved-opcode" "rc-stray-ack" "rc-rnr" "rc-rnr-keeps-psn"
    "rc-rnr-write-immediate" "rc-rnr-then-silence" "uc-send" "uc-write" "uc-psn-gap"
    "uc-lost-first" "uc-lost-middle" "uc-lost-last" "uc-bad-rkey" "ud-send" "ud-any-psn"
    "ud-bad-qkey" "ud-bad-pkey" "ud-bad-icrc" "ud-too-long" "cm-connect" "cm-lost-rtu"
    "cm-rep-repeated" "cm-req-repeated" "cm-reject-port" "cm-reject-consumer" "cm-reject-stale"
    "cm-bad-qkey" "cm-disconnect" "cm-disconnect-repeated" "cm-disconnect-unknown"
    "cm-disconnect-wrong-qp"
};

/// The cases for a requester and the active side of CM.
const REQUESTER_CASES: &[(&str, &str)] = embed! { ".ibs":
    "requester-send" "requester-send-segmented" "requester-send-padded" "requester-send-zero-length"
    "requester-send-immediate" "requester-send-solicited" "requester-send-invalidate"
    "requester-write" "requester-write-segmented" "requester-write-whole-mtus"
    "requester-write-immediate" "requester-uc-write" "requester-read" "requester-read-uses-psns"
    "requester-fetch-add" "requester-cmp-swap" "requester-ack-request" "requester-ack-partial"
    "requester-ack-coalesced" "requester-ack-duplicate" "requester-ack-stale" "requester-ack-unsent"
    "requester-ack-bad-icrc" "requester-read-bad-icrc" "requester-nak-sequence"
    "requester-nak-sequence-in-message" "requester-nak-acknowledges" "requester-nak-stale"
    "requester-nak-invalid-request" "requester-nak-remote-access" "requester-nak-remote-operational"
    "requester-nak-flushes" "requester-rnr-wait" "requester-rnr-count" "requester-rnr-unlimited"
    "requester-timeout" "requester-timeout-count" "requester-timeout-count-restarts"
    "requester-read-resumed" "requester-read-resumed-first" "requester-read-gap"
    "requester-read-implied-nak" "requester-reads-in-flight" "requester-fence" "requester-psn-wrap"
    "requester-psn-wrap-nak" "requester-cnp-rate" "requester-cm-request" "requester-cm-connect"
    "requester-cm-req-repeated" "requester-cm-rep-repeated" "requester-cm-rejected"
    "requester-cm-disconnect" "requester-cm-disconnected"
};

/// The other files, by path.
const SUPPORT: &[(&str, &str)] = embed! { "":
    "ibraw-target.c" "setup/barrier.ibs" "setup/close.ibs" "setup/cm.ibs" "setup/connect.ibs"
    "setup/established.ibs" "setup/reply.ibs" "setup/untouched.ibs" "setup/ask.ibs"
    "setup/completes.ibs" "setup/control.ibs" "setup/dial.ibs" "setup/dialled.ibs"
    "setup/memory.ibs" "setup/pending.ibs" "setup/post.ibs" "setup/requester.ibs" "setup/timers.ibs"
    "setup/holds.ibs" "setup/holds-aside.ibs" "setup/peek.ibs"
};

/// One case of the suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    name: &'static str,
    text: &'static str,
}

impl Case {
    /// Its name, such as `rc-psn-gap`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The lines that say what it expects, and from what source.
    pub fn description(self) -> impl Iterator<Item = &'static str> {
        self.text.lines().map_while(|line| line.strip_prefix("# "))
    }

    /// Its script, with the files that it includes.
    pub fn script(self) -> Result<Script, Error> {
        Script::load(&self.path(), &mut read)
    }

    /// Its file among [`files`].
    pub fn path(self) -> PathBuf {
        format!("{}.ibs", self.name).into()
    }
}

fn listed(list: &'static [(&str, &str)]) -> impl Iterator<Item = Case> + Clone {
    list.iter().map(|(name, text)| Case { name, text })
}

/// Every case, in the order that they run.
pub fn cases() -> impl Iterator<Item = Case> + Clone {
    listed(RESPONDER_CASES).chain(listed(REQUESTER_CASES))
}

/// Every file, by its path in the suite: the cases, what they include, and the target's source.
pub fn files() -> impl Iterator<Item = (PathBuf, &'static str)> {
    let cases = cases().map(|case| (case.path(), case.text));
    cases.chain(SUPPORT.iter().map(|(path, text)| (path.into(), *text)))
}

/// The text of one of [`files`], as [`Script::load`] asks for it. To replace a file of the set-up,
/// load a case's path through a function that falls back on this one.
pub fn read(path: &Path) -> Result<String, String> {
    let file = files().find(|(own, _)| own == path);
    file.map(|(_, text)| text.to_owned())
        .ok_or_else(|| format!("the suite has no {}", path.display()))
}

/// The cases whose names start with one of `wanted` and with none of `skipped`, in any letter
/// case. With nothing wanted, it chooses the cases for responders. Those for requesters start with
/// `requester-`, and are chosen only by a start that no other case has.
pub fn choose(wanted: &[impl AsRef<str>], skipped: &[impl AsRef<str>]) -> Result<Vec<Case>, Error> {
    let wanted = named_by(wanted)?;
    let skipped = named_by(skipped)?;
    let is_wanted = |case: &Case| match wanted.is_empty() {
        true => listed(RESPONDER_CASES).any(|own| own == *case),
        false => wanted.contains(case),
    };
    let chosen: Vec<_> =
        cases().filter(|case| is_wanted(case) && !skipped.contains(case)).collect();
    if chosen.is_empty() {
        return Err(Error::new(ErrorKind::Invalid, "what is skipped leaves no case to run"));
    }
    Ok(chosen)
}

fn named_by(starts: &[impl AsRef<str>]) -> Result<Vec<Case>, Error> {
    let mut found = Vec::new();
    for start in starts.iter().map(|start| start.as_ref().to_lowercase()) {
        let has_start = |case: &Case| case.name.starts_with(&start);
        let lists = [RESPONDER_CASES, REQUESTER_CASES].map(listed);
        let Some(list) = lists.into_iter().find(|list| list.clone().any(|case| has_start(&case)))
        else {
            let help = match nearest(&start, cases().map(Case::name)) {
                Some(name) => format!("did you mean `{name}`?"),
                None => "names start with rc-, uc-, ud-, cm- or requester-".to_owned(),
            };
            let message = format!("no case's name starts with `{}`; {help}", start.escape_debug());
            return Err(Error::new(ErrorKind::Invalid, message));
        };
        found.extend(list.filter(has_start));
    }
    Ok(found)
}

/// Writes [`files`] into a folder. It writes nothing if one is there with other contents.
pub fn export(folder: &Path) -> Result<(), Error> {
    let files: Vec<_> = files().map(|(path, text)| (folder.join(path), text)).collect();
    if let Some((path, _)) = files
        .iter()
        .find(|(path, text)| std::fs::read(path).is_ok_and(|old| old != text.as_bytes()))
    {
        let message = format!(
            "{} exists and differs; export to another folder, or remove it first",
            path.display()
        );
        return Err(Error::new(ErrorKind::File, message));
    }
    for (path, text) in files.iter().filter(|(path, _)| !path.exists()) {
        let written = std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(path, text));
        if let Err(error) = written {
            // Half a file would pass for an edited one, and stop the next export.
            let _ = std::fs::remove_file(path);
            let message = format!("cannot write {}: {error}", path.display());
            return Err(Error::new(ErrorKind::File, message).with_source(error));
        }
    }
    Ok(())
}
