//! What a script may ask for. Past a limit, the error names it.

/// Bytes in a script, with each file counted every time that it is included.
pub const MAX_SCRIPT_BYTES: usize = 16 << 20;
/// Bytes in a line, once its values are put in; and in all `ignore` lines that hold at one time.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// Includes in a script, with each counted every time that its own file is included.
pub const MAX_INCLUDES: usize = 10_000;
/// Includes within includes.
pub const MAX_INCLUDE_DEPTH: usize = 16;
/// Blocks of `repeat` and `if` within each other, in one file.
pub const MAX_REPEAT_DEPTH: usize = 16;
/// Operators, parentheses and slices in one expression.
pub const MAX_OPERATORS: usize = 64;
/// Variables at one time, besides those of the connections.
pub const MAX_VARIABLES: usize = 256;
/// Bytes that a variable can hold or be sliced from, and in the payload of an `ignore`.
pub const MAX_VALUE_BYTES: usize = 256 << 10;
/// Different `ignore` lines, and different defaults, at one time.
pub const MAX_RULES: usize = 256;
/// Connections that are open or have a name, at one time.
pub const MAX_CONNECTIONS: usize = 1024;
/// Bytes of received frames that no `expect` has taken yet, and of one expected message.
pub const MAX_WAITING_BYTES: usize = 64 << 20;
