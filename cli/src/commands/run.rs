//! `ibraw run`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use ibraw_engine::junit::Junit;
use ibraw_engine::run::{Ending, Runner};
use ibraw_engine::{FileKind, Lines, OutputFile, Recorder, RecordingPort};
use ibraw_rawqp::{Options, PortName};
use ibraw_script::limits::MAX_SCRIPT_BYTES;
use ibraw_script::{Capabilities, Error, ErrorKind, TestCase, TestPlan, suite};

use crate::port::mad::{ListenFlags, MadFlags};
use crate::port::requests::RequestFlags;
use crate::port::ud::UdFlags;
use crate::report::{self, Located};
use crate::{Outcome, flags, job, print, stop};

/// Run scripts that send frames and expect answers, or the conformance suite
///
/// A script's lines start with send, expect, await, ignore, wait, connect, accept, disconnect,
/// connection, use, on, default, let, option, print, assert, if, else, repeat, end, include, need,
/// skip, fail or peek. Each script stops at its first failure.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("job").required(true).args(["port", "dry_run", "list", "export"]))]
pub(crate) struct Args {
    /// Script files; with --suite, the starts of the names of the cases to run
    #[arg(value_name = "SCRIPT", required_unless_present_any = ["suite", "list", "export"])]
    scripts: Vec<PathBuf>,

    /// The port to talk on: eth0, raw:mlx5_0/1, rc:mlx5_0/1, mad:mlx4_0/1 or ud:mlx5_0/1
    #[arg(short = 'i', long = "interface", value_name = "PORT")]
    port: Option<PortName>,

    /// Set a variable before each script
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<(String, String)>,

    /// How long an expected frame may take, where a script does not say
    #[arg(long, value_name = "TIME", value_parser = flags::duration, default_value = "2s")]
    within: Duration,

    /// How long `expect nothing` listens, where a script does not say
    #[arg(long, value_name = "TIME", value_parser = flags::duration, default_value = "250ms")]
    silence: Duration,

    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Record all that is sent and received
    #[arg(short = 'w', long, value_name = "FILE")]
    write: Option<PathBuf>,

    /// Decide all that is random, the connections' QP numbers and PSNs too
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>)]
    seed: Option<u64>,

    /// Only read the scripts and report their mistakes
    #[arg(long)]
    dry_run: bool,

    /// Run built-in cases against `ibraw-target listen` at --var peer=ADDRESS: those for a responder,
    /// or with the name requester-, those for a requester
    #[arg(long, help_heading = SUITE)]
    suite: bool,

    /// Leave out the cases whose names start with this
    #[arg(long, value_name = "NAME", requires = "suite", help_heading = SUITE)]
    skip: Vec<String>,

    /// List the cases that --suite would run, with what each expects and from what source
    #[arg(long, help_heading = SUITE)]
    list: bool,

    /// Write the cases and the source of ibraw-target to a folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "scripts", help_heading = SUITE)]
    export: Option<PathBuf>,

    /// All that the device can do, such as rc,write,read; a script that needs more is skipped
    /// [default: all that ibraw-target can]
    #[arg(long, value_name = "LIST", value_parser = capabilities, help_heading = DEVICE)]
    supports: Option<Capabilities>,

    /// What the device cannot do, such as atomic,ud
    #[arg(long, value_name = "LIST", value_parser = capabilities, help_heading = DEVICE)]
    lacks: Vec<Capabilities>,

    /// A shell command to run before each script. It gets $IBRAW_CASE and $IBRAW_SETTINGS, and may
    /// print variables, such as peer_qpn=0x11 psn=5
    #[arg(long, value_name = "COMMAND", help_heading = DEVICE)]
    reset: Option<String>,

    /// A shell command that prints, in hex, the device's $IBRAW_LENGTH bytes at $IBRAW_VA
    #[arg(long, value_name = "COMMAND", help_heading = DEVICE)]
    peek: Option<String>,

    #[command(flatten)]
    requests: RequestFlags,

    #[command(flatten)]
    mad: MadFlags,

    #[command(flatten)]
    listen: ListenFlags,

    #[command(flatten)]
    ud: UdFlags,
}

const SUITE: &str = "Conformance suite";
const DEVICE: &str = "The device under test";

const EXAMPLES: &str = "\
A script:
  connect ip.dst=$peer port=7174
  send rc-send bth.psn=$psn+1 payload=text:too-soon
  expect rc-ack aeth.syndrome=nak-psn-sequence bth.psn=$psn

Examples:
  ibraw run gap.ibs -i eth0 --var peer=10.0.0.2 -w exchange.pcap
  ibraw run --list rc-psn
  ibraw run --export suite
  ibraw run --suite -i eth0 --var peer=10.0.0.2 --junit results.xml
  ibraw run --suite requester- -i eth0 --var peer=10.0.0.2";

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE, such as peer=10.0.0.2")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn capabilities(list: &str) -> Result<Capabilities, String> {
    list.parse().map_err(|error: Error| error.to_string())
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    if let Some(folder) = &args.export {
        suite::export(folder).map_err(|error| located(&error))?;
        let count = suite::cases().count();
        report::status(format_args!(
            "{count} cases and ibraw-target.c are in {}",
            folder.display()
        ));
        return Ok(Outcome::Done);
    }
    if args.list {
        return list(&args.chosen_cases()?).map(|()| Outcome::Done);
    }
    let plan = args.plan()?;
    for (name, _) in args.variables.iter().filter(|(name, _)| !plan.may_use(name)) {
        report::warning(format_args!("--var {name}: no script names this variable"));
    }
    let mut runner = args.runner();
    let gives_qp = args.variables.iter().any(|(name, _)| name == "peer_qpn");
    if args.suite && gives_qp && runner.capabilities.has("ibraw-target") {
        report::warning("--var peer_qpn has no effect on ibraw-target; add --supports or --lacks");
    }
    let Some(name) = &args.port else {
        report::status(format_args!(
            "{} read",
            report::counted(plan.cases().len() as u64, "script")
        ));
        return Ok(Outcome::Done);
    };
    plan.inputs(&args.variables).iter().try_for_each(|path| job().reads(path))?;
    let recorder = args.write.as_ref().map(|path| Recorder::new(path, job())).transpose()?;
    let open_report = |path| OutputFile::open(path, FileKind::Junit, job());
    let (junit_file, mut junit) = (args.junit.as_ref().map(open_report).transpose()?, Junit::new());
    let mut port = RecordingPort::new(ibraw_rawqp::open(name, &args.options())?, recorder, job());
    #[cfg(target_os = "linux")]
    let _guard =
        matches!(name, PortName::Interface(_)).then(ibraw_rawqp::IcmpGuard::hold).transpose()?;
    stop::catch_signals()?;
    let outcome = args.run_all(&mut runner, plan.cases(), &mut port, &mut junit);
    let reported = junit_file.map_or(Ok(()), |file| file.save(junit.document()));
    // Each frame is already in the file. After an error, one with none would only replace an old one.
    let closed = if outcome.is_ok() { port.finish() } else { Ok(()) };
    let saved = [reported, closed]
        .into_iter()
        .try_for_each(|saved| report::unless_closed_pipe(saved.map_err(Into::into)));
    outcome.and_then(|outcome| saved.map(|()| outcome))
}

impl Args {
    fn chosen_cases(&self) -> Result<Vec<suite::Case>> {
        let wanted: Vec<_> = self.scripts.iter().map(|start| start.to_string_lossy()).collect();
        suite::choose(&wanted, &self.skip).map_err(|error| located(&error))
    }

    fn plan(&self) -> Result<TestPlan> {
        if self.suite {
            return TestPlan::built_in(&self.chosen_cases()?).map_err(|error| located(&error));
        }
        let is_case = |path: &&PathBuf| suite::cases().any(|case| path.as_os_str() == case.name());
        if let Some(name) = self.scripts.iter().filter(is_case).find(|path| !path.exists()) {
            let name = name.display();
            bail!("there is no file {name}; for the built-in case of that name, add --suite");
        }
        let mut read = |path: &Path| read_text(path).map_err(|error| format!("{error:#}"));
        TestPlan::from_files(&self.scripts, &mut read).map_err(|error| located(&error))
    }

    fn options(&self) -> Options {
        let mut options = Options::endpoint();
        self.mad.apply(&mut options);
        self.listen.apply(&mut options);
        self.ud.apply(&mut options);
        self.requests.apply(&mut options);
        options
    }

    fn runner(&self) -> Runner {
        let mut runner = Runner::default();
        (runner.within, runner.silence) = (self.within, self.silence);
        (runner.variables, runner.seed) = (self.variables.clone(), flags::seed(self.seed));
        (runner.reset, runner.peek) = (self.reset.clone(), self.peek.clone());
        runner.capabilities =
            self.lacks.iter().fold(self.supports.unwrap_or_default(), |all, it| all.without(*it));
        runner
    }

    fn run_all(
        &self,
        runner: &mut Runner,
        cases: &[TestCase],
        port: &mut RecordingPort,
        junit: &mut Junit,
    ) -> Result<Outcome> {
        let (mut passed, mut failed, mut skipped, mut broken) = (0, 0, 0, 0);
        let mut last_mistake = String::new();
        for case @ TestCase { name, .. } in cases {
            let start = Instant::now();
            // A full disk shows again at the script's result.
            let ending = runner.run(case, port, job(), |line| _ = self.tell(line))?;
            ending.report(name, start.elapsed(), junit);
            let (count, line) = match &ending {
                Ending::Passed => (&mut passed, format!("ok     {name}")),
                _ if stop::requested() => bail!("interrupted in {name}"),
                Ending::Skipped(reason) => (&mut skipped, format!("skip   {name}: {reason}")),
                Ending::Failed(error) => {
                    show_failure(error);
                    (&mut failed, format!("FAILED {name}"))
                }
                Ending::Broken(error) if error.kind() == ErrorKind::Port || cases.len() == 1 => {
                    return Err(located(error));
                }
                Ending::Broken(error) => {
                    // A variable that is missing would be reported for every case.
                    let mistake = error.diagnostic().to_string();
                    if std::mem::replace(&mut last_mistake, mistake) != last_mistake {
                        show_failure(error);
                    }
                    (&mut broken, format!("ERROR  {name}"))
                }
            };
            *count += 1;
            self.tell(&line)?;
        }
        let skips = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
        report::status(format_args!("{passed} passed, {failed} failed{skips}"));
        if broken > 0 {
            bail!("{} could not be carried out", report::counted(broken, "script"));
        } else if passed + failed == 0 {
            bail!("every script was skipped, so nothing was tested");
        }
        Ok(if failed == 0 { Outcome::Done } else { Outcome::Failed })
    }

    /// A line of the results. They make way for a recording or a report on standard output.
    fn tell(&self, line: &str) -> Result<()> {
        if [&self.write, &self.junit].into_iter().flatten().any(|path| path.as_os_str() == "-") {
            report::status(line);
            return Ok(());
        }
        report::unless_closed_pipe(print::stdout(&(line.replace(char::is_control, " ") + "\n")))
    }
}

fn list(cases: &[suite::Case]) -> Result<()> {
    let mut listing = String::new();
    for case in cases {
        listing.extend([case.name(), "\n"]);
        case.description().for_each(|line| listing.extend(["    ", line, "\n"]));
        listing.extend(["    Needs: ", &case.script()?.needs().join(" "), "\n"]);
    }
    print::stdout(&listing)
}

/// Stops just past the limit, which the parser then names.
fn read_text(path: &Path) -> Result<String> {
    Ok(Lines::open(path, job())?.read_past(MAX_SCRIPT_BYTES)?)
}

/// The error with a caret under its line.
fn located(error: &Error) -> anyhow::Error {
    let mut diagnostic = error.diagnostic().clone();
    if let Some(name) = error.missing_variable() {
        diagnostic = diagnostic.with_help(format!("set it with `let`, or with --var {name}=VALUE"));
    }
    let Some(line) = error.lines().first().filter(|_| error.kind() != ErrorKind::Port) else {
        return anyhow!(diagnostic);
    };
    match line.origin() {
        Some((path, number)) => {
            Located::in_file(diagnostic, &path.to_string_lossy(), number, line.text()).into()
        }
        None => Located::in_flag(diagnostic, "--var", line.text()).into(),
    }
}

fn show_failure(error: &Error) {
    report::error(&located(error));
    for (path, number) in error.lines().iter().skip(1).filter_map(|line| line.origin()) {
        report::status(format_args!("  included from {}:{number}", path.display()));
    }
    report::status(error.details());
}
