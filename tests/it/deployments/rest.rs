//! Both catalogs, and what only a server can do wrong.

use rowsmith::{ErrorKind, Options, Rowsmith, SnapshotId};
use rowsmith_testkit::rest::{RestFault, RestServer, TOKEN};
use rowsmith_testkit::{Sandbox, batch, catalogs, files_below, on_executor, read, refused};
use serde_json::{Value, json};

pub(crate) async fn served(sandbox: &Sandbox) -> (RestServer, Rowsmith) {
    let server = RestServer::start(Options::from([(
        "warehouse".into(),
        sandbox.root.to_str().unwrap().into(),
    )]));
    let session = sandbox
        .session
        .clone()
        .with_option("rowsmith.retry-timeout", "20 s")
        .with_catalog_options(server.client_options())
        .unwrap();
    (server, session)
}

#[test]
fn the_file_system_catalog_does_its_duties() {
    on_executor("auto", async |sandbox| {
        catalogs::check(
            &sandbox.session.clone().with_warehouse(sandbox.root.to_str().unwrap()).unwrap(),
        )
        .await
    });
}

#[test]
fn the_rest_catalog_does_its_duties() {
    on_executor("auto", async |sandbox| {
        let (_server, session) = served(sandbox).await;
        catalogs::check(&session).await;
    });
}

#[test]
fn a_commit_gives_one_snapshot_whatever_becomes_of_its_reply() {
    on_executor("auto", async |sandbox| {
        let (server, session) = served(sandbox).await;
        session.catalog().create_database("db").await.unwrap();
        let row = || batch("x INT, p STRING", json!([[1, "a/b"]]));
        session.write("db.t", row()).partition_by(["p"]).await.unwrap();
        let table = session.open("db.t").await.unwrap();
        let faults = [
            RestFault::CutReply,
            RestFault::Page,
            RestFault::Replay,
            RestFault::FailAfter(500),
            RestFault::FailAfter(503),
            RestFault::Refuse(503),
            RestFault::Refuse(429),
        ];
        for (id, fault) in (2..).zip(faults) {
            server.script(|script| {
                script.faults =
                    [("/snapshot".into(), RestFault::Refuse(503)), ("/commit".into(), fault)].into()
            });
            assert_eq!(
                table.append(row()).await.unwrap().snapshot,
                Some(SnapshotId(id)),
                "{fault:?}"
            );
            server.script(|script| assert!(script.faults.is_empty()));
        }
        assert_eq!(
            (table.history(None).await.unwrap().len(), table.info().await.unwrap().rows),
            (8, 8)
        );
        let sent: Value = server
            .take_log()
            .iter()
            .rfind(|request| request.target.ends_with("/commit"))
            .unwrap()
            .body
            .parse()
            .unwrap();
        assert_eq!(
            (&sent["statistics"][0]["spec"], &sent["statistics"][0]["recordCount"]),
            (&json!({"p": "a/b"}), &json!(1))
        );

        server.script(|script| script.faults = [("/snapshot".into(), RestFault::Page)].into());
        refused(table.scan().await.map(drop), ErrorKind::Transport, "cannot be read");

        let before = files_below(table.location());
        server.script(|script| script.faults = [("/commit".into(), RestFault::Refuse(403))].into());
        refused(table.append(row()).await, ErrorKind::PermissionDenied, "403");
        assert_eq!(files_below(table.location()), before);
    });
}

#[test]
fn a_table_that_was_dropped_and_made_anew_is_another() {
    on_executor("auto", async |sandbox| {
        let (_server, session) = served(sandbox).await;
        session.catalog().create_database("db").await.unwrap();
        let row = |x| batch("x INT", json!([[x]]));
        session.write("db.t", row(1)).await.unwrap();
        let old = session.open("db.t").await.unwrap();
        session.catalog().drop_table("db", "t").await.unwrap();
        session.write("db.t", row(2)).await.unwrap();
        refused(old.append(row(3)).await, ErrorKind::NotFound, "no Paimon table");
        refused(session.open(old.location()).await, ErrorKind::InvalidInput, "400");
        assert_eq!(read(session.open("db.t").await.unwrap().scan()).await, json!([[2]]));
    });
}

#[test]
fn secrets_appear_in_no_error_plan_or_table() {
    on_executor("auto", async |sandbox| {
        let (server, session) = served(sandbox).await;
        let session = session.with_option("s3.secret-key", "key-s3cr3t");
        session.catalog().create_database("db").await.unwrap();
        session
            .write("db.t", batch("x INT", json!([[1]])))
            .option("s3.access-key", "id-s3cr3t")
            .await
            .unwrap();
        let table = session.open("db.t").await.unwrap();
        let wrong = |token: &str| {
            let options =
                server.client_options().into_iter().chain([("token".to_owned(), token.to_owned())]);
            Rowsmith::new().with_catalog_options(options).unwrap()
        };
        let shown = [
            table.plan().await.unwrap().to_json().unwrap(),
            format!(
                "{table:?} {:?} {:?}",
                table.info().await.unwrap(),
                table.schema().await.unwrap()
            ),
            format!(
                "{:?}",
                refused(
                    wrong("other-s3cr3t").open("db.t").await,
                    ErrorKind::PermissionDenied,
                    "*** is not known"
                )
            ),
            format!(
                "{:?}",
                refused(
                    wrong("s3cr3t\r\nX-Injected: 1").open("db.t").await,
                    ErrorKind::InvalidInput,
                    "`authorization`"
                )
            ),
            format!(
                "{:?}",
                refused(
                    table
                        .alter([rowsmith::SchemaChange::SetOption("token".into(), TOKEN.into())])
                        .await,
                    ErrorKind::InvalidInput,
                    "not stored"
                )
            ),
        ];
        assert!(shown.iter().all(|text| !text.contains("s3cr3t")), "{shown:?}");
    });
}
