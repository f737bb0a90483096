//! The `ibraw` command.

fn main() -> std::process::ExitCode {
    ibraw::run(std::env::args_os(), None).into()
}
