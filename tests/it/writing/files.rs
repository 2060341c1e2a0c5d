//! Files as the rows of a change.

use rowsmith::{ErrorKind, Files, Rows, Rowsmith};
use rowsmith_testkit::{columns, on_executor, read, refused};
use serde_json::json;
use tempfile::TempDir;

fn saved(folder: &TempDir, name: &str, text: &str) -> Files {
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    Files::new([path])
}

#[test]
fn staged_changes_read_files_in_the_tables_types() {
    on_executor("auto", async |sandbox| {
        let folder = TempDir::new().unwrap();
        let csv = |text| saved(&folder, "rows.csv", text);
        let table = sandbox.table("id INT, code STRING").await;
        table.append(csv("ID;Code\n1;1.50\n2;2\n3;3\n")).await.unwrap();

        let builder = table.write_builder();
        let commit = async |staged: rowsmith::Staged| {
            table.write_builder().committer().commit(&staged.messages).await.unwrap()
        };
        let mut updater = builder.updater().await.unwrap();
        commit(updater.update(csv("_ROW_ID,code\n1,02\n")).await.unwrap()).await;
        commit(builder.upsert(csv("id,code\n4,1E5\n"), ["id"]).await.unwrap()).await;
        commit(builder.delete_keys(csv("code\n3\n")).await.unwrap()).await;
        let merge = "MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *";
        let merge = rowsmith::merge_sql(merge).unwrap();
        commit(builder.merge(csv("id,code\n5,5.0\n"), merge).await.unwrap()).await;
        assert_eq!(
            read(table.scan()).await,
            json!([[1, "1.50"], [2, "02"], [4, "1E5"], [5, "5.0"]])
        );
    });
}

#[test]
fn a_new_table_reads_files_in_the_columns_that_it_is_given() {
    on_executor("auto", async |sandbox| {
        let folder = TempDir::new().unwrap();
        let path = sandbox.path("given");
        let files = saved(&folder, "rows.csv", "code\n1.50\n");
        Rowsmith::new().write(&path, files).columns(columns("id INT, code STRING")).await.unwrap();
        let table = rowsmith::open(&path).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[null, "1.50"]]));
    });
}

#[test]
fn a_refusal_names_the_line_and_the_method_that_settles_it() {
    on_executor("auto", async |sandbox| {
        let folder = TempDir::new().unwrap();
        let table = sandbox.table("id INT, delay INT").await;
        let files = saved(&folder, "rows.csv", "id,delay\n1,5\n2,NA\n");
        let words = "rows.csv: line 3, column `delay`: \"NA\" is not a valid INT; \
                     if it means null in every column, give `Files::null(\"NA\")`";
        refused(table.append(files.clone()).await, ErrorKind::InvalidInput, words);
        let polled = Rows::from(files.clone()).into_batches().await;
        refused(polled, ErrorKind::InvalidInput, "only by a change");
        table.append(files.null("NA")).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, 5], [2, null]]));
    });
}
