//! Scratch files in memory, which count themselves and share a disk of limited size.

use std::io::{Cursor, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rowsmith::Table;
use rowsmith::ports::{Scratch, ScratchFile};
use rowsmith_testkit::Sandbox;

#[derive(Clone)]
pub(crate) struct Disk {
    free_bytes: Arc<AtomicUsize>,
    open: Arc<()>,
}

struct DiskFile(Cursor<Vec<u8>>, Disk);

impl Disk {
    pub(crate) fn with_room_for(bytes: usize) -> Self {
        Self { free_bytes: Arc::new(bytes.into()), open: Arc::default() }
    }

    /// `table` with its scratch files here.
    pub(crate) async fn serving(&self, sandbox: &Sandbox, table: &Table) -> Table {
        let session = sandbox.session.clone().with_scratch(Arc::new(self.clone()));
        session.open(table.location()).await.unwrap()
    }

    /// Call it once the table from [`serving`](Self::serving) is gone.
    pub(crate) fn open_files(&self) -> usize {
        Arc::strong_count(&self.open) - 1
    }
}

impl Scratch for Disk {
    fn place(&self) -> String {
        "the test's disk".to_owned()
    }

    fn file(&self) -> std::io::Result<Box<dyn ScratchFile>> {
        Ok(Box::new(DiskFile(Cursor::default(), self.clone())))
    }
}

impl Write for DiskFile {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let taken = self.1.free_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| {
            free.checked_sub(bytes.len())
        });
        taken.map_err(|_| std::io::ErrorKind::StorageFull.into()).and_then(|_| self.0.write(bytes))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Read for DiskFile {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(bytes)
    }
}

impl Seek for DiskFile {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        self.0.seek(to)
    }
}
