//! What every catalog must do.

use rowsmith::{
    ErrorKind, Field, Position, Rowsmith, SchemaChange, SnapshotId, TableDefinition, TypeKind,
};
use serde_json::json;

use crate::{assert_clean, batch, columns, read, refused};

/// Runs every duty on `session`, whose catalog is empty.
pub async fn check(session: &Rowsmith) {
    Box::pin(lists_creates_and_drops(session)).await;
    Box::pin(alters(session)).await;
    Box::pin(lets_each_racing_commit_win_once(session)).await;
}

async fn lists_creates_and_drops(session: &Rowsmith) {
    let (catalog, names) = (session.catalog(), ["a b", "a+b&c=d", "db", "é%20?#", "z"]);
    let mut sorted = names;
    sorted.sort_unstable();
    for name in names {
        catalog.create_database(name).await.unwrap();
    }
    for name in names {
        session
            .create(&format!("a b.{name}"), TableDefinition::new(columns("x INT")))
            .await
            .unwrap();
    }
    assert_eq!(
        (catalog.databases().await.unwrap(), catalog.tables("a b").await.unwrap()),
        (sorted.map(String::from).into(), sorted.map(String::from).into())
    );
    refused(catalog.create_database("db").await, ErrorKind::AlreadyExists, "");
    refused(catalog.create_database("..").await, ErrorKind::InvalidInput, "..");
    refused(
        session.create("a b.db", TableDefinition::new(columns("x INT"))).await,
        ErrorKind::AlreadyExists,
        "exists already",
    );
    refused(catalog.tables("missing").await, ErrorKind::NotFound, "missing");
    refused(session.open("db.missing").await, ErrorKind::NotFound, "missing");

    let table = session.open("a b.é%20?#").await.unwrap();
    table.append(batch("x INT", json!([[1]]))).await.unwrap();
    catalog.drop_table("a b", "é%20?#").await.unwrap();
    refused(
        table.append(batch("x INT", json!([[1]]))).await,
        ErrorKind::NotFound,
        "no Paimon table",
    );
    refused(catalog.drop_table("a b", "é%20?#").await, ErrorKind::NotFound, "");
    catalog.drop_database("z").await.unwrap();
    assert_eq!(catalog.databases().await.unwrap().len(), 4);
}

async fn alters(session: &Rowsmith) {
    assert!(
        session
            .write("db.altered", batch("a INT, b INT, c INT", json!([[1, 2, 3]])))
            .await
            .unwrap()
            .created
    );
    let (table, name) = (session.open("db.altered").await.unwrap(), String::from);
    let changes = [
        SchemaChange::DropColumn(name("c")),
        SchemaChange::RenameColumn(name("a"), name("x")),
        SchemaChange::WidenColumn(name("b"), TypeKind::BigInt.into()),
        SchemaChange::AddColumn(Field::new("d", TypeKind::Int)),
        SchemaChange::MoveColumn(name("d"), Position::After(name("x"))),
        SchemaChange::CommentColumn(name("x"), Some(name("first"))),
        SchemaChange::CommentTable(Some(name("all"))),
        SchemaChange::SetOption(name("one"), name("1")),
        SchemaChange::RemoveOption(name("one")),
        SchemaChange::SetOption(name("two"), name("2")),
    ];
    let (expected, stored) = (table.alter(changes).await.unwrap(), table.schema().await.unwrap());
    assert_eq!(
        (expected.id, expected.fields, expected.options, expected.comment),
        (stored.id, stored.fields, stored.options, stored.comment)
    );

    // The highest id is now that of a dropped column, which a server does not tell.
    table.alter([SchemaChange::DropColumn(name("d"))]).await.unwrap();
    let mut merge =
        rowsmith::merge_sql("MERGE INTO t USING s ON t.x = s.x WHEN MATCHED THEN UPDATE SET *")
            .unwrap();
    merge.adds_columns = true;
    table.merge(batch("x INT, e INT", json!([[1, 5]])), merge).await.unwrap();
    assert_eq!(read(table.scan()).await, json!([[1, 2, 5]]));
    assert_clean(&table).await;
}

async fn lets_each_racing_commit_win_once(session: &Rowsmith) {
    let table = session
        .create("db.raced", TableDefinition::new(columns("x INT")).with_row_changes())
        .await
        .unwrap();
    let outcomes =
        futures::future::try_join_all((0..8).map(|x| table.append(batch("x INT", json!([[x]])))))
            .await
            .unwrap();
    let mut ids = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.snapshot));
    ids.sort();
    assert_eq!((ids, table.info().await.unwrap().rows), ((1..=8).map(SnapshotId).collect(), 8));
    assert_clean(&table).await;
}
