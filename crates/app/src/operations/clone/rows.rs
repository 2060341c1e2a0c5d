//! Stages one table's rows for another: as their files hold them if that can be, and else one by one.

use futures::TryStreamExt;
use rowsmith_compute::keyed::all_of_kind;
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::commit::Changes;
use rowsmith_domain::keyed::RowKind;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Job, ReadRequest, Work, WriteRequest};

use crate::changing::{NewRows, Staged, kind_of, messages_for};
use crate::reading::{View, select};
use crate::table::Opened;

/// Refuses blobs that `target` would need partly as bytes and partly as descriptors.
pub(super) fn check_blobs(source: &View, target: &Schema) -> Result<()> {
    let theirs = &source.job.settings.dedicated;
    let ours = target.settings()?.dedicated;
    if theirs.inline != ours.inline {
        return Err(Error::unsupported("a copy cannot have another `blob-descriptor-field`"));
    }
    match target.fields.iter().find(|column| ours.is_blob(column)) {
        Some(column) if !ours.inline.is_empty() => Err(Error::unsupported(format!(
            "copying the blobs of `{}` beside a `blob-descriptor-field` is not supported",
            column.name
        ))),
        _ => Ok(()),
    }
}

/// Stages the rows of `source` for `table`, which has none. After a failure no file is left.
pub(super) async fn stage(source: &View, table: &Opened) -> Result<Staged> {
    let mut plan = Plan::new(table.table().clone(), table.schema.clone());
    plan.file_schemas.insert(table.schema.clone());
    let target = select(table, Work::Write, plan).await?;
    let staged = match Box::pin(copy_files(source, table, &target)).await {
        Ok(Some(staged)) => Ok(staged),
        Ok(None) => Box::pin(write_rows(source, table, &target)).await,
        Err(error) => Err(error),
    };
    target.staging.settle(staged).await
}

async fn copy_files(source: &View, table: &Opened, target: &View) -> Result<Option<Staged>> {
    if !is_stored_alike(&source.job, &target.job) {
        return Ok(None);
    }
    let Some(outputs) = target.executor.copy(&source.job, &target.job).await? else {
        return Ok(None);
    };
    let staged = messages_for(target, outputs)?;
    let files = staged.messages.iter().flat_map(|message| message.inserts());
    let rows = files.map(|file| file.rows).sum();
    table.ports.progress.rows(rows);
    Ok(Some(staged.counting(inserted(rows))))
}

async fn write_rows(source: &View, table: &Opened, target: &View) -> Result<Staged> {
    let mut request = ReadRequest::default();
    request.columns.clone_from(&source.plan().schema.fields);
    request.descriptors = !table.settings.dedicated.inline.is_empty();
    let mut batches = source.executor.read(&source.job, request).await?;
    let mut writer = NewRows::new(table, target, WriteRequest::new(&table.schema.fields));
    let writes_versions = kind_of(&table.schema).writes_versions();
    let mut rows = 0;
    while let Some(mut batch) = batches.try_next().await? {
        table.advance(batch.num_rows())?;
        rows += batch.num_rows() as u64;
        if writes_versions {
            batch = all_of_kind(&batch, RowKind::Insert)?;
        }
        writer.write(batch).await?;
    }
    Ok(messages_for(target, writer.finish().await?)?.counting(inserted(rows)))
}

/// Whether each row of `source` is stored once, in the bucket and the encoding that `target` asks for.
fn is_stored_alike(source: &Job, target: &Job) -> bool {
    let theirs = &source.plan.schema;
    let ours = &target.plan.schema;
    let agree_on = |is_meant: fn(&str) -> bool| {
        let mut keys = theirs.options.keys().chain(ours.options.keys());
        keys.all(|key| !is_meant(key) || theirs.options.get(key) == ours.options.get(key))
    };
    let has_same_buckets = match target.settings.bucket_mode {
        BucketMode::Fixed(count) => {
            agree_on(|key| key.starts_with("bucket"))
                && source.plan.groups.iter().all(|group| group.total_buckets == count.get())
        }
        _ => true,
    };
    !kind_of(theirs).writes_versions()
        && has_same_buckets
        && agree_on(|key| key.starts_with("file.") || key.starts_with("parquet."))
}

fn inserted(rows: u64) -> Changes {
    let mut changes = Changes::default();
    changes.inserted = rows;
    changes
}
