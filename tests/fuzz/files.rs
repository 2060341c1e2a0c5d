//! A table's data files, deletion vectors and Iceberg metadata.

use std::sync::Arc;

use rowsmith::adapters::{ObjectStorage, RandomIds};
use rowsmith::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use rowsmith::ports::{Location, Storage, Zone};
use rowsmith::{Error, Plan, Result, SnapshotId, TableDefinition};
use rowsmith_format::data::{Encoding, OpenFile, Reading};
use rowsmith_format::deletion::deleted_rows;
use rowsmith_format::iceberg::Folder;

use crate::fixture::TABLE;
use crate::texts::input_file;
use crate::{Fixture, Sample, column};

pub(crate) const PET_ROWS: u32 = 12;

/// Ascending ids and labels, with repeats and nulls.
pub(crate) fn pets() -> RecordBatch {
    let ids = Vec::from_iter((0..PET_ROWS).map(|n| (n % 5 > 0).then_some(i64::from(n / 2) - 2)));
    let labels = ids.iter().map(|id| id.map(|id| format!("pet {}", id + 2)));
    let labels: ArrayRef = Arc::new(StringArray::from_iter(labels));
    let ids: ArrayRef = Arc::new(Int64Array::from(ids));
    RecordBatch::try_from_iter([("id", ids), ("label", labels)]).unwrap()
}

/// A table for [`pets`].
pub(crate) fn pets_with(options: &[(&str, &str)]) -> TableDefinition {
    let bare = TableDefinition::new([column("id", "BIGINT"), column("label", "STRING")]);
    options.iter().fold(bare, |so_far, (key, value)| so_far.option(*key, *value))
}

pub(crate) fn deletions() -> Vec<Sample> {
    let fixture = Fixture::of_version("1");
    let group = fixture.parsed_plan().groups.remove(0);
    let file = group.deletions.as_ref().unwrap().file.clone();
    vec![Sample::file(&fixture, file.name(), async move |storage: ObjectStorage| {
        deleted_rows(&storage, &group).await.map(drop)
    })]
}

pub(crate) fn blobs() -> Vec<Sample> {
    let fixture = Fixture::of_version("1");
    let group = fixture.parsed_plan().groups.remove(0);
    let name = group.files().find(|file| file.is_dedicated()).unwrap().name.clone();
    vec![updated_file(&fixture, &name)]
}

pub(crate) fn pages() -> Vec<Sample> {
    let fixture = Fixture::of_version("1");
    let name = fixture.parsed_plan().groups.remove(0).anchor.name;
    let with_blooms = [
        ("parquet.bloom.filter.enabled", "true"),
        ("parquet.bloom.filter.expected.ndv#id", "8"),
        ("parquet.bloom.filter.expected.ndv#label", "8"),
    ];
    vec![
        updated_file(&fixture, &name),
        searched_file(&with_blooms),
        searched_file(&[("file.format", "avro"), ("file.compression", "none")]),
    ]
}

/// As a table's data file, and as a file that is loaded.
pub(crate) fn orc() -> Vec<Sample> {
    let options = [("file.format", "orc"), ("file.compression", "none")];
    let fixture = Fixture::written(pets_with(&options), pets());
    let content = fixture.content(&fixture.find(".orc")).to_vec();
    vec![searched_file(&options), input_file("rows.orc", content)]
}

fn updated_file(fixture: &Fixture, name: &str) -> Sample {
    let plan = fixture.parsed_plan();
    Sample::file(fixture, name, async move |storage: ObjectStorage| {
        update_and_scan(&storage, plan.clone()).await
    })
}

/// Stages an update of one cell, and reads all rows whether or not that fails.
pub(crate) async fn update_and_scan(storage: &ObjectStorage, plan: Plan) -> Result<()> {
    let new_label = RecordBatch::try_from_iter([
        ("_ROW_ID", Arc::new(Int64Array::from(vec![9])) as ArrayRef),
        ("label", Arc::new(StringArray::from(vec!["owl"]))),
    ]);
    let table = Fixture::open(storage).await?.with_plan(plan)?;
    let staged = table.write_builder().updater().await?.update(new_label.unwrap()).await;
    table.scan().await?.into_batches().await.and(staged).map(drop)
}

fn searched_file(options: &[(&str, &str)]) -> Sample {
    let fixture = Fixture::written(pets_with(options), pets());
    let plan = fixture.parsed_plan();
    let name = plan.groups[0].anchor.name.clone();
    Sample::file(&fixture, &name, async move |storage: ObjectStorage| {
        let scan = Fixture::open(&storage).await?.with_plan(plan.clone())?.scan();
        scan.filter_sql("id = 1 AND label = 'pet 3'")?.await?.into_batches().await.map(drop)
    })
}

/// Only pages in zstd are edited. Their frames have no checksum, so damage reaches the values.
pub(crate) fn page_edits() -> Vec<Sample> {
    let edited_file = |has_dictionary: &str| {
        let options =
            [("parquet.enable.dictionary", has_dictionary), ("parquet.page.row.count.limit", "4")];
        let fixture = Fixture::written(pets_with(&options), pets());
        let plan = fixture.parsed_plan();
        let name = plan.groups[0].anchor.name.clone();
        Sample::file(&fixture, &name, async move |storage: ObjectStorage| {
            edit_pages(Arc::new(storage), &plan).await
        })
    };
    vec![edited_file("true"), edited_file("false")]
}

/// Calls the editor itself: an update would hide that it gave up, and decode the pages instead.
async fn edit_pages(storage: Arc<dyn Storage>, plan: &Plan) -> Result<()> {
    let settings = plan.schema.settings()?;
    let encoding = Encoding::new(&plan.schema.fields, &settings)?;
    let group = &plan.groups[0];
    let reading = Reading::new(&settings, Zone::unknown());
    let opened = OpenFile::open(&storage, &group.anchor, &group.directory, reading).await?;
    let OpenFile::Parquet(file) = opened else { return Err(Error::internal("it is not Parquet")) };
    let new_rows = pets().slice(0, 3);
    for (encoder, values) in encoding.parquet().unwrap().columns().iter().zip(new_rows.columns()) {
        let refusal = || Error::corrupt("its pages cannot be edited");
        if !file.can_copy(encoder.column(), encoder) {
            return Err(refusal());
        }
        for leaf in file.leaves(&encoder.column().name) {
            let fetched = file.source().fetch(vec![file.chunk_range(0, leaf)]).await?;
            let chunk = file.chunk(&fetched, 0, leaf)?;
            if !encoder.can_copy(&chunk) {
                return Err(refusal());
            }
            let values = std::iter::once(Arc::clone(values));
            chunk.edited([1, 5, 11].into_iter(), values, encoder).ok_or_else(refusal)?;
        }
    }
    Ok(())
}

pub(crate) fn iceberg() -> Vec<Sample> {
    let definition = pets_with(&[("metadata.iceberg.storage", "table-location")]);
    let fixture = Fixture::written(definition, pets());
    let names = ["v1.metadata.json", "snap-1-", "-m1.avro"];
    Vec::from(names.map(|name| Sample::file(&fixture, name, read_iceberg)))
}

async fn read_iceberg(storage: ObjectStorage) -> Result<()> {
    let folder = Folder {
        storage: Arc::new(storage),
        directory: Location::new(TABLE).join("metadata"),
        ids: Arc::new(RandomIds::default()),
    };
    for snapshot in folder.version(SnapshotId(1)).await?.snapshots {
        for manifest in folder.list(&snapshot.manifest_list).await? {
            folder.live_files(&manifest).await?;
        }
    }
    Ok(())
}
