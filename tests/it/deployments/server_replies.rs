//! What a REST catalog's refusals, tokens and address mean.

use rowsmith::{ErrorKind, Options, Rowsmith, SnapshotId};
use rowsmith_testkit::rest::{RestFault, RestServer};
use rowsmith_testkit::{batch, block_on, files_below, on_executor, refused};
use serde_json::json;

use crate::deployments::rest::served;
use crate::support::store::{Dialect, MockStore};

fn row() -> arrow::array::RecordBatch {
    batch("x INT", json!([[1]]))
}

fn owned(pairs: &[(&str, &str)]) -> Options {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

#[test]
fn a_declined_commit_is_offered_again_and_then_is_a_conflict_that_leaves_nothing() {
    on_executor("auto", async |sandbox| {
        let (server, session) = served(sandbox).await;
        session.catalog().create_database("db").await.unwrap();
        session.write("db.t", row()).await.unwrap();
        let table = session.open("db.t").await.unwrap();
        let decline = |times| {
            server.script(|script| {
                script.faults = vec![("/commit".into(), RestFault::Decline); times].into()
            });
        };
        decline(4);
        assert_eq!(table.append(row()).await.unwrap().snapshot, Some(SnapshotId(2)));
        let before = files_below(table.location());
        decline(1000);
        assert_eq!(table.append(row()).await.unwrap_err().kind(), ErrorKind::Conflict);
        assert_eq!(files_below(table.location()), before);
    });
}

#[test]
fn an_address_without_a_catalog_is_no_missing_table() {
    on_executor("auto", async |sandbox| {
        let (server, session) = served(sandbox).await;
        server.script(|script| script.faults = [(String::new(), RestFault::Refuse(404))].into());
        refused(session.open("db.t").await, ErrorKind::InvalidInput, "name no catalog");
    });
}

/// Writes a row through a server that keeps its tables in `store`, and vends `token`.
fn write_with_token(store: &MockStore, own: &[(&str, &str)], token: Options) {
    let mut warehouse = store.options();
    warehouse.insert("warehouse".into(), store.root().into());
    let server = RestServer::start(warehouse);
    server.script(|script| script.vended = token);
    let options = server.client_options().into_iter().chain(owned(own));
    let session = Rowsmith::new().with_catalog_options(options).unwrap();
    block_on(async {
        session.catalog().create_database("db").await.unwrap();
        session.write("db.t", row()).await.unwrap();
    });
}

#[test]
fn vended_credentials_replace_the_callers_whole_however_they_are_spelled() {
    let store = MockStore::start(Dialect::S3);
    let own = [
        ("s3.access-key", "caller-id"),
        ("s3.secret-key", "caller-s3cr3t"),
        ("s3.session.token", "caller-token"),
        ("s3.bucket.lake.access.key", "caller-id"),
    ];
    for session_token in ["vended-token", ""] {
        let mut token = store.options();
        token.insert("fs.s3a.access.key".into(), "vended-id".into());
        token.insert("fs.s3a.session.token".into(), session_token.into());
        store.state().bucket.objects.clear();
        write_with_token(&store, &own, token);
        let sent = store.state().log.drain(..).find(|sent| sent.path.contains("/data-")).unwrap();
        assert!(sent.header("authorization").contains("=vended-id/"));
        assert_eq!(sent.header("x-amz-security-token"), session_token);
    }
}

#[test]
fn the_callers_oss_endpoint_replaces_the_vended_one() {
    let store = MockStore::start(Dialect::Oss);
    let internal = MockStore::start(Dialect::Oss);
    write_with_token(&store, &[("dlf.oss-endpoint", &store.url())], internal.options());
    assert!(store.state().bucket.objects.keys().any(|key| key.contains("/data-")));
    assert!(internal.state().log.is_empty());
}

#[test]
fn dlf_takes_its_region_from_the_address() {
    let addresses = [
        ("cn-hangzhou-vpc.dlf", "cn-hangzhou"),
        ("pre-cn-shanghai.dlf", "cn-shanghai"),
        ("ap-southeast-1-vpc.dlf", "ap-southeast-1"),
    ];
    for (name, region) in addresses {
        let server = RestServer::start(Options::new());
        let mut options = server.client_options();
        options.extend(owned(&[
            ("uri", &format!("{}/v1/{name}", server.uri())),
            ("token.provider", "dlf"),
            ("dlf.access-key-id", "id"),
            ("dlf.access-key-secret", "s3cr3t"),
        ]));
        let session = Rowsmith::new().with_catalog_options(options).unwrap();
        // The server has no such path, but it sees the signature.
        block_on(session.catalog().databases()).unwrap_err();
        let signature = &server.take_log()[0].headers["authorization"];
        assert!(signature.contains(&format!("/{region}/DlfNext/")), "{signature}");
    }
}
