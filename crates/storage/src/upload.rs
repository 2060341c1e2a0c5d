//! A file written in parts, in the background.

use async_trait::async_trait;
use bytes::Bytes;
use object_store::{MultipartUpload, WriteMultipart};
use rowsmith_domain::Result;
use rowsmith_domain::location::Location;
use rowsmith_ports::Upload;

use crate::store::failure;

const PART_BYTES: usize = 8 << 20;
const PARTS_UNDER_WAY: usize = 4;

pub(crate) struct PartUpload {
    file: Location,
    parts: WriteMultipart,
}

impl PartUpload {
    pub(crate) fn new(file: Location, upload: Box<dyn MultipartUpload>) -> Self {
        Self { file, parts: WriteMultipart::new_with_chunk_size(upload, PART_BYTES) }
    }
}

#[async_trait]
impl Upload for PartUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        for piece in pieces {
            self.parts
                .wait_for_capacity(PARTS_UNDER_WAY)
                .await
                .map_err(|error| failure(&self.file, &error))?;
            self.parts.put(piece);
        }
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        self.parts.finish().await.map(drop).map_err(|error| failure(&self.file, &error))
    }
}
