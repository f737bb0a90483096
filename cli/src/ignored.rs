//! Warns of each flag that was given and can have no effect. It is no error, so that one set of
//! flags can serve several kinds of port.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

use crate::report;

/// One subcommand as the user typed it.
struct Given<'a> {
    command: &'a Command,
    matches: &'a ArgMatches,
}

pub(crate) fn warn(root: &Command, matches: &ArgMatches) {
    let Some((name, matches)) = matches.subcommand() else { return };
    let Some(command) = root.find_subcommand(name) else { return };
    let given = Given { command, matches };
    for flag in command.get_arguments().filter(|flag| given.is_typed(flag)) {
        if let (Some(long), Some(when)) = (flag.get_long(), given.why_ignored(flag)) {
            let short = flag.get_short().map(|short| format!(" (-{short})")).unwrap_or_default();
            report::warning(format_args!("--{long}{short} has no effect {when}"));
        }
    }
}

impl Given<'_> {
    fn why_ignored(&self, flag: &Arg) -> Option<String> {
        // A heading such as "On a mad: port" names the routes that its flags are for.
        let is_selftests_peer = self.command.get_name() == "selftest" && self.has("peer");
        let route = self.route_of(if is_selftests_peer { "peer" } else { "interface" });
        if let Some(routes) = flag.get_help_heading().and_then(|it| it.strip_prefix("On "))
            && route.as_ref().is_none_or(|route| !routes.split([' ', ',']).any(|it| it == route))
        {
            return Some(format!("without {routes}"));
        }
        let route = route.as_deref();
        let format = self.value("format").unwrap_or_default();
        let transport = self.value("transport").unwrap_or_else(|| "rc".to_owned());
        let has_outlet = route.is_some() || self.has("write");
        let when = match (self.command.get_name(), flag.get_long()?) {
            (_, "threads" | "ring-size") if route == Some("mad:") => "on a mad: port",
            (_, "threads") if matches!(route, Some("rc:" | "uc:")) => "on a port with one QP",
            (_, "all") if matches!(route, Some("mad:" | "ud:" | "sniff:")) => {
                "on a port that is sent only RDMA"
            }
            ("send" | "replay", "ud-qkey" | "ud-pkey") => {
                "on what is sent; each frame has its own deth.qkey and bth.pkey"
            }
            ("send" | "replay", "ud-join") => "in a command that only sends",
            ("capture" | "check", "ud-psn") => "in a command that only receives",
            (_, "rate" | "speed") if format == "hex" && !has_outlet => "on hex, which has no times",
            ("fields" | "devices" | "man" | "completions", "roce-port" | "dc" | "rd") => {
                "in a command that reads no frames"
            }
            ("devices" | "man" | "completions", "headers") => "in a command that names no headers",
            (_, "no-unwrap") if route.is_none() => "without a port",
            (_, "color") if self.value("color")? == "always" && !self.prints_colour() => {
                "without --format tree"
            }
            ("run", "junit" | "write" | "seed" | "within" | "silence") if route.is_none() => {
                "when no script is run"
            }
            ("run", "supports" | "lacks" | "reset" | "peek") if route.is_none() => {
                "when no script is run"
            }
            ("bridge", "queue" | "ecn-above") if !self.has("rate") => "without --rate",
            ("bridge", "seed") if !self.has("fault") => "without --fault",
            ("run", "var") if self.has("list") || self.has("export") => "when no script is run",
            ("run", "skip") if self.has("export") => "on --export, which writes every case",
            ("respond", "send-psn" | "ack-timeout") if !self.has("echo") => "without --echo",
            ("respond", "ack-timeout") if transport != "rc" => "on a QP that gets no ACKs",
            ("respond", "psn" | "region-size" | "va" | "rkey" | "access")
                if transport == "ud" && !self.has("cm-port") =>
            {
                "on a UD QP"
            }
            ("respond", "rnr-timer") if transport != "rc" && !self.has("cm-port") => {
                "on a QP that sends no NAKs"
            }
            _ => return None,
        };
        Some(when.to_owned())
    }

    fn prints_colour(&self) -> bool {
        let prints_unasked =
            self.route().map_or(!self.has("write"), |route| route == "mad:" || route == "rc:");
        let is_tree_by_default = self.command.get_name() == "send" && prints_unasked;
        let is_tree = self.value("format").map_or(is_tree_by_default, |format| format == "tree");
        (is_tree && !self.has("fields")) || self.has("explain-icrc")
    }

    /// The port's prefix, such as `mad:`; empty for a plain interface.
    fn route(&self) -> Option<String> {
        self.route_of("interface")
    }

    fn route_of(&self, long: &str) -> Option<String> {
        let port = self.value(long)?;
        Some(port[..port.find(':').map_or(0, |colon| colon + 1)].to_owned())
    }

    fn is_typed(&self, flag: &Arg) -> bool {
        self.matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
    }

    fn typed(&self, long: &str) -> Option<&Arg> {
        self.command.get_arguments().find(|it| it.get_long() == Some(long) && self.is_typed(it))
    }

    fn has(&self, long: &str) -> bool {
        self.typed(long).is_some()
    }

    fn value(&self, long: &str) -> Option<String> {
        let value = self.matches.get_raw(self.typed(long)?.get_id().as_str())?.next()?;
        Some(value.to_string_lossy().to_lowercase())
    }
}
