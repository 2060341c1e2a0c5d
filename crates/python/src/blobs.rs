//! Python's readers and consumers of blobs.

use std::sync::Arc;

use futures::{StreamExt, stream};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rowsmith::ports::{BlobConsumer, BlobSource, ByteStream, Bytes, async_trait};
use rowsmith::{BlobDescriptor, Error, ErrorKind, Result};

use crate::call::{Watch, attempt};

type Parts = (String, u64, Option<u64>);

fn parts(descriptor: BlobDescriptor) -> Parts {
    (descriptor.uri, descriptor.offset, descriptor.length)
}

/// A function of a descriptor's parts that returns an iterator of bytes.
pub(crate) struct Reader(pub(crate) Py<PyAny>);

#[async_trait]
impl BlobSource for Reader {
    async fn open(&self, descriptor: &BlobDescriptor) -> Result<ByteStream> {
        let uri = descriptor.uri.clone();
        let failed = move |raised: PyErr| {
            Error::new(ErrorKind::Transport, format!("the reader of {uri} raised {raised}"))
                .with_source(raised)
        };
        let pieces = Python::attach(|py| {
            self.0.bind(py).call1(parts(descriptor.clone()))?.try_iter().map(Bound::unbind)
        })
        .map_err(&failed)?;
        let next = move || {
            let piece = Python::attach(|py| {
                pieces.bind(py).clone().next().map(|piece| Ok(piece?.extract::<PyBackedBytes>()?))
            });
            piece.map(|piece| piece.map(|piece| Bytes::copy_from_slice(&piece)).map_err(&failed))
        };
        Ok(stream::iter(std::iter::from_fn(next)).boxed())
    }
}

/// A function of a column's name and a descriptor's parts.
pub(crate) struct Consumer(pub(crate) Py<PyAny>, pub(crate) Arc<Watch>);

impl BlobConsumer for Consumer {
    fn accept(&self, column: &str, descriptor: Option<BlobDescriptor>) -> Result<()> {
        Python::attach(|py| self.0.call1(py, (column, descriptor.map(parts))).map(drop))
            .map_err(|raised| self.1.keep(raised))
    }
}

/// A descriptor as the value of a BLOB column.
#[pyfunction]
pub(crate) fn encode_descriptor(uri: String, offset: u64, length: Option<u64>) -> Vec<u8> {
    BlobDescriptor::new(uri, offset, length).to_bytes()
}

/// The parts of the descriptor that `value` is.
#[pyfunction]
pub(crate) fn decode_descriptor(py: Python<'_>, value: &[u8]) -> PyResult<Parts> {
    attempt(py, || BlobDescriptor::stored(value)).map(parts)
}
