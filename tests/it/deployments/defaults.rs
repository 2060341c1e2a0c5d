//! A catalog's `table-default.*` options.

use rowsmith::{ErrorKind, Options, Rowsmith, TableDefinition};
use rowsmith_testkit::{batch, columns, on_executor, refused};
use serde_json::json;

use crate::deployments::rest::served;

fn options<const N: usize>(pairs: [(&str, &str); N]) -> Options {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

async fn stored(session: &Rowsmith, table: &str) -> Options {
    session.open(table).await.unwrap().schema().await.unwrap().options
}

#[test]
fn a_new_table_gets_the_defaults_that_its_creator_does_not_set() {
    on_executor("auto", async |sandbox| {
        let defaults = options([
            ("warehouse", sandbox.root.to_str().unwrap()),
            ("table-default.file.format", "avro"),
            ("table-default.deletion-vectors.enabled", "false"),
        ]);
        let session = sandbox.session.clone().with_catalog_options(defaults).unwrap();
        let row = || batch("x INT", json!([[1]]));
        let definition = TableDefinition::new(columns("x INT")).option("file.format", "orc");
        session.create("db.created", definition).await.unwrap();
        assert_eq!(stored(&session, "db.created").await["file.format"], "orc");
        assert_eq!(stored(&session, "db.created").await["deletion-vectors.enabled"], "false");

        session.write("db.written", row()).await.unwrap();
        let written = stored(&session, "db.written").await;
        assert_eq!(written["file.format"], "avro");
        assert_eq!(written["deletion-vectors.enabled"], "false");
        assert!(written.keys().all(|key| !key.starts_with("table-default.")));

        let older = sandbox.table("x INT").await;
        session.write("db.t0", row()).await.unwrap();
        assert!(older.plan().await.unwrap().groups[0].anchor.name.ends_with(".parquet"));
    });
}

#[test]
fn a_servers_defaults_guard_a_new_table() {
    on_executor("auto", async |sandbox| {
        let (server, session) = served(sandbox).await;
        server.script(|script| {
            script.defaults = options([
                ("table-default.query-auth.enabled", "true"),
                ("table-default.owner", "a"),
            ]);
            script.grant = json!(false);
        });
        let session = session.with_catalog_options([("table-default.owner", "b")]).unwrap();
        session.catalog().create_database("kept").await.unwrap();
        session.create("kept.created", TableDefinition::new(columns("x INT"))).await.unwrap();
        session.write("kept.written", batch("x INT", json!([[1]]))).await.unwrap();
        for name in ["kept.created", "kept.written"] {
            assert_eq!(stored(&session, name).await["owner"], "b");
            let scan = session.open(name).await.unwrap().scan().await;
            refused(scan.map(drop), ErrorKind::PermissionDenied, "no permission");
        }
    });
}
