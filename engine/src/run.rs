//! Runs scripts on a port one after another, and resets the device before each.

use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use ibraw_packets::language::Environment;
use ibraw_rawqp::Port;
use ibraw_script::{Capabilities, DEFAULT_SILENCE, DEFAULT_WITHIN, ErrorKind, Session, TestCase};

use crate::junit::{Junit, Verdict};
use crate::{Host, Job};

/// The most that a reset or peek command may print.
pub const MAX_COMMAND_OUTPUT_BYTES: u64 = 1 << 20;
/// A device that never falls silent must not hold up the next case.
const MOST_DRAINING_READS: usize = 1024;

/// How scripts are run, and what is known of the device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Runner {
    /// Set before each script.
    pub variables: Vec<(String, String)>,
    /// How long an expected frame may take.
    pub within: Duration,
    /// How long `expect nothing` listens.
    pub silence: Duration,
    /// Decides all that is random. It moves on with each script.
    pub seed: u64,
    /// A script that needs more is skipped. `peek` is added if there is a command for it.
    pub capabilities: Capabilities,
    /// A shell command that runs before each script, with `$IBRAW_CASE` and `$IBRAW_SETTINGS`. A
    /// line of its output that has only `NAME=VALUE` words sets those variables.
    pub reset: Option<String>,
    /// A shell command that prints in hex the `$IBRAW_LENGTH` bytes at `$IBRAW_VA`.
    pub peek: Option<String>,
}

/// How one script ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// The device did all that was expected.
    Passed,
    /// It was not judged, for this reason.
    Skipped(String),
    /// The device did wrong.
    Failed(ibraw_script::Error),
    /// The script could not be carried out. After [`ErrorKind::Port`], no other can.
    Broken(ibraw_script::Error),
}

/// The reset command failed, so the device's state is unknown.
#[derive(Debug, thiserror::Error)]
#[error("the reset command failed before {case}: {cause}")]
pub struct ResetError {
    case: String,
    cause: io::Error,
}

impl Default for Runner {
    fn default() -> Self {
        Self {
            variables: Vec::new(),
            within: DEFAULT_WITHIN,
            silence: DEFAULT_SILENCE,
            seed: 0,
            capabilities: Capabilities::default(),
            reset: None,
            peek: None,
        }
    }
}

impl Runner {
    /// Runs one script, and closes its connections. `print` gets the lines of its `print`.
    pub fn run(
        &mut self,
        case: &TestCase,
        port: &mut dyn Port,
        job: &Job,
        print: impl FnMut(&str),
    ) -> Result<Ending, ResetError> {
        let seed = self.seed;
        self.seed = seed.wrapping_add(1);
        let peeking = self.peek.as_ref().and_then(|_| "peek".parse().ok());
        let capabilities = peeking.into_iter().fold(self.capabilities, Capabilities::with);
        if let Some(reason) = case.script.lacking(capabilities) {
            return Ok(Ending::Skipped(reason));
        }
        let told = self
            .reset(case, port)
            .map_err(|cause| ResetError { case: case.name.clone(), cause })?;
        let mut session = Session::new(port)
            .with_seed(seed)
            .with_times(self.within, self.silence)
            .with_capabilities(capabilities)
            .with_payload_files(|path| Host::new(None, job).open(path))
            .with_printer(print);
        if let Some(command) = &self.peek {
            session = session.with_memory(|address, length| peek(command, address, length));
        }
        let mut variables = self.variables.iter().chain(&told);
        let set = variables.try_for_each(|(name, value)| session.set(name, value));
        let result = set.and_then(|()| session.run(&case.script));
        let Err(error) = result.and(session.close()) else { return Ok(Ending::Passed) };
        Ok(match error.kind() {
            ErrorKind::Skipped => Ending::Skipped(error.diagnostic().message().to_owned()),
            ErrorKind::Failed => Ending::Failed(error),
            _ => Ending::Broken(error),
        })
    }

    /// Returns the variables that the command prints.
    fn reset(&self, case: &TestCase, port: &mut dyn Port) -> io::Result<Vec<(String, String)>> {
        let Some(command) = &self.reset else { return Ok(Vec::new()) };
        let settings: Vec<_> =
            case.script.settings().iter().map(|(name, value)| format!("{name}={value}")).collect();
        let output =
            shell(command, [("IBRAW_CASE", &case.name), ("IBRAW_SETTINGS", &settings.join(","))])?;
        // The QP may keep its number, so a late answer to the last case would pass for a new one.
        for _ in 0..MOST_DRAINING_READS {
            if !matches!(port.receive(Duration::ZERO, &mut |_| {}), Ok(1..)) {
                break;
            }
        }
        let assignment = |word: &str| word.split_once('=').map(|(a, b)| (a.into(), b.into()));
        let lines = output.trim_start_matches('\u{feff}').lines();
        let assignments = |line: &str| line.split_whitespace().map(assignment).collect();
        Ok(lines.filter_map::<Vec<_>, _>(assignments).flatten().collect())
    }
}

impl Ending {
    /// Adds it to a report.
    pub fn report(&self, name: &str, time: Duration, junit: &mut Junit) {
        match self {
            Self::Passed => junit.add(name, time, Verdict::Passed),
            Self::Skipped(reason) => junit.add(name, time, Verdict::Skipped(reason)),
            Self::Failed(error) | Self::Broken(error) => {
                let (message, details) = (error.diagnostic().message(), &error.to_string());
                let verdict = match self {
                    Self::Failed(_) => Verdict::Failed { message, details },
                    _ => Verdict::Error { message, details },
                };
                junit.add(name, time, verdict);
            }
        }
    }
}

fn peek(command: &str, address: u64, length: usize) -> Result<Vec<u8>, String> {
    let place = [("IBRAW_VA", &format!("{address:#x}")), ("IBRAW_LENGTH", &length.to_string())];
    let output = shell(command, place).map_err(|error| format!("the command failed: {error}"))?;
    let digits: Option<Vec<_>> =
        output.chars().filter(|it| !it.is_whitespace()).map(|it| it.to_digit(16)).collect();
    let digits = digits.filter(|digits| digits.len() % 2 == 0);
    let digits = digits.ok_or("the command must print two hex digits for each byte")?;
    Ok(digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect())
}

/// Runs a command, and returns its standard output.
fn shell(command: &str, environment: [(&str, &String); 2]) -> io::Result<String> {
    // A pipe would stay open for as long as a simulator that the command leaves running.
    let mut file = tempfile::NamedTempFile::new()?;
    let (program, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let status = Command::new(program)
        .args([flag, command])
        .envs(environment)
        .stdin(Stdio::null())
        .stdout(file.reopen()?)
        .status()?;
    if !status.success() {
        return Err(io::Error::other(status.to_string()));
    }
    let mut output = Vec::new();
    file.rewind()?;
    if file.take(MAX_COMMAND_OUTPUT_BYTES + 1).read_to_end(&mut output)? as u64
        > MAX_COMMAND_OUTPUT_BYTES
    {
        let message = format!("its output is past the limit of {MAX_COMMAND_OUTPUT_BYTES} bytes");
        return Err(io::Error::other(message));
    }
    Ok(String::from_utf8_lossy(&output).into_owned())
}
