//! Names of tables, branches, tags and consumers stay what the user meant.

use std::fs;
use std::path::Path;

use rowsmith::{ErrorKind, Expiry, Rowsmith, SnapshotId, Table, TableDefinition};
use rowsmith_testkit::{Sandbox, batch, columns, files_below, on_executor, read, refused};
use serde_json::json;

use crate::deployments::rest::served;

/// Gives `main` the branch `b`, as Java makes one: with copies of its schemas, snapshots and tags.
fn branch_off(main: &Table) {
    let root = Path::new(main.location());
    for folder in ["schema", "snapshot", "tag"] {
        let copy = root.join("branch/branch-b").join(folder);
        fs::create_dir_all(&copy).unwrap();
        for name in files_below(root.join(folder)) {
            fs::copy(root.join(folder).join(&name), copy.join(&name)).unwrap();
        }
    }
}

/// Changes and maintains the branch of `db.t` that `name` means, and finds main as it was.
async fn work_on_branch(session: &Rowsmith, name: impl FnOnce(&Table) -> String) {
    let row = |x| batch("x INT", json!([[x]]));
    session.catalog().create_database("db").await.unwrap();
    session.write("db.t", row(1)).await.unwrap();
    let main = session.open("db.t").await.unwrap();
    main.create_tag("v1", None).await.unwrap();
    branch_off(&main);
    let before = files_below(main.location());

    let name = name(&main);
    session.write(&name, row(2)).await.unwrap();
    let branch = session.open(&name).await.unwrap();
    assert_eq!(branch.branch(), "b");
    branch.delete_tag("v1").await.unwrap();
    branch.expire(Expiry::new().keep_at_least(1).keep_at_most(1)).await.unwrap();
    assert_eq!(branch.history(None).await.unwrap().len(), 1);
    assert_eq!(read(branch.scan()).await, json!([[1], [2]]));
    assert_eq!(read(main.scan().snapshot(SnapshotId(1))).await, json!([[1]]));
    let after = files_below(main.location());
    assert!(before.iter().all(|file| file.starts_with("branch/") || after.contains(file)));
    let other = session.clone().with_branch("c").open(&name).await;
    refused(other, ErrorKind::InvalidInput, "names the branch `b`");
}

fn in_warehouse(sandbox: &Sandbox) -> Rowsmith {
    sandbox.session.clone().with_warehouse(sandbox.root.to_str().unwrap()).unwrap()
}

#[test]
fn a_branch_is_kept_apart_from_main_however_it_is_named() {
    on_executor("auto", async |sandbox| {
        let (_server, session) = served(sandbox).await;
        work_on_branch(&session, |_| "db.t$branch_b".into()).await;
    });
    on_executor("auto", async |sandbox| {
        work_on_branch(&in_warehouse(sandbox), |_| "db.t$branch_b".into()).await;
    });
    on_executor("auto", async |sandbox| {
        let directory = |main: &Table| format!("{}/branch/branch-b", main.location());
        work_on_branch(&in_warehouse(sandbox), directory).await;
    });
}

#[test]
fn no_system_table_or_missing_branch_is_opened_created_or_dropped() {
    on_executor("auto", async |sandbox| {
        let (_server, over_rest) = served(sandbox).await;
        let row = || batch("x INT", json!([[1]]));
        in_warehouse(sandbox).write("db.t", row()).await.unwrap();
        let before = files_below(&sandbox.root);
        for session in [&over_rest, &in_warehouse(sandbox)] {
            for name in ["db.t$files", "db.t$branch_b$files", "db.t$"] {
                refused(session.open(name).await, ErrorKind::Unsupported, "system table");
                refused(session.write(name, row()).await, ErrorKind::Unsupported, "system table");
            }
            refused(session.write("db.t$branch_b", row()).await, ErrorKind::NotFound, "branch `b`");
            refused(session.open("db.t$branch_").await, ErrorKind::InvalidInput, "branch name");
            assert_eq!(session.open("db.t$branch_main").await.unwrap().branch(), "main");
            for name in ["t$branch_b", "t$branch_main", "t$files"] {
                refused(
                    session.catalog().drop_table("db", name).await,
                    ErrorKind::Unsupported,
                    name,
                );
            }
        }
        let on_branch = async |branch| over_rest.clone().with_branch(branch).open("db.t").await;
        refused(on_branch("b$files").await, ErrorKind::Unsupported, "system table");
        refused(on_branch("MAIN").await, ErrorKind::InvalidInput, "cannot tell");
        assert_eq!(files_below(&sandbox.root), before);

        sandbox.session.write(&sandbox.path("in$usd"), row()).await.unwrap();
        in_warehouse(sandbox).open("db.in$usd").await.unwrap();
    });
}

#[test]
fn any_character_that_a_file_can_have_is_part_of_a_name() {
    on_executor("auto", async |sandbox| {
        let session = in_warehouse(sandbox);
        for name in ["release#1", "a?b=c&d", "50%25 é", "a:b*", "v1.2 "] {
            session.catalog().create_database(name).await.unwrap();
            let definition = TableDefinition::new(columns("p STRING, x INT")).partition_by(["p"]);
            let table = session.create(&format!("`{name}`.{name}"), definition).await.unwrap();
            table.append(batch("p STRING, x INT", json!([[name, 1]]))).await.unwrap();
            table.create_tag(name, None).await.unwrap();
            table.save_position(name, SnapshotId(1)).await.unwrap();
            assert_eq!(table.tags().await.unwrap()[0].name, name);
            assert_eq!(table.position(name).await.unwrap(), Some(SnapshotId(1)));
            assert_eq!(read(table.scan().tag(name)).await, json!([[name, 1]]));
            table.delete_tag(name).await.unwrap();
            let too_long = table.create_tag(&"x".repeat(300), None).await;
            refused(too_long, ErrorKind::InvalidInput, "too long");

            assert_eq!(session.catalog().tables(name).await.unwrap(), [name]);
            session.catalog().drop_table(name, name).await.unwrap();
            session.catalog().drop_database(name).await.unwrap();
        }
        assert_eq!(files_below(&sandbox.root), [""; 0]);
    });
}
