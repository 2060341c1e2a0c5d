//! What a diff shows, and what it reads for that.

use std::sync::Arc;

use parquet::file::reader::{FileReader, SerializedFileReader};
use rowsmith::ports::{Authorizer, Bytes, Grant, TableRef, async_trait};
use rowsmith::{
    Assignments, ErrorKind, Field, Overwrite, Result, Schema, SchemaChange, Search, SnapshotId,
    TableDefinition, TypeKind, Version, sql,
};
use rowsmith_testkit::{batch, columns, files_below, on_executor, read, refused, to_json};
use serde_json::{Value, json};

use super::model::{Kind, Subject, lines, sorted_lines};
use crate::support::surgery::Patient;
use crate::support::{KEYED, table_of, through_faults};

#[test]
fn columns_and_a_condition_narrow_a_diff_without_splitting_an_update() {
    on_executor("auto", async |sandbox| {
        for kind in [Kind::RowIds, Kind::Keys, Kind::Append] {
            let mut subject = Subject::new(sandbox, kind).await;
            subject.table.create_tag("start", None).await.unwrap();
            subject.set(1, 0, 5).await;
            subject.set(2, 1, 6).await;
            subject.set(3, 0, 7).await;
            subject.set(3, 0, 0).await;
            let diff = subject.table.diff("start").on(["k"]);
            let first = json!([[1, 0, "update_before"], [1, 5, "update_after"]]);
            assert_eq!(sorted_lines(diff.clone().columns(["k", "a"])).await, first, "{kind:?}");
            let matching = diff.clone().filter(sql("b = 6 AND p = 0").unwrap());
            let second = json!([[2, 0, 0, 0, "update_before"], [2, 0, 6, 0, "update_after"]]);
            assert_eq!(sorted_lines(matching).await, second, "{kind:?}");
            assert_eq!(lines(diff.to("start")).await, [] as [Value; 0]);
        }
    });
}

#[test]
fn equal_rows_without_a_key_count_one_by_one() {
    on_executor("auto", async |sandbox| {
        let spec = "m MAP<STRING, INT>, x DOUBLE";
        let table = Kind::Append.create(sandbox, TableDefinition::new(columns(spec)), &[]).await;
        let row = |x: Value| json!([[["a", 1]], x]);
        let old = json!([row(json!("NaN")), row(json!("NaN")), row(json!("NaN")), row(json!(0.0))]);
        table.append(batch(spec, old)).await.unwrap();
        let new = json!([row(json!("NaN")), row(json!("-0.0")), row(json!("NaN"))]);
        table.overwrite(batch(spec, new), Overwrite::Table).await.unwrap();
        let mut found = lines(table.diff(SnapshotId(1)).columns(["x"])).await;
        found.sort_by_key(Value::to_string);
        let expected = json!([["-0.0", "insert"], ["NaN", "delete"], [0.0, "delete"]]);
        assert_eq!(Value::from(found), expected);
    });
}

#[test]
fn what_cannot_be_compared_is_named() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, KEYED, &[], json!([[[1, "a", 0], [1, "b", 0]]])).await;
        let new = batch(KEYED, json!([[1, "c", 0]]));
        table.overwrite(new, Overwrite::Table).await.unwrap();
        let all = async |diff: rowsmith::Diff| diff.await?.into_batches().await;
        let ambiguous = all(table.diff(SnapshotId(1)).on(["k"])).await;
        refused(ambiguous, ErrorKind::InvalidInput, "several rows have k = 1");
        refused(all(table.diff(SnapshotId(9))).await, ErrorKind::NotFound, "no snapshot 9");
        refused(all(table.diff("gone")).await, ErrorKind::NotFound, "no tag `gone`");
        let unknown = all(table.diff(SnapshotId(1)).on(["id"])).await;
        refused(unknown, ErrorKind::InvalidInput, "no column `id`");
    });
}

#[test]
fn a_new_column_was_null_before() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, "k INT", &[], json!([[[1], [2]]])).await;
        table.alter([SchemaChange::AddColumn(Field::new("n", TypeKind::Int))]).await.unwrap();
        let values = Assignments::new().set_sql("n = 7").unwrap();
        table.update_where(sql("k = 2").unwrap(), values).await.unwrap();
        let forward = json!([[2, null, "update_before"], [2, 7, "update_after"]]);
        assert_eq!(sorted_lines(table.diff(SnapshotId(1))).await, forward);
        let backward = json!([[2, 7, "update_before"], [2, null, "update_after"]]);
        assert_eq!(sorted_lines(table.diff(SnapshotId(2)).to(SnapshotId(1))).await, backward);
    });
}

#[test]
fn files_and_pages_that_are_the_same_are_not_decoded() {
    on_executor("native", async |sandbox| {
        for kind in [Kind::RowIds, Kind::Append] {
            let definition = TableDefinition::new(columns(KEYED))
                .option("parquet.page.row.count.limit", "100")
                .option("parquet.enable.dictionary", "false");
            let table = kind.create(sandbox, definition, &[]).await;
            for first in [0, 1000] {
                let rows = (first..first + 1000).map(|k| json!([k, format!("text {k}"), 0]));
                table.append(batch(KEYED, rows.collect())).await.unwrap();
            }
            let untouched = table.plan().await.unwrap().groups[1].anchor.name.clone();
            let values = Assignments::new().set_sql("v = 'new'").unwrap();
            table.update_where(sql("k = 150").unwrap(), values).await.unwrap();

            // Both versions get the same damage in their last page of `v`, which no decoder takes.
            let folder = format!("{}/bucket-0", table.location());
            let mut originals = Vec::new();
            for name in files_below(&folder).iter().filter(|name| **name != untouched) {
                let path = format!("{folder}/{name}");
                let original = std::fs::read(&path).unwrap();
                let mut damaged = original.clone();
                damaged[last_page_end(&original, "v") - 1] ^= 1;
                std::fs::write(&path, damaged).unwrap();
                originals.push((path, original));
            }
            assert!(table.scan().await.unwrap().into_batches().await.is_err());

            let (storage, watched) = through_faults(sandbox, &table).await;
            let expected =
                json!([[150, "text 150", 0, "update_before"], [150, "new", 0, "update_after"]]);
            assert_eq!(sorted_lines(watched.diff(SnapshotId(2)).on(["k"])).await, expected);
            let calls = storage.take_calls();
            assert!(calls.iter().all(|call| !call.path.ends_with(&untouched)), "{kind:?}");
            originals.into_iter().for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
        }
    });
}

/// Where the last page of `column` ends in the Parquet `file`.
fn last_page_end(file: &[u8], column: &str) -> usize {
    let reader = SerializedFileReader::new(Bytes::copy_from_slice(file)).unwrap();
    let chunks = reader.metadata().row_groups().last().unwrap().columns();
    let chunk = chunks.iter().find(|chunk| chunk.column_descr().name() == column).unwrap();
    let (start, length) = chunk.byte_range();
    (start + length).try_into().unwrap()
}

struct Granting(Grant);

#[async_trait]
impl Authorizer for Granting {
    async fn grant(&self, _: &TableRef, _: &Schema, columns: &[String]) -> Result<Grant> {
        let is_hidden = columns.iter().any(|name| name == "b");
        Ok(if is_hidden { Grant::Denied } else { self.0.clone() })
    }
}

#[test]
fn a_grant_applies_to_both_sides_and_forbids_changing_versions() {
    on_executor("auto", async |sandbox| {
        for kind in [Kind::RowIds, Kind::Keys, Kind::Append] {
            let mut subject = Subject::new(sandbox, kind).await;
            subject.table.create_branch("work", Version::Latest).await.unwrap();
            for (k, value) in [(1, 9), (2, 1), (3, 9), (3, 8)] {
                subject.set(k, 0, value).await;
            }
            let masks = [("p".to_owned(), sql("0").unwrap())].into();
            let grant = Grant::Restricted { filters: vec![sql("a < 5").unwrap()], masks };
            let session = sandbox.session.clone().with_authorizer(Arc::new(Granting(grant)));
            let table = session.open(subject.table.location()).await.unwrap();

            let diff = table.diff(SnapshotId(2)).columns(["k", "a", "p"]);
            let mut seen = lines(diff).await;
            seen.sort_by_key(|line| (line[0].as_i64(), line[1].as_i64()));
            let cells =
                Value::from_iter(seen.iter().map(|line| json!(line.as_array().unwrap()[..3])));
            assert_eq!(cells, json!([[1, 0, 0], [2, 0, 0], [2, 1, 0], [3, 0, 0]]), "{kind:?}");
            assert_eq!([&seen[0][3], &seen[3][3]], ["delete", "delete"]);
            let denied = ErrorKind::PermissionDenied;
            assert_eq!(table.diff(SnapshotId(2)).await.err().unwrap().kind(), denied);
            assert_eq!(table.revert(SnapshotId(3)).await.unwrap_err().kind(), denied);
            assert_eq!(table.publish("work").await.unwrap_err().kind(), denied);
            assert_eq!(table.purge(Default::default()).await.unwrap_err().kind(), denied);
            assert!(table.log(None).await.unwrap().iter().all(|each| each.live_rows.is_none()));
        }
    });
}

#[test]
fn a_moment_names_the_snapshot_that_was_the_latest_then() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, "k INT", &[], json!([[[1]], [[2]], [[3]]])).await;
        for (id, millis) in [(1, 1000), (2, 2000), (3, 3000)] {
            let name = format!("snapshot-{id}");
            let patient = Patient::of(&table);
            patient.edit_json(&name, |snapshot| snapshot["timeMillis"] = json!(millis));
        }
        let at = async |moment: &str| read(table.scan().as_of(moment)).await;
        assert_eq!(at("1970-01-01 00:00:01.999Z").await, json!([[1]]));
        assert_eq!(at("1970-01-01T01:00:02+01:00").await, json!([[1], [2]]));
        assert_eq!(at("2000-01-01").await, json!([[1], [2], [3]]));
        let early = table.scan().as_of("1970-01-01 00:00:00Z").await.map(drop);
        refused(early, ErrorKind::NotFound, "no snapshot as of 1970-01-01 00:00:00Z");
        refused(table.scan().as_of("soon").await.map(drop), ErrorKind::InvalidInput, "soon");
    });
}

#[test]
fn the_log_has_operations_live_rows_and_messages() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, "k INT", &[], json!([[[1], [2], [3]], [[4]]])).await;
        table.with_message("spam").delete([0, 1]).await.unwrap();
        table.revert(SnapshotId(2)).await.unwrap();
        table.restore(SnapshotId(1)).await.unwrap();
        let log = table.log(None).await.unwrap();
        let lines = log.iter().map(|it| json!([it.operation, it.live_rows, it.snapshot.message()]));
        let expected = json!([
            ["RESTORE", 3, null],
            ["REVERT", 1, null],
            ["DELETE", 2, "spam"],
            ["WRITE", 4, null],
            ["WRITE", 3, null]
        ]);
        assert_eq!(Value::from_iter(lines), expected);
    });
}

#[test]
fn an_earlier_version_is_searched_with_its_own_rows() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, KEYED, &[], json!([[[1, "red fox", 0]]])).await;
        table.create_tag("then", None).await.unwrap();
        table.update(batch("_ROW_ID BIGINT, v STRING", json!([[0, "wolf"]]))).await.unwrap();
        let found = async |search: Search| -> Value {
            let rows = table.search(search.columns(["v"])).await.unwrap();
            let found = to_json(&rows.into_batches().await.unwrap());
            found.as_array().unwrap().iter().map(|row| row[0].clone()).collect()
        };
        assert_eq!(found(Search::text("v", "fox")).await, json!([]));
        assert_eq!(found(Search::text("v", "fox").at("then")).await, json!(["red fox"]));
    });
}
