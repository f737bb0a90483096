//! Flags of the `mad:` route.

use ibraw_packets::language::{self, Word};
use ibraw_packets::layout::FieldPath;
use ibraw_packets::mad::{Class, Mad, Method};
use ibraw_packets::{Diagnostic, Value};
use ibraw_rawqp::Options;
use ibraw_rawqp::mad::{Listener, MAX_WINDOW};

use crate::flags;

const HEADING: &str = "On a mad: port";

#[derive(clap::Args)]
pub(crate) struct MadFlags {
    /// How many requests are in flight at once [default: 32]
    #[arg(long, value_name = "N", value_parser = window, help_heading = HEADING)]
    window: Option<usize>,

    /// Let a Set through QP0, which can take a fabric down
    #[arg(long, help_heading = HEADING)]
    allow_set: bool,

    /// Keep the kernel out of RMPP: pass segments and ACKs one by one, as they are
    #[arg(long, help_heading = HEADING)]
    raw_rmpp: bool,
}

impl MadFlags {
    /// Changes the settings that were given.
    pub(crate) fn apply(&self, options: &mut Options) {
        let mad = &mut options.mad;
        mad.window = self.window.unwrap_or(mad.window);
        mad.allow_set = self.allow_set;
        mad.raw_rmpp = self.raw_rmpp;
    }
}

#[derive(clap::Args)]
pub(crate) struct ListenFlags {
    /// Receive the unsolicited MADs of these classes: smp, sa, 0x31, ...
    #[arg(long = "class", value_name = "CLASSES", value_delimiter = ',', value_parser = class, help_heading = HEADING)]
    classes: Vec<Class>,

    /// Only with these methods: trap, report, get, ...
    #[arg(long = "method", value_name = "METHODS", value_delimiter = ',', value_parser = method, requires = "classes", help_heading = HEADING)]
    methods: Vec<Method>,

    /// In this class version, and not today's
    #[arg(long, value_name = "N", value_parser = flags::number::<u8>, requires = "classes", help_heading = HEADING)]
    class_version: Option<u8>,

    /// Of this vendor, which the classes 0x30 to 0x4f need
    #[arg(long, value_name = "N", value_parser = flags::number::<u32>, requires = "classes", help_heading = HEADING)]
    oui: Option<u32>,

    /// Mark the port as a subnet manager's meanwhile; ibsim delivers to no other
    #[arg(long, requires = "classes", help_heading = HEADING)]
    as_sm: bool,
}

impl ListenFlags {
    pub(crate) fn apply(&self, options: &mut Options) {
        for class in &self.classes {
            let mut listener = Listener::new(*class);
            listener.version = self.class_version.unwrap_or(listener.version);
            listener.oui = self.oui;
            listener.methods.clone_from(&self.methods);
            if !options.mad.listeners.contains(&listener) {
                options.mad.listeners.push(listener);
            }
        }
        options.mad.as_sm = self.as_sm;
    }
}

fn window(text: &str) -> Result<usize, Diagnostic> {
    match flags::number(text)? {
        size @ 1..=MAX_WINDOW => Ok(size),
        _ => Err(Diagnostic::new(0..text.len(), format!("it holds 1 to {MAX_WINDOW} requests"))),
    }
}

fn class(text: &str) -> Result<Class, Diagnostic> {
    byte(Mad::CLASS.path(), text).map(Class)
}

fn method(text: &str) -> Result<Method, Diagnostic> {
    byte(Mad::METHOD.path(), text).map(Method)
}

/// A name or a number, as the frame language reads it for `field`.
fn byte(field: FieldPath, text: &str) -> Result<u8, Diagnostic> {
    match language::parse_value(field, Word::new(text))? {
        Value::Number(number) => Ok(number as u8),
        _ => flags::number(text),
    }
}
