//! What a device can do, and what a script needs of it.

use std::fmt;
use std::str::FromStr;

use ibraw_packets::Diagnostic;
use ibraw_packets::language::{Word, words};

use crate::script::Step;
use crate::statement::Verb;
use crate::{Error, ErrorKind, Script};

const CM: &str = "cm";
const IBRAW_TARGET: &str = "ibraw-target";
pub(crate) const PEEK: &str = "peek";

/// Each has the bit of its place here.
const CAPABILITIES: [(&str, &str); 20] = [
    ("rc", "the RC transport"),
    ("uc", "the UC transport"),
    ("ud", "the UD transport"),
    ("send", "SEND"),
    ("write", "RDMA WRITE"),
    ("read", "RDMA READ"),
    ("atomic", "atomics"),
    ("immediate", "immediate data"),
    ("invalidate", "SEND with invalidate"),
    ("cnp", "slowing down after CNPs"),
    (CM, "connections through the RDMA CM"),
    (IBRAW_TARGET, "the REQ's settings, the REP's offer and the commands of ibraw-target"),
    ("echo", "sending each message back"),
    ("fill", "a region that starts with counting bytes"),
    ("start-psn", "a chosen first PSN"),
    ("receives", "a chosen number and size of receives"),
    ("rnr-timer", "a chosen timer code in RNR NAKs"),
    ("access", "chosen rights of the region"),
    ("qp-access", "chosen rights of the QP"),
    (PEEK, "reading the region other than over the network"),
];

/// What a device under test can do. A script that needs more is skipped.
///
/// The default is a device that runs `ibraw-target`: all but `peek`.
///
/// ```
/// use ibraw_script::{Capabilities, suite};
///
/// let design: Capabilities = "rc,write,read".parse()?;
/// let case = suite::choose(&["rc-fetch-add"], &["cm-"])?[0].script()?;
/// assert_eq!(case.lacking(design).unwrap(), "needs atomic (atomics)");
/// # Ok::<(), ibraw_script::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Capabilities(u32);

fn bit(name: &str) -> Option<u32> {
    CAPABILITIES.iter().position(|(own, _)| own.eq_ignore_ascii_case(name)).map(|at| 1 << at)
}

impl Capabilities {
    /// Every capability's name, and what it stands for.
    pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
        CAPABILITIES.into_iter()
    }

    /// Whether the one of this name is among them.
    pub fn has(self, name: &str) -> bool {
        let has_bit = |name| bit(name).is_some_and(|bit| self.0 & bit != 0);
        // ibraw-target is reached through the CM.
        has_bit(name) || name.eq_ignore_ascii_case(CM) && has_bit(IBRAW_TARGET)
    }

    /// These and `others`.
    #[must_use]
    pub fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    /// These, less `others`. Without `cm` there is no `ibraw-target`.
    #[must_use]
    pub fn without(self, others: Self) -> Self {
        let takes_cm = others.0 & Self::only(CM).0 != 0;
        Self(self.0 & !others.0 & !if takes_cm { Self::only(IBRAW_TARGET).0 } else { 0 })
    }

    fn only(name: &str) -> Self {
        Self(bit(name).unwrap_or(0))
    }

    /// Reads names with `separator` between them.
    fn read(list: Word<'_>, separator: &str) -> Result<Self, Diagnostic> {
        let (mut found, mut rest) = (0, Some(list));
        while let Some(list) = rest {
            let split = list.split_once(separator);
            let name = split.map_or(list, |(first, _)| first);
            rest = split.map(|(_, rest)| rest);
            found |= bit(name.text()).ok_or_else(|| {
                let names = CAPABILITIES.map(|(name, _)| name);
                let help = format!("use one of {}", names.join(", "));
                let error = name.error(format!("{name} is not a capability"));
                error.with_nearest(name.text(), names, help)
            })?;
        }
        Ok(Self(found))
    }

    fn listed(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        Self::names().filter(move |(name, _)| self.0 & Self::only(name).0 != 0)
    }

    /// The value of a variable such as `has_start_psn`.
    pub(crate) fn variable(self, name: &str) -> Option<bool> {
        let name = name.strip_prefix("has_")?.replace('_', "-");
        bit(&name).map(|_| self.has(&name))
    }

    /// Skips the script unless every word of a `need` is met.
    pub(crate) fn require(self, text: &str) -> Result<(), Error> {
        match self.lacking(&parse_needs(text)?) {
            Some(reason) => Err(Error::new(ErrorKind::Skipped, reason)),
            None => Ok(()),
        }
    }

    /// Any one member meets a need.
    fn lacking(self, needs: &[Self]) -> Option<String> {
        let mut unmet = Vec::new();
        for need in needs.iter().filter(|need| !need.listed().any(|(name, _)| self.has(name))) {
            let choices = need.listed().map(|(name, meaning)| format!("{name} ({meaning})"));
            let text = choices.collect::<Vec<_>>().join(" or ");
            if !unmet.contains(&text) {
                unmet.push(text);
            }
        }
        (!unmet.is_empty()).then(|| format!("needs {}", unmet.join(", and ")))
    }
}

impl Default for Capabilities {
    fn default() -> Self {
        Self((1 << CAPABILITIES.len()) - 1).without(Self::only(PEEK))
    }
}

/// Reads names with commas or spaces between them.
impl FromStr for Capabilities {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        let spaced = list.replace(',', " ");
        let mut named = words(&spaced).map(|name| Self::read(name, ","));
        named.try_fold(Self(0), |all, one| Ok(all.with(one?)))
    }
}

impl fmt::Display for Capabilities {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.listed().map(|(name, _)| name).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Debug for Capabilities {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Capabilities({self})")
    }
}

/// Reads the words of a `need`. Each is a name, or alternatives such as `read|peek`.
pub(crate) fn parse_needs(text: &str) -> Result<Vec<Capabilities>, Diagnostic> {
    if words(text).next().is_none() {
        return Err(Word::new(text).error("say what the script needs, such as atomic"));
    }
    words(text).map(|word| Capabilities::read(word, "|")).collect()
}

impl Script {
    /// Why a device with these capabilities cannot run it, as far as that is known beforehand: by
    /// the `need` lines outside any block.
    pub fn lacking(&self, device: Capabilities) -> Option<String> {
        device.lacking(&self.need_sets())
    }

    /// The words of its `need` lines outside any block, such as `atomic` and `read|peek`.
    pub fn needs(&self) -> Vec<String> {
        self.need_sets().iter().map(|need| need.to_string().replace(',', "|")).collect()
    }

    /// How it wants its QP and region made: the names and values in its `let target=`. A case of
    /// the suite needs a capability for each, but for `type`, which is the transport.
    pub fn settings(&self) -> Vec<(String, String)> {
        let lets = self.steps.iter().filter(|step| step.verb == Verb::Let);
        let target = lets.flat_map(|step| words(step.arguments())).find_map(|word| {
            word.strip_prefix("target=").filter(|value| !value.text().contains('$'))
        });
        let pairs = target.iter().flat_map(|list| list.text().split(','));
        pairs.filter_map(|pair| pair.split_once('=')).map(|(a, b)| (a.into(), b.into())).collect()
    }

    fn need_sets(&self) -> Vec<Capabilities> {
        let mut needs = Vec::new();
        collect_needs(&self.steps, &mut needs);
        needs
    }
}

fn collect_needs(steps: &[Step], needs: &mut Vec<Capabilities>) {
    for step in steps {
        match step.verb {
            // A line with a variable in it is judged when it runs.
            Verb::Need => {
                for need in parse_needs(step.arguments()).unwrap_or_default() {
                    if !needs.contains(&need) {
                        needs.push(need);
                    }
                }
            }
            Verb::Include | Verb::On => collect_needs(&step.body, needs),
            _ => {}
        }
    }
}
