//! The manual's matrix of operations by table kind, with each cell tried.

use std::time::Duration;

use rowsmith::{
    Assignments, Backfill, Cloning, Compaction, ErrorKind, Expiry, Field, Index, Overwrite,
    Rescale, Result, Rows, SchemaChange, SnapshotId, Table, TableDefinition, TypeKind, merge_sql,
    sql,
};
use rowsmith_testkit::{Sandbox, batch, columns, files_below, on_executor, to_json};
use serde_json::{Value, json};

use crate::interop::java::copy_folder;

const PAGE: &str = include_str!("../../../docs/features.md");
const ROWS: &str = "k INT, n INT";

/// The cells of the page's first table, with its header and without the rule below that.
fn matrix() -> Vec<Vec<&'static str>> {
    let is_row = |line: &&str| line.starts_with('|');
    let lines = PAGE.lines().skip_while(|line| !is_row(line)).take_while(is_row);
    let cells = |line: &'static str| line.trim_matches('|').split('|').map(str::trim).collect();
    lines.filter(|line| !line.starts_with("|---")).map(cells).collect()
}

/// Creates the `kind` of table that a column of the matrix names, with keys 1 and 2 in a commit each.
async fn create_of_kind(sandbox: &Sandbox, kind: &str, path: &str) {
    let plain = TableDefinition::new(columns(ROWS)).option("compaction.min.file-num", "2");
    let definition = match kind {
        "Append" => plain,
        "Bucketed append" => plain.option("bucket", "1").option("bucket-key", "k"),
        "Row tracking" => plain.option("row-tracking.enabled", "true"),
        "Data evolution" => plain.with_row_changes(),
        "Primary key" => plain.primary_key(["k"]).option("bucket", "1"),
        _ => panic!("the matrix has an unknown kind of table, `{kind}`"),
    };
    let table = sandbox.session.create(path, definition).await.unwrap();
    for key in [1, 2] {
        table.append(batch(ROWS, json!([[key, 0]]))).await.unwrap();
    }
}

async fn sorted(rows: Rows) -> Result<Value> {
    let mut rows = to_json(&rows.into_batches().await?);
    rows.as_array_mut().unwrap().sort_by_key(|row| row[0].as_i64());
    Ok(rows)
}

async fn first_cells(rows: Rows) -> Result<Value> {
    Ok(sorted(rows).await?.as_array().unwrap().iter().map(|row| row[0].clone()).collect())
}

/// Makes the change `name`, if it is one, and returns the rows that the table must then have.
async fn change(table: &Table, name: &str) -> Result<Option<Value>> {
    let source = || batch(ROWS, json!([[2, 5], [3, 5]]));
    let add_one = || Assignments::new().set_sql("n = n + 1");
    let merge = |on: &str, clauses: &str| {
        merge_sql(&format!("MERGE INTO t USING s ON t.{on} = s.{on} {clauses}"))
    };
    let (outcome, rows) = match name {
        "Append" => {
            (table.append(batch(ROWS, json!([[3, 5]]))).await, json!([[1, 0], [2, 0], [3, 5]]))
        }
        "Overwrite" => (table.overwrite(source(), Overwrite::Table).await, json!([[2, 5], [3, 5]])),
        "Truncate" => (table.truncate().await, json!([])),
        "Update by condition" => {
            (table.update_where(sql("k = 1")?, add_one()?).await, json!([[1, 1], [2, 0]]))
        }
        "Delete by condition" => (table.delete_where(sql("k = 1")?).await, json!([[2, 0]])),
        "Delete by key" => (table.delete_keys(batch("k INT", json!([[2]]))).await, json!([[1, 0]])),
        "Upsert" => (table.upsert(source(), ["k"]).await, json!([[1, 0], [2, 5], [3, 5]])),
        "MERGE" => {
            let merge = merge("k", "WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *")?;
            (table.merge(source(), merge).await, json!([[1, 0], [3, 5]]))
        }
        "MERGE with itself" => {
            let merge = merge("_ROW_ID", "WHEN MATCHED THEN UPDATE SET n = s.k")?;
            (table.merge_with_itself(merge).await, json!([[1, 1], [2, 2]]))
        }
        "Update by row id" => {
            let cells = batch("_ROW_ID BIGINT, n INT", json!([[1, 7]]));
            (table.update(cells).await, json!([[1, 0], [2, 7]]))
        }
        "Delete by row id" => (table.delete([0]).await, json!([[2, 0]])),
        "Backfill" => {
            (table.backfill(Backfill::new(add_one()?).job("job")).await, json!([[1, 1], [2, 1]]))
        }
        "Restore" => (table.restore(SnapshotId(1)).await, json!([[1, 0]])),
        "Revert" => (table.revert(SnapshotId(1)).await, json!([[2, 0]])),
        "Branch and publish" => {
            table.create_branch("draft", SnapshotId(2)).await?;
            table.on_branch("draft").await?.upsert(source(), ["k"]).await?;
            (table.publish("draft").await, json!([[1, 0], [2, 5], [3, 5]]))
        }
        "Add a column" => {
            table.alter([SchemaChange::AddColumn(Field::new("new", TypeKind::Int))]).await?;
            return Ok(Some(json!([[1, 0, null], [2, 0, null]])));
        }
        _ => return Ok(None),
    };
    outcome.map(|_| Some(rows))
}

/// Runs the operation `name`, and returns what it gave and what it should have.
async fn attempt(sandbox: &Sandbox, table: &Table, name: &str) -> Result<(Value, Value)> {
    if let Some(rows) = Box::pin(change(table, name)).await? {
        return Ok((sorted(table.scan().await?).await?, rows));
    }
    let both = json!([[1, 0], [2, 0]]);
    Ok(match name {
        "Scan" => (sorted(table.scan().await?).await?, both),
        "Scan in splits" => {
            (sorted(table.read_splits(&table.scan().splits(2).await?).await?).await?, both)
        }
        "Scan a snapshot or tag" => {
            table.create_tag("first", Some(SnapshotId(1))).await?;
            (sorted(table.scan().tag("first").await?).await?, json!([[1, 0]]))
        }
        "Scan on from a position" => {
            (first_cells(table.scan().after(SnapshotId(1)).await?).await?, json!([2]))
        }
        "Count" => (json!(table.scan().count().await?), json!(2)),
        "Diff" => (first_cells(table.diff(SnapshotId(1)).await?).await?, json!([2])),
        "Rescale" => {
            table.rescale(Rescale::new().buckets(2)).await?;
            let buckets = table.plan().await?.groups[0].total_buckets;
            (json!([buckets, sorted(table.scan().await?).await?]), json!([2, both]))
        }
        "Purge" => {
            table.delete_where(sql("k = 1")?).await?;
            table.purge(Duration::ZERO).await?;
            let stored: u64 = table.plan().await?.groups.iter().map(|group| group.rows()).sum();
            (json!([stored, table.history(None).await?.len()]), json!([1, 1]))
        }
        "Scan `_ROW_ID`" => {
            (sorted(table.scan().columns(["_ROW_ID"]).await?).await?, json!([[0], [1]]))
        }
        "Take by row id" => (sorted(table.take([1]).await?).await?, json!([[2, 0]])),
        "Build a global index" => {
            table.build_index(Index::on("k")).await?;
            (json!(table.info().await?.indexes.len()), json!(1))
        }
        "Compact" => (json!(table.compact(Compaction::new()).await?.files_removed), json!(2)),
        "Expire" => {
            table.expire(Expiry::new().keep_at_most(1)).await?;
            (json!(table.history(None).await?.len()), json!(1))
        }
        "Clean" => {
            let orphan = format!("{}/bucket-0/data-orphan-0.parquet", table.location());
            let file = std::fs::File::create(&orphan).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
            table.clean(Duration::from_secs(86_400)).await?;
            (json!(std::path::Path::new(&orphan).exists()), json!(false))
        }
        "Clone" => {
            let copy = format!("{}-copy", table.location());
            sandbox.session.clone_table(table, &copy, Cloning::new()).await?;
            (sorted(sandbox.session.open(&copy).await?.scan().await?).await?, both)
        }
        "Verify" => (json!(table.verify().await?.files), json!(2)),
        _ => panic!("the matrix has an unknown operation, `{name}`"),
    })
}

/// What is wrong with the claim that `table` can, or cannot, do the operation of `row`.
async fn fault(sandbox: &Sandbox, table: &Table, row: &[&str], claim: &str) -> Option<String> {
    let before = files_below(table.location());
    let cause = row[row.len() - 1];
    match (claim, Box::pin(attempt(sandbox, table, row[0])).await) {
        ("yes", Ok((got, expected))) => (got != expected).then(|| format!("it gave {got}")),
        ("no", Err(error)) => {
            let is_refusal =
                matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput);
            let is_by_name = !cause.is_empty()
                && cause.split(" or ").any(|words| error.to_string().contains(words));
            let is_clean = files_below(table.location()) == before;
            (!(is_refusal && is_by_name && is_clean)).then(|| format!("{error:?}"))
        }
        (_, result) => Some(format!("the page says `{claim}`, but it gave {result:?}")),
    }
}

#[test]
fn each_cell_of_the_feature_matrix_is_true() {
    let matrix = matrix();
    let (header, rows) = matrix.split_first().unwrap();
    assert_eq!(header.len(), 7, "the page opens with another table");
    let mut faults = Vec::new();
    on_executor("auto", async |sandbox| {
        for column in 1..header.len() - 1 {
            let original = sandbox.root.join(column.to_string());
            create_of_kind(sandbox, header[column], original.to_str().unwrap()).await;
            for (number, row) in rows.iter().enumerate() {
                let path = sandbox.root.join(format!("{column}-{number}"));
                copy_folder(&original, &path);
                let table = sandbox.session.open(path.to_str().unwrap()).await.unwrap();
                let found = fault(sandbox, &table, row, row[column]).await;
                faults
                    .extend(found.map(|fault| format!("{}, {}: {fault}", row[0], header[column])));
            }
        }
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
