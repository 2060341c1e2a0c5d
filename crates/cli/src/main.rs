//! The `rowsmith` command.

// Decoding allocates and frees large buffers, which the system allocator maps afresh each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    rowsmith_cli::run(std::env::args_os()).into()
}
