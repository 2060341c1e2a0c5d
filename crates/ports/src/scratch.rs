//! Room for what does not fit in memory.

use std::io::{Read, Seek, Write};

/// A file that only this process can reach. Its space is freed when it is dropped, and also when
/// the process is killed.
pub trait ScratchFile: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> ScratchFile for T {}

/// Makes files for an operation's intermediate rows. Its calls may block.
#[cfg_attr(feature = "mocks", mockall::automock)]
pub trait Scratch: Send + Sync {
    /// Where the files are, for an error message.
    fn place(&self) -> String;

    /// A new, empty file.
    fn file(&self) -> std::io::Result<Box<dyn ScratchFile>>;
}
