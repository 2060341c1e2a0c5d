//! Global indexes, and the indexes of single data files.

use rowsmith::adapters::ObjectStorage;
use rowsmith::arrow::array::ArrayRef;
use rowsmith::ports::{DataFile, Datum, Location, Storage, Test};
use rowsmith::{Comparison, Result, Schema};
use rowsmith_domain::options::FileIndex;
use rowsmith_format::index::file::{self, EntryBatches, IndexCheck, StoredIndexes, Values};
use rowsmith_format::index::{Sealer, check_sealed};

use crate::files::{PET_ROWS, pets, pets_with};
use crate::fixture::TABLE;
use crate::tasks::shard;
use crate::{Fixture, Sample, block_on};

/// Every kind, with blocks and chunks so small that there are several.
const FILE_INDEXES: [(&str, &str); 8] = [
    ("file-index.bloom-filter.columns", "id"),
    ("file-index.bloom-filter.id.items", "8"),
    ("file-index.bitmap.columns", "id,label"),
    ("file-index.bitmap.id.version", "1"),
    ("file-index.bitmap.label.index-block-size", "64b"),
    ("file-index.range-bitmap.columns", "id,label"),
    ("file-index.range-bitmap.id.chunk-size", "16b"),
    ("file-index.bsi.columns", "id"),
];

pub(crate) fn btree() -> Vec<Sample> {
    vec![Sample::file(&Fixture::of_version("1"), "btree-", async |storage: ObjectStorage| {
        let scan = Fixture::open(&storage).await?.scan().columns(["id"]);
        scan.filter_sql("id < 5 OR id IS NULL")?.await?.into_batches().await.map(drop)
    })]
}

pub(crate) fn file_index() -> Vec<Sample> {
    let schema = Schema::create(pets_with(&FILE_INDEXES), 0).unwrap();
    let indexes = FileIndex::all_of(&schema).unwrap();
    let mut samples = Vec::from_iter(indexes.into_iter().map(embedded_index));
    samples.push(seal());
    samples
}

fn embedded_index(index: FileIndex) -> Sample {
    let column = pets().column_by_name(&index.column.name).cloned().unwrap();
    let batch = file::entries(&index, &column, 0).unwrap().unwrap();
    let entries = || -> EntryBatches { Box::new(std::iter::once(Ok(batch.clone()))) };
    let values = Values { rows: PET_ROWS, memory: 1 << 20, entries: &entries };
    let mut body = Vec::<u8>::new();
    let size = file::write(&index, &values, &mut body).unwrap().unwrap();
    let sound = [file::head(&[(&index, size)]).unwrap(), body].concat();
    Sample::bytes(sound, move |input| block_on(ask(input, &index, &column))).keeping_size()
}

/// Puts each kind of question to the `stored` index, and holds it against its `column`.
async fn ask(stored: &[u8], index: &FileIndex, column: &ArrayRef) -> Result<()> {
    let mut data = DataFile::default();
    data.name = "data.parquet".to_owned();
    data.rows = PET_ROWS.into();
    data.embedded_index = Some(stored.to_vec());
    let storage = ObjectStorage::memory();
    let opened = StoredIndexes::open(&storage, &data, &Location::new(TABLE)).await?;
    let Some(indexes) = opened else { return Ok(()) };
    let value = if index.values.is_text() { Datum::Text("pet 3".into()) } else { Datum::Int(1) };
    for listed in indexes.listed() {
        let Some(loaded) = indexes.load(&storage, listed, &index.values).await? else { continue };
        loaded.rows(&Test::Null { negated: false })?;
        for comparison in [Comparison::Equal, Comparison::NotEqual, Comparison::Less] {
            loaded.rows(&Test::Compare(comparison, value.clone()))?;
        }
        let mut check = IndexCheck::new(loaded, None);
        check.observe(column)?;
        check.is_true()?;
    }
    Ok(())
}

/// The checksums at the end of a vector or full-text index.
fn seal() -> Sample {
    let content = b"an index";
    let mut sealer = Sealer::default();
    sealer.observe(content);
    let sound = [content.to_vec(), sealer.finish()].concat();
    let shard = shard();
    Sample::bytes(sound, move |input| {
        let index = shard.built(Location::new("/tmp/a.index"), input.len() as u64, 1, Vec::new());
        block_on(async {
            let storage = ObjectStorage::memory();
            storage.write(&index.file, input.to_vec().into()).await?;
            check_sealed(&storage, &index).await
        })
    })
}
