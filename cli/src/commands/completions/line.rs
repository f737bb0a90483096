//! What may stand at the end of a command line. File names are left to the shell.

use std::ffi::OsStr;

use clap::{Arg, CommandFactory, ValueHint};
use clap_complete::engine::{self, ArgValueCompleter, CompletionCandidate};
use ibraw_packets::Kind;

use super::{Candidate, ports, words};

/// The candidates for the last word of `line`, or for its `tail`.
pub(super) fn complete(line: &str, tail: Option<&str>) -> Vec<Candidate> {
    let Some((earlier, typed)) = split(line) else { return Vec::new() };
    let Some(kept) = typed.strip_suffix(tail.unwrap_or(&typed)) else { return Vec::new() };
    crate::headers::declare_quietly(&earlier);
    let kind = earlier.iter().skip(2).find_map(|word| Kind::named(word));
    let mut command = crate::Cli::command()
        .mut_subcommands(|command| command.mut_args(|arg| with_completer(arg, kind)));

    let all = earlier.iter().chain([&typed]).map(Into::into).collect();
    let found = engine::complete(&mut command, all, earlier.len(), None).unwrap_or_default();
    let candidate = |found: &CompletionCandidate| {
        let word = found.get_value().to_str()?;
        // Flags wait for a dash, or they would hide the file names.
        let is_wanted = !found.is_hide_set() && word.starts_with('-') == typed.starts_with('-');
        let meaning = found.get_help().map(ToString::to_string).unwrap_or_default();
        Some(Candidate::new(word.strip_prefix(kept).filter(|_| is_wanted)?, &meaning))
    };
    found.iter().filter_map(candidate).collect()
}

/// The earlier words and the last one, which may be empty or inside an open quote.
fn split(line: &str) -> Option<(Vec<String>, String)> {
    const CURSOR: char = '\u{1}';
    let close = |quote| shlex::split(&format!("{line}{CURSOR}{quote}"));
    let mut earlier = ["", "'", "\""].into_iter().find_map(close)?;
    let typed = earlier.pop()?.strip_suffix(CURSOR)?.to_owned();
    Some((earlier, typed))
}

fn with_completer(arg: Arg, kind: Option<Kind>) -> Arg {
    let value_name = arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str());
    let source: fn(&str, Option<Kind>) -> Vec<Candidate> = match value_name.unwrap_or_default() {
        "FRAME" => words::frame,
        "HEADER|KIND" => |_, _| words::headers_and_kinds(),
        "EXPR" => |typed, _| words::filter(typed),
        "FIELDS" => |typed, _| words::columns(typed),
        "FIELD=VALUE" => |typed, _| words::edit(typed, '='),
        "FIELD:OLD=NEW" => |typed, _| words::edit(typed, ':'),
        "LINK" => |_, _| words::links(),
        "CLASSES" => |_, _| words::values("mad.class", None),
        "METHODS" => |_, _| words::values("mad.method", None),
        "PORT" => |_, _| ports::all(),
        _ if arg.get_action().takes_values() => return arg.value_hint(ValueHint::Other),
        _ => return arg,
    };
    arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
        let typed = typed.to_string_lossy();
        let fitting = source(&typed, kind).into_iter().filter(|it| it.word.starts_with(&*typed));
        fitting.map(|it| CompletionCandidate::new(it.word).help(Some(it.meaning.into()))).collect()
    }))
}
