//! Reads parts of the blobs that descriptors name.

use bytes::Bytes;
use rowsmith_domain::Result;
use rowsmith_domain::blob::BlobDescriptor;
use rowsmith_domain::plan::Plan;
use rowsmith_ports::{Job, Work};

use crate::reading::select;
use crate::table::Handle;

/// Reads what a scan would give for a descriptor. One outside the table needs a source of blobs.
pub struct BlobReader(Job);

impl BlobReader {
    /// A descriptor can name any of the table's files, so nothing may be hidden from the caller.
    pub async fn new(handle: &Handle) -> Result<Self> {
        let table = handle.open().await?;
        table.authorize().await?;
        let plan = Plan::new(table.table().clone(), table.schema.clone());
        Ok(Self(select(&table, Work::Read, plan).await?.job))
    }

    /// How many bytes `descriptor` stands for.
    pub async fn size(&self, descriptor: &BlobDescriptor) -> Result<u64> {
        rowsmith_table::blob_size(&self.0, descriptor).await
    }

    /// Those bytes.
    pub async fn read(&self, descriptor: &BlobDescriptor) -> Result<Bytes> {
        rowsmith_table::blob_bytes(&self.0, descriptor).await
    }
}
