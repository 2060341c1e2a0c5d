//! The `rowsmith` command, as a function that the Python package calls too. It only translates:
//! arguments into calls of the `rowsmith` crate, and results into text.

mod args;
mod commands;
mod output;
mod watch;

use std::ffi::OsString;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use rowsmith::{Error, ErrorKind, Result};

use crate::args::Cli;
use crate::watch::Watch;

/// Runs the command line `args`, whose first is the program's name, and returns the exit code.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let parsed = Cli::command()
        .try_get_matches_from(args)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, table_in(&matches))));
    let (cli, table) = match parsed {
        Ok(parsed) => parsed,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { exit_code(ErrorKind::InvalidInput) } else { 0 };
        }
    };
    let _ = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .event_format(output::AsNote)
        .try_init();
    // A decoder that panics on a damaged file is reported as an error that names the file.
    std::panic::set_hook(Box::new(|_| {}));
    let wants_json = cli.json;
    let outcome = catch_unwind(AssertUnwindSafe(|| execute(cli, table))).unwrap_or_else(|panic| {
        let said =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::internal(format!("internal error: {}", said.unwrap_or("unknown"))))
    });
    match outcome {
        Ok(()) => 0,
        Err(error) if error == output::closed_pipe() => 0,
        Err(error) => {
            let text = match wants_json {
                true => serde_json::json!({"error": error.to_string(), "kind": error.kind()})
                    .to_string(),
                false => format!("error: {}", output::printable(&error.to_string())),
            };
            let _ = writeln!(std::io::stderr(), "{text}");
            exit_code(error.kind())
        }
    }
}

/// The TABLE that the verb is given, if it takes one.
fn table_in(matches: &ArgMatches) -> Option<String> {
    let own = matches.try_get_one::<String>("table").ok().flatten().cloned();
    own.or_else(|| table_in(matches.subcommand()?.1))
}

fn execute(cli: Cli, table: Option<String>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .map_err(Error::internal)?;
    let outcome = runtime.block_on(async {
        let watch = Watch::start();
        if let Some(seconds) = cli.progress {
            watch.log_every(Duration::from_secs(seconds));
        }
        let outcome = commands::dispatch(cli, table.as_deref(), &watch).await;
        watch.clear();
        outcome
    });
    // A thread may still be waiting for standard input.
    runtime.shutdown_background();
    outcome
}

fn exit_code(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::InvalidInput => 2,
        ErrorKind::NotFound => 3,
        ErrorKind::AlreadyExists => 4,
        ErrorKind::Unsupported => 5,
        ErrorKind::Conflict => 6,
        ErrorKind::OutcomeUnknown => 7,
        ErrorKind::PermissionDenied => 8,
        ErrorKind::Transport => 9,
        ErrorKind::Corrupt => 10,
        ErrorKind::Cancelled => 130,
        _ => 1,
    }
}
