//! `ibraw capture`.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ibraw_captures::Rotation;
use ibraw_engine::Recorder;
use ibraw_engine::capture::{Capture, Captured, Trigger};
use ibraw_engine::print::Format;
use ibraw_packets::Diagnostic;
use ibraw_packets::language::Word;
use ibraw_rawqp::{Options, PortName};

use crate::port::mad::ListenFlags;
use crate::port::sniff::SniffFlags;
use crate::port::ud::UdFlags;
use crate::print::PrintFlags;
use crate::report::{self, counted};
use crate::stdout::{self, OtherWork};
use crate::{Outcome, flags, job, stop};

/// Print or record the RDMA traffic on a port
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Where to listen: eth0, raw:mlx5_0/1, sniff:mlx5_0/1, ud:mlx5_0/1 or mad:mlx4_0/1
    #[arg(short = 'i', long = "interface", value_name = "PORT")]
    port: PortName,

    /// Write the frames to a .pcap, .pcapng or .hex file; - is pcap on standard output
    #[arg(short, long, value_name = "FILE")]
    write: Option<PathBuf>,

    /// Stop after this many frames have passed the filter
    #[arg(short, long, value_name = "N", value_parser = count)]
    count: Option<NonZeroU64>,

    /// Stop after this long, such as 500ms or 30s
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    duration: Option<Duration>,

    /// Keep only the frames that pass, such as 'bth.dest_qp == 0x11 && kind == rc-ack'
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,

    /// Take all traffic, not only RoCE, PFC and PAUSE
    #[arg(long)]
    all: bool,

    /// Keep only this much of each frame; 0 keeps all
    #[arg(short, long, value_name = "BYTES", value_parser = flags::number::<u32>)]
    snaplen: Option<u32>,

    /// The size of the ring in which frames wait to be read; 32M on an interface
    #[arg(long, value_name = "BYTES", value_parser = flags::number::<usize>)]
    ring_size: Option<usize>,

    #[command(flatten)]
    print: PrintFlags,

    #[command(flatten)]
    rotation: RotationFlags,

    #[command(flatten)]
    recorder: RecorderFlags,

    #[command(flatten)]
    mad: ListenFlags,

    #[command(flatten)]
    ud: UdFlags,

    #[command(flatten)]
    sniff: SniffFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rotating files")]
#[command(group = clap::ArgGroup::new("rotate").multiple(true).requires("write"))]
struct RotationFlags {
    /// Start a new file before one grows past this size, such as 100M
    #[arg(long, value_name = "BYTES", value_parser = count, group = "rotate")]
    rotate_size: Option<NonZeroU64>,

    /// Start a new file after this many frames
    #[arg(long, value_name = "N", value_parser = count, group = "rotate")]
    rotate_frames: Option<NonZeroU64>,

    /// Start a new file once one spans this long
    #[arg(long, value_name = "TIME", value_parser = flags::duration, group = "rotate")]
    rotate_every: Option<Duration>,

    /// Delete all but the latest N files of this run
    #[arg(long, value_name = "N", value_parser = count, requires = "rotate")]
    keep_files: Option<NonZeroU64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Flight recorder")]
struct RecorderFlags {
    /// Stop shortly after a frame matches, such as 'aeth.syndrome == nak-psn-sequence'
    #[arg(long, value_name = "EXPR")]
    stop_on: Option<String>,

    /// Hold only the latest N frames, and put them out at the match or at the end
    #[arg(long, value_name = "N", value_parser = count)]
    last: Option<NonZeroU64>,

    /// How many more frames to take after the match
    #[arg(long, value_name = "N", default_value = "100", requires = "stop_on")]
    #[arg(value_parser = flags::number::<u64>)]
    after: u64,

    /// How long to wait for those frames
    #[arg(long, value_name = "TIME", default_value = "1s", requires = "stop_on")]
    #[arg(value_parser = flags::duration)]
    linger: Duration,
}

const EXAMPLES: &str = "\
Examples:
  ibraw capture -i eth0
  ibraw capture -i eth0 -w traffic.pcap --duration 10s
  ibraw capture -i eth0 -c 20 --filter 'kind == rc-ack' --fields time,bth.psn
  ibraw capture -i eth0 -w - | wireshark -k -i -
  ibraw capture -i eth0 -w day.pcap --rotate-size 100M --keep-files 10
  ibraw capture -i raw:mlx5_0/1 -w bad.pcap --last 10000 --stop-on 'icrc == bad'";

fn count(text: &str) -> Result<NonZeroU64, Diagnostic> {
    NonZeroU64::new(flags::number(text)?).ok_or_else(|| Word::new(text).error("the least is 1"))
}

impl Args {
    fn options(&self) -> Options {
        let mut options = Options::monitor();
        options.all_traffic = self.all;
        options.snaplen = self.snaplen.filter(|&len| len > 0);
        options.ring_bytes = self.ring_size;
        self.mad.apply(&mut options);
        self.ud.apply(&mut options);
        self.sniff.apply(&mut options);
        options
    }

    fn capture(&self) -> Result<Capture> {
        let RecorderFlags { stop_on, last, after, linger } = &self.recorder;
        let mut capture = Capture::default();
        let stop_on = flags::filter("--stop-on", stop_on.as_deref())?;
        capture.trigger = stop_on.map(|filter| Trigger::new(filter, *after, *linger));
        capture.filter = flags::filter("--filter", self.filter.as_deref())?;
        (capture.snaplen, capture.last) = (self.options().snaplen, *last);
        (capture.count, capture.duration) = (self.count, self.duration);
        Ok(capture)
    }

    fn report(&self, captured: &Captured) {
        match captured.matched {
            Some(place) => {
                report::status(format_args!("--stop-on matched frame {place} of the output"))
            }
            None if self.recorder.stop_on.is_some() => report::status("--stop-on matched no frame"),
            None => {}
        }
        if let Some(written) = &captured.written
            && let Some(files) = written.files
        {
            let kept = self.rotation.keep_files.filter(|keep| keep.get() < files);
            let kept = kept.map(|keep| format!(" and kept {keep}")).unwrap_or_default();
            let (files, last) = (counted(files, "file"), &written.name);
            report::status(format_args!("wrote {files}{kept}; the last is {last}"));
        }
        let drops =
            captured.dropped.map_or("drops unknown".to_owned(), |count| format!("{count} dropped"));
        let mut totals = format!("{} captured, {drops}", counted(captured.frames, "frame"));
        for (count, fate) in [
            (captured.filtered_out, "filtered out"),
            (captured.forgotten, "older than --last"),
            (captured.unwritten, "not written"),
        ] {
            if count > 0 {
                totals.push_str(&format!(", {count} {fate}"));
            }
        }
        report::status(totals);
        if captured.dropped.is_some_and(|count| count > 0) {
            report::warning(
                "the capture has gaps; a larger --ring-size, a --snaplen, or -w in place of printing \
                 helps it keep up",
            );
        }
    }
}

impl RotationFlags {
    fn rotation(&self) -> Rotation {
        let mut rotation = Rotation::default();
        rotation.bytes = self.rotate_size.map(NonZeroU64::get);
        rotation.frames = self.rotate_frames;
        rotation.duration = self.rotate_every;
        rotation.keep = self.keep_files;
        rotation
    }
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let (capture, file) = (args.capture()?, args.write.as_deref());
    let rotation = args.rotation.rotation();
    let recorder = file.map(|path| Recorder::rotating(path, rotation, job())).transpose()?;
    let printer = args.print.beside(file, file.is_none(), Format::Summary)?;
    if recorder.as_ref().is_some_and(|file| !file.is_stdout()) {
        let has_end = args.count.is_some() || args.duration.is_some() || capture.trigger.is_some();
        stdout::outlive(if has_end { OtherWork::Finite } else { OtherWork::Endless });
    }
    let mut port = ibraw_rawqp::open(&args.port, &args.options())?;
    stop::catch_signals()?;
    let captured = capture.run(port.as_mut(), recorder, printer, job())?;
    args.report(&captured);
    Ok(captured.cut_short.map_or(Ok(Outcome::Done), Err)?)
}
