//! The flags that say where `send` and `replay` put frames, and their totals.

use std::path::PathBuf;

use anyhow::{Result, bail};
use ibraw_engine::print::Format;
use ibraw_engine::{Output, Recorder, Sent};
use ibraw_packets::language::Rate;
use ibraw_rawqp::{Options, PortName};

use crate::port::mad::MadFlags;
use crate::port::requests::RequestFlags;
use crate::port::ud::UdFlags;
use crate::print::PrintFlags;
use crate::report::{self, counted};
use crate::stdout::{self, OtherWork};
use crate::{Outcome, flags, job, progress, stop};

const DEFAULT_MAD_RETRIES: u32 = 2;

#[derive(clap::Args)]
pub(crate) struct OutputFlags {
    /// Send on a port: eth0, xdp:eth0, raw:mlx5_0/1, rc:, uc:, ud:, mad: or ipath:0/1
    #[arg(short = 'i', long = "interface", value_name = "PORT")]
    pub(crate) port: Option<PortName>,

    /// Write to a .pcap, .pcapng or .hex file; - is pcap on standard output
    #[arg(short = 'w', long = "write", value_name = "FILE")]
    pub(crate) file: Option<PathBuf>,

    /// Frames or bits a second, such as 10kpps or 1gbps; without -i it only sets the times written
    #[arg(long, value_parser = flags::rate)]
    pub(crate) rate: Option<Rate>,

    /// Harm chosen frames: drop@3, dup@3..5, swap@every:100, delay:5ms@3, icrc=bad@1%, burst:5@3,
    /// hold:2@3, down:10ms@3. To aim one, add a filter: 'drop@2 if bth.dest_qp == 0x11'
    #[arg(long = "fault", value_name = "FAULT")]
    faults: Vec<String>,

    /// Make all that is random repeatable
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>)]
    pub(crate) seed: Option<u64>,

    /// Send from several threads; each QP's frames stay on one, and so in order
    #[arg(long, value_name = "N", default_value_t = 1, requires = "port", value_parser = clap::value_parser!(u32).range(1..=64))]
    threads: u32,

    #[command(flatten)]
    print: PrintFlags,

    #[command(flatten)]
    requests: RequestFlags,

    #[command(flatten)]
    mad: MadFlags,

    #[command(flatten)]
    ud: UdFlags,
}

impl OutputFlags {
    /// Opens the port. `format` is for printed frames, where no flag gives one.
    pub(crate) fn open(&self, seed: u64, format: Format, is_endless: bool) -> Result<Output> {
        let faults = flags::faults(&self.faults, seed)?;
        let recorder = self.file.as_ref().map(|path| Recorder::new(path, job())).transpose()?;
        let has_replies = matches!(self.port, Some(PortName::Mad { .. } | PortName::Rc { .. }));
        let prints_unasked = has_replies || (self.port.is_none() && recorder.is_none());
        let printer = self.print.beside(self.file.as_deref(), prints_unasked, format)?;
        let has_file = recorder.as_ref().is_some_and(|file| !file.is_stdout());
        if has_file || (self.port.is_some() && !is_endless) {
            stdout::outlive(if is_endless { OtherWork::Endless } else { OtherWork::Finite });
        }
        if printer.is_none() {
            progress::enable();
        }
        let output = Output::new(job()).with_recorder(recorder).with_printer(printer);
        let mut output = output.with_rate(self.rate).with_faults(faults)?;
        if let Some(name) = &self.port {
            let mut options = Options::sender();
            options.mad.retries = DEFAULT_MAD_RETRIES;
            self.mad.apply(&mut options);
            self.ud.apply(&mut options);
            self.requests.apply(&mut options);
            output = output.open_port(name, &options, self.threads)?;
        }
        stop::catch_signals()?;
        Ok(output)
    }
}

/// Prints the totals. `has_end` says that the input would have ended without a signal.
pub(crate) fn conclude(sent: &Sent, has_end: bool) -> Result<Outcome> {
    let totals = format!("{} ({})", counted(sent.frames, "frame"), counted(sent.bytes, "byte"));
    if let Some(port) = &sent.port {
        let seconds = sent.elapsed.as_secs_f64();
        let (frames, megabits) = (sent.frames as f64 / seconds, sent.bytes as f64 * 8e-6 / seconds);
        let speed = format!(" in {seconds:.3} s: {frames:.0} frames/s, {megabits:.1} Mbit/s");
        // On a mad: port the time is spent waiting for replies, and the frames' lengths are notional.
        let has_speed = sent.frames > 1 && sent.requests.is_none();
        report::status(format_args!(
            "sent {totals} on {port}{}",
            if has_speed { &speed } else { "" }
        ));
    }
    if let Some(file) = &sent.written {
        // On a mad: port the file has the replies too.
        let frames = if sent.requests.is_some() { counted(file.frames, "frame") } else { totals };
        report::status(format_args!("wrote {frames} to {}", file.name));
    }
    // A single request's own message has said it all.
    sent.requests
        .filter(|it| it.total() > 1 || it.abandoned > 0)
        .into_iter()
        .for_each(report::status);
    // On a port, a signal is the usual way to end early. Part of a file could pass for the whole.
    if sent.stopped && has_end {
        let Some(port) = &sent.port else {
            bail!("stopped before the end, so the output is cut short")
        };
        report::warning(format_args!("stopped before the end, so not all was sent on {port}"));
    }
    Ok(if sent.requests.is_some_and(|it| it.failed() > 0) {
        Outcome::Failed
    } else {
        Outcome::Done
    })
}
