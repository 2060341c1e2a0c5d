//! The `rowsmith` command.

fn main() -> std::process::ExitCode {
    rowsmith_cli::run(std::env::args_os()).into()
}
