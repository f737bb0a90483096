//! The rules of `ibraw check`, a frame at a time.

use std::collections::VecDeque;
use std::ffi::{c_char, c_int};

use ibraw_check::{Checker, Finding, Rule, Severity};
use ibraw_packets::language::Word;
use ibraw_packets::{Diagnostic, Packet, Timestamp};
use ibraw_storage::StorageRules;

use crate::boundary::{
    check_unread, free, handle, new_handle, record, status, store, text, with_texts,
};
use crate::settings::Settings;

const FINISHED: &str = "the checker has finished";

/// Judges both directions of a link.
pub struct IbrawChecker {
    /// Gone once it has finished.
    checker: Option<Checker>,
    frames: u64,
    findings: VecDeque<Finding>,
}

fn parse_rules(list: Word<'_>) -> Result<Vec<Rule>, Diagnostic> {
    let rule = |name| {
        Rule::named(name).ok_or_else(|| {
            let names = Rule::ALL.iter().map(|rule| rule.name());
            let error = list.error(format!("{} is not a rule", Word::new(name)));
            error.with_nearest(name, names, "`ibraw check --list-rules` has them")
        })
    };
    list.text().split(',').map(rule).collect()
}

/// Makes a checker from settings such as `strict=1 ignore=nak,timeout`. Strict says that it is shown
/// every frame, exactly, as in a simulation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_checker_new(settings: *const c_char) -> *mut IbrawChecker {
    new_handle(|| {
        // SAFETY: the header's rules.
        let mut settings = Settings::parse(unsafe { text(settings) }?)?;
        let checker = Checker::new().with_upper_layer(StorageRules::new());
        let checker = checker.ignoring(settings.get("ignore", parse_rules)?.unwrap_or_default());
        let checker = if settings.flag("strict")? { checker.strict() } else { checker };
        settings.finish()?;
        Ok(IbrawChecker { checker: Some(checker), frames: 0, findings: VecDeque::new() })
    })
}

/// Shows it the next frame of either direction. Frames count from 1. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_checker_check(
    checker: *mut IbrawChecker,
    now_ns: u64,
    link: c_int,
    frame: *const u8,
    length: c_int,
) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (own, frame) = unsafe { (handle(checker)?, record(link, frame, length)?) };
        check_unread(own.findings.len(), "findings")?;
        let (checker, mut found) = (own.checker.as_mut().ok_or(FINISHED)?, Vec::new());
        own.frames += 1;
        checker.check(own.frames, &Packet::new(frame.at(Timestamp(now_ns))), &mut found);
        own.findings.extend(found);
        Ok(0)
    })
}

/// Says that no more frames come, which settles what was open, such as a request with no answer.
/// Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_checker_finish(checker: *mut IbrawChecker) -> c_int {
    status(|| {
        // SAFETY: the header's rules.
        let (own, mut found) = (unsafe { handle(checker) }?, Vec::new());
        own.checker.take().ok_or(FINISHED)?.finish(&mut found);
        own.findings.extend(found);
        Ok(0)
    })
}

/// Takes the oldest finding. Returns 1 for an error, 0 for a warning, and IBRAW_NONE if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_checker_finding(
    checker: *mut IbrawChecker,
    frame: *mut u64,
    rule: *mut *const c_char,
    message: *mut *const c_char,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        with_texts([rule, message], || {
            Ok(handle(checker)?.findings.pop_front().map(|finding| {
                store(frame, finding.frame);
                let is_error = finding.severity == Severity::Error;
                (is_error.into(), [finding.rule.name().to_owned(), finding.message])
            }))
        })
    }
}

/// Frees a checker, unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ibraw_checker_free(checker: *mut IbrawChecker) {
    // SAFETY: the header's rules.
    unsafe { free(checker) }
}
