//! `peek`: the script waits while its caller reads the device's memory.

use ibraw_packets::Diagnostic;
use ibraw_packets::language::{Word, parse_number, words};

use crate::capability::PEEK;
use crate::interpreter::{Activity, Interpreter, Progress, Task};
use crate::limits::MAX_VALUE_BYTES;
use crate::value::Value;
use crate::{Error, ErrorKind};

/// The variable that gets the bytes.
const MEMORY: &str = "memory";

/// A `peek` that is waiting.
#[derive(Debug)]
pub(crate) struct Peek {
    pub(crate) address: u64,
    pub(crate) length: usize,
    /// The bytes, or why they cannot be read.
    pub(crate) answer: Option<Result<Vec<u8>, String>>,
}

impl Peek {
    /// Reads `ADDRESS LENGTH`.
    pub(crate) fn parse(text: &str) -> Result<Self, Diagnostic> {
        let [address, count] = words(text).take(3).collect::<Vec<_>>()[..] else {
            return Err(Word::new(text).error("write an address and a length, as in `peek $va 8`"));
        };
        let length = parse_number(count)?;
        if length > MAX_VALUE_BYTES {
            return Err(count.error(format!("this is past the limit of {MAX_VALUE_BYTES} bytes")));
        }
        Ok(Self { address: parse_number(address)?, length, answer: None })
    }
}

impl Interpreter {
    pub(crate) fn begin_peek(&mut self, text: &str) -> Result<Activity, Error> {
        self.scope.capabilities.require(PEEK)?;
        Ok(Activity { task: Task::Peek(Peek::parse(text)?), until: self.scope.now() })
    }

    pub(crate) fn resume_peek(
        &mut self,
        peek: &mut Peek,
        has_expired: bool,
    ) -> Result<Progress, Error> {
        let cause = match peek.answer.take() {
            Some(Ok(bytes)) if bytes.len() == peek.length => {
                self.scope.assign(Word::new(MEMORY), Value::Bytes(bytes))?;
                return Ok(Progress::Done);
            }
            Some(Ok(bytes)) => format!("{} bytes were given for {}", bytes.len(), peek.length),
            Some(Err(cause)) => cause,
            None if has_expired => "the target claims `peek`, but gave no bytes".to_owned(),
            None => return Ok(Progress::Waiting),
        };
        let message = format!("cannot read the memory at {:#x}: {cause}", peek.address);
        Err(Error::new(ErrorKind::Invalid, message))
    }
}
