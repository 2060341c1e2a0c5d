//! The fuzz target. `ROWSMITH_PARSER` picks the parser; see `cargo xtask fuzz`.
#![cfg_attr(fuzzing, no_main)]
#![expect(clippy::unwrap_used, reason = "a fuzz target fails by panicking")]

use std::sync::LazyLock;

use rowsmith_fuzz::Parser;

static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let parser = Parser::named(&std::env::var("ROWSMITH_PARSER").unwrap()).unwrap();
    // The decoding libraries panic on some damage, and Rowsmith turns that into an error.
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("registry")) {
            abort(panic);
        }
    }));
    parser
});

libfuzzer_sys::fuzz_target!(|changes: &[u8]| drop(PARSER.feed_damaged(changes)));

/// Under cargo-fuzz, the fuzzer's engine has the `main`.
#[cfg(not(fuzzing))]
fn main() -> Result<(), &'static str> {
    Err("run `cargo xtask fuzz` instead")
}
