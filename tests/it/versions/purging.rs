//! After a purge, no file has a value that the rows have lost.

use std::time::Duration;

use rowsmith::{
    Assignments, Backfill, ErrorKind, Index, SchemaChange, Table, TableDefinition, Version, sql,
};
use rowsmith_testkit::{Sandbox, batch, columns, files_below, on_executor, read, refused};
use serde_json::json;

use super::model::Kind;
use crate::support::{KEYED, sorted, stage_rows, table_of};

const SPEC: &str = "k INT, name STRING, note STRING, gone STRING";
/// The first and the last sort outside all other values, so they are bounds too.
const DEAD: [&str; 4] = ["AAA-deleted", "zzz-replaced", "mmm-nulled", "mmm-dropped"];

/// The files of `table` in which one of `values` shows. Its files are not compressed.
fn holders(table: &Table, values: &[&str]) -> Vec<String> {
    let holds = |name: &String| {
        let bytes = std::fs::read(format!("{}/{name}", table.location())).unwrap();
        values.iter().any(|value| bytes.windows(value.len()).any(|part| part == value.as_bytes()))
    };
    files_below(table.location()).into_iter().filter(holds).collect()
}

fn uncompressed(spec: &str, options: &[(&str, &str)]) -> TableDefinition {
    let plain = [("file.compression", "none"), ("manifest.compression", "null")];
    let options = plain.iter().chain(options);
    options.fold(TableDefinition::new(columns(spec)), |all, (key, value)| all.option(*key, *value))
}

async fn set(table: &Table, k: i32, assignment: &str) {
    let values = Assignments::new().set_sql(assignment).unwrap();
    table.update_where(sql(&format!("k = {k}")).unwrap(), values).await.unwrap();
}

/// A table whose rows have lost each of the [`DEAD`] values in another way.
async fn with_dead_values(sandbox: &Sandbox, kind: Kind, options: &[(&str, &str)]) -> Table {
    let table = kind.create(sandbox, uncompressed(SPEC, options), &["k"]).await;
    let mut rows =
        Vec::from_iter((0..300).map(|k| json!([k, format!("name {}", k % 7), "n", null])));
    rows[1][1] = DEAD[0].into();
    rows[120][1] = DEAD[1].into();
    rows[250][2] = DEAD[2].into();
    table.append(batch(SPEC, rows.into())).await.unwrap();
    table.append(batch(SPEC, json!([[300, "last", "n", DEAD[3]]]))).await.unwrap();
    table.delete_where(sql("k = 1").unwrap()).await.unwrap();
    set(&table, 120, "name = 'name 1'").await;
    set(&table, 250, "note = NULL").await;
    table.alter([SchemaChange::DropColumn("gone".into())]).await.unwrap();
    table
}

#[test]
fn no_file_of_any_kind_of_table_keeps_a_dead_value() {
    let small_pages = [("parquet.page.row.count.limit", "50")];
    let changelog =
        |producer| [("changelog-producer", producer), ("changelog.num-retained.min", "20")];
    let plain_pages = [small_pages[0], ("parquet.enable.dictionary", "false")];
    on_executor("native", async |sandbox| {
        let [input, lookup, full] = ["input", "lookup", "full-compaction"].map(changelog);
        let mut cases = Vec::from_iter(Kind::ALL.map(|kind| (kind, &small_pages[..])));
        cases.extend([(Kind::RowIds, &plain_pages[..]), (Kind::Append, &plain_pages[..])]);
        cases.extend([&input, &lookup, &full].map(|options| (Kind::Keys, &options[..])));
        for (kind, options) in cases {
            let table = with_dead_values(sandbox, kind, options).await;
            let rows = sorted(&table).await;
            let files = files_below(table.location());
            assert!(DEAD.iter().all(|value| !holders(&table, &[value]).is_empty()));
            assert!(table.dry_run().purge(Duration::ZERO).await.unwrap().files_rewritten > 0);
            assert_eq!(files_below(table.location()), files);

            let purged = table.purge(Duration::ZERO).await.unwrap();
            assert_eq!(holders(&table, &DEAD), [] as [String; 0], "{kind:?} with {options:?}");
            assert_eq!(purged.out_of_reach, [] as [String; 0]);
            assert_eq!(sorted(&table).await, rows);
            assert_eq!(table.history(None).await.unwrap().len(), 1);
            assert_eq!(table.purge(Duration::ZERO).await.unwrap(), Default::default());
        }
    });
}

#[test]
fn the_values_that_a_job_has_saved_go_too_on_every_branch() {
    on_executor("auto", async |sandbox| {
        for kind in [Kind::RowIds, Kind::Append] {
            let table = kind.create(sandbox, uncompressed(SPEC, &[]), &[]).await;
            table.create_branch("work", Version::Latest).await.unwrap();
            let rows = json!([[1, DEAD[0], "1", null], [0, "kept", "no number", null]]);
            table.append(batch(SPEC, rows)).await.unwrap();
            let values = Assignments::new().set_sql("gone = name, k = CAST(note AS INT)").unwrap();
            let request = Backfill::new(values).job("copy").rows_per_commit(1);
            refused(table.backfill(request).await, ErrorKind::InvalidInput, "no number");
            table.delete_where(sql("k = 1").unwrap()).await.unwrap();
            let mut saved = holders(&table, &DEAD);
            saved.retain(|name| name.starts_with("rowsmith-jobs/"));
            assert_eq!(saved.len(), 1);
            // A branch can have saved values and no old row, after its own expiry.
            let copy = format!("{}/branch/branch-work/{}", table.location(), saved[0]);
            std::fs::create_dir_all(std::path::Path::new(&copy).parent().unwrap()).unwrap();
            std::fs::copy(format!("{}/{}", table.location(), saved[0]), copy).unwrap();

            table.dry_run().purge(Duration::ZERO).await.unwrap();
            assert_eq!(table.jobs().await.unwrap().len(), 1);
            table.purge(Duration::ZERO).await.unwrap();
            assert_eq!(holders(&table, &DEAD), [] as [String; 0], "{kind:?}");
        }
    });
}

#[test]
fn blobs_and_indexes_lose_their_dead_values_and_go_on_working() {
    on_executor("auto", async |sandbox| {
        let spec = "k INT, name STRING, photo BLOB";
        let options =
            [("global-index.column-update-action", "ignore"), ("btree-index.compression", "none")];
        let table = Kind::RowIds.create(sandbox, uncompressed(spec, &options), &[]).await;
        let row = |k: i32, name: &str, photo: &str| json!([k, name, hex::encode(photo)]);
        let rows = json!([row(1, "old-name", "kept"), row(2, "other", "old-photo")]);
        table.append(batch(spec, rows)).await.unwrap();
        table.build_index(Index::on("name")).await.unwrap();
        set(&table, 1, "name = 'new'").await;
        let photo = json!([[1, hex::encode("new")]]);
        table.update(batch("_ROW_ID BIGINT, photo BLOB", photo)).await.unwrap();
        assert!(holders(&table, &["old-name"]).iter().any(|name| name.starts_with("index/")));

        table.purge(Duration::ZERO).await.unwrap();
        assert_eq!(holders(&table, &["old-name", "old-photo"]), [] as [String; 0]);
        assert_eq!(sorted(&table).await, json!([row(1, "new", "kept"), row(2, "other", "new")]));
        assert_eq!(table.info().await.unwrap().indexes[0].uncovered_rows, 0);
    });
}

#[test]
fn whatever_would_keep_a_dead_value_is_named_and_nothing_changes() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, KEYED, &[], json!([[[1, "kept", 0]]])).await;
        table.create_tag("harmless", None).await.unwrap();
        table.append(batch(KEYED, json!([[2, "secret", 0]]))).await.unwrap();
        let old = table.create_tag("old", None).await.unwrap().snapshot.id;
        table.create_branch("work", Version::Latest).await.unwrap();
        table.save_position("slow", old).await.unwrap();
        let latest = table.delete([1]).await.unwrap().snapshot.unwrap();
        let files = files_below(table.location());
        let words = "for tag `branched-work`, tag `old`, branch `work`, consumer `slow`;";
        refused(table.purge(Duration::ZERO).await, ErrorKind::InvalidInput, words);
        assert_eq!(files_below(table.location()), files);

        table.delete_tag("old").await.unwrap();
        table.delete_branch("work").await.unwrap();
        table.save_position("slow", latest).await.unwrap();
        stage_rows(table.write_builder(), json!([[3, "staged", 0]])).await;
        let purged = table.purge(Duration::from_secs(3600)).await.unwrap();
        assert!(purged.out_of_reach[0].starts_with("1 of the files that nothing names"));
        let position = table.position("slow").await.unwrap().unwrap();
        assert_eq!(read(table.scan().after(position)).await, json!([]));
        assert_eq!(read(table.scan().tag("harmless")).await, json!([[1, "kept", 0]]));
    });
}
