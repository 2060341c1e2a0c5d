//! The fuzz target. `ROWSMITH_PARSER` picks the parser; see `cargo xtask fuzz`.
#![cfg_attr(fuzzing, no_main)]
#![expect(clippy::unwrap_used, reason = "a fuzz target fails by panicking")]

use std::backtrace::Backtrace;
use std::panic::PanicHookInfo;
use std::sync::LazyLock;

use rowsmith_fuzz::Parser;

static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let parser = Parser::named(&std::env::var("ROWSMITH_PARSER").unwrap()).unwrap();
    // The decoding libraries panic on some damage, and Rowsmith turns that into an error.
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !is_in_library(panic) {
            abort(panic);
        }
    }));
    parser
});

/// Whether a dependency panicked, or called the part of the standard library that did.
fn is_in_library(panic: &PanicHookInfo<'_>) -> bool {
    let file = panic.location().unwrap().file();
    if !file.starts_with("/rustc/") {
        return file.contains("registry");
    }
    let trace = Backtrace::force_capture().to_string();
    let mut files = trace.lines().filter_map(|line| line.trim_start().strip_prefix("at "));
    let caller = files.find(|file| !file.starts_with("/rustc/") && !file.contains("parsers.rs"));
    caller.is_some_and(|file| file.contains("registry"))
}

libfuzzer_sys::fuzz_target!(|changes: &[u8]| drop(PARSER.feed_damaged(changes)));

/// Under cargo-fuzz, the fuzzer's engine has the `main`.
#[cfg(not(fuzzing))]
fn main() -> Result<(), &'static str> {
    Err("run `cargo xtask fuzz` instead")
}
