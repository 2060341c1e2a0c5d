//! The `rowsmith` command.

/// The system's allocator keeps freed memory per thread, which takes several times the limit.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    rowsmith_cli::run(std::env::args_os()).into()
}
