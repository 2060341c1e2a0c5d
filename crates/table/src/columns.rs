//! Streams some columns of one data file in the table's present types.

use std::sync::Arc;

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::{DataType, SchemaRef};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;
use rowsmith_compute::{ArraysByName, batch_of, convert, sizing};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::data::{Decoder, OpenFile, Source};
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_ports::{Batches, Claim, Memory};

use crate::pace::{Demand, Pace, paces};
use crate::{Workers, holding};

/// Streams the `rows` of `file`, one part at a time. Each of `columns` is a column as stored, and
/// as wanted.
pub fn read_columns(
    file: &OpenFile,
    columns: Vec<(Field, Field)>,
    rows: &Arc<RoaringBitmap>,
    nanos: Nanos,
    (workers, pool): (Workers, &Memory),
) -> Batches {
    let demand = Demand::of(file, &columns, rows, workers);
    let (paces, reserved) = paces(&[demand], 1, &pool.step(Claim::Streaming));
    holding(read_at_pace(file, columns, rows, nanos, (workers, paces[0])), reserved)
}

/// Streams as [`read_columns`] does, for a caller who has reserved the memory for `pace`.
pub(crate) fn read_at_pace(
    file: &OpenFile,
    columns: Vec<(Field, Field)>,
    rows: &Arc<RoaringBitmap>,
    nanos: Nanos,
    (workers, pace): (Workers, Pace),
) -> Batches {
    let (stored, wanted): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let parts = file.parts(&stored, rows, pace.parts);
    let schema = arrow_types::schema(&wanted, nanos);
    let Pace { depth, step_bytes, .. } = pace;
    let source = file.source().clone();
    let reader = Arc::new(Reader { source, stored, wanted, schema, nanos, workers, step_bytes });
    let starter = Arc::clone(&reader);
    let first_steps = parts.map_ok(move |decoder| starter.step(decoder)).try_buffered(depth);
    first_steps.map_ok(move |first| reader.drain(first)).try_flatten().boxed()
}

struct Reader {
    source: Source,
    stored: Vec<Field>,
    wanted: Vec<Field>,
    schema: SchemaRef,
    nanos: Nanos,
    workers: Workers,
    step_bytes: usize,
}

/// Some batches, and the decoder if it has more.
type Step = (Vec<RecordBatch>, Option<Decoder>);

impl Reader {
    fn step(self: &Arc<Self>, mut decoder: Decoder) -> BoxFuture<'static, Result<Step>> {
        let reader = Arc::clone(self);
        self.workers.start(move || {
            let (mut batches, mut bytes) = (Vec::new(), 0);
            while bytes < reader.step_bytes {
                let Some(batch) = decoder.next().transpose()? else { return Ok((batches, None)) };
                let batch = reader.source.decoding(|| reader.convert(&batch))?;
                bytes += sizing::held_bytes(&batch);
                batches.push(batch);
            }
            Ok((batches, Some(decoder)))
        })
    }

    /// Streams the batches of `first` and of the steps after it, one step ahead.
    fn drain(self: &Arc<Self>, first: Step) -> Batches {
        let reader = Arc::clone(self);
        let first: BoxFuture<'static, _> = Box::pin(async { Ok(first) });
        let steps = stream::try_unfold(Some(first), move |pending| {
            let reader = Arc::clone(&reader);
            async move {
                let Some(pending) = pending else { return Ok::<_, Error>(None) };
                let (batches, rest): Step = pending.await?;
                Ok(Some((stream::iter(batches).map(Ok), rest.map(|rest| reader.step(rest)))))
            }
        });
        steps.try_flatten().boxed()
    }

    fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let absent = new_null_array(&DataType::Null, batch.num_rows());
        let arrays = ArraysByName::new(batch);
        let columns = self.stored.iter().zip(&self.wanted).map(|(stored, wanted)| {
            let array = arrays.get(&stored.name).unwrap_or(&absent);
            let zone = self.source.zone();
            convert::stored_in(array, &stored.data_type, wanted, self.nanos, zone).map_err(
                |error| match error.kind() {
                    ErrorKind::InvalidInput if stored.data_type == wanted.data_type => {
                        error.restated(ErrorKind::Corrupt, &error)
                    }
                    ErrorKind::InvalidInput => error.restated(ErrorKind::Unsupported, &error),
                    _ => error,
                },
            )
        });
        batch_of(&self.schema, columns.collect::<Result<_>>()?, batch.num_rows())
    }
}
