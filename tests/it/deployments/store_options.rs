//! Hadoop's and Paimon's options for a store are honoured, or refused by name.

use rowsmith::adapters::Stores;
use rowsmith::ports::{Location, StorageFactory, TableRef};
use rowsmith::{ErrorKind, Options, Result};
use rowsmith_testkit::{block_on, refused};

use crate::support::store::{Dialect, MockStore, Request};

/// Writes a file with `options`, and gives the last request that `store` saw.
fn put(store: &MockStore, options: &Options) -> Result<Request> {
    let file = Location::new(store.root()).join("file");
    block_on(async {
        let storage = Stores::default().open(&TableRef::new(file.clone()), options).await?;
        storage.write(&file, "content".into()).await
    })?;
    Ok(store.state().log.pop().unwrap())
}

/// The same, with `more` beside the options that reach `store`.
fn put_with(store: &MockStore, more: &[(&str, &str)]) -> Result<Request> {
    let mut options = store.options();
    options.extend(more.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    put(store, &options)
}

#[test]
fn encryption_is_asked_for_under_each_of_its_names() {
    const METHOD: &str = "x-amz-server-side-encryption";
    let store = MockStore::start(Dialect::S3);
    for key in [
        "fs.s3a.encryption.algorithm",
        "hadoop.fs.s3a.encryption.algorithm",
        "s3.encryption.algorithm",
        "s3a.server-side-encryption-algorithm",
        "fs.s3a.bucket.lake.encryption.algorithm",
        "s3.server_side_encryption",
    ] {
        assert_eq!(put_with(&store, &[(key, "AES256")]).unwrap().header(METHOD), "AES256", "{key}");
    }
    let with_key =
        |method| [("s3.encryption.algorithm", method), ("fs.s3a.encryption.key", "a2V5")];
    let sent = put_with(&store, &with_key("SSE-KMS")).unwrap();
    assert_eq!(sent.header(METHOD), "aws:kms");
    assert_eq!(sent.header(&format!("{METHOD}-aws-kms-key-id")), "a2V5");
    let sent = put_with(&store, &with_key("SSE-C")).unwrap();
    assert_eq!(sent.header(&format!("{METHOD}-customer-key")), "a2V5");

    let oss = MockStore::start(Dialect::Oss);
    for key in ["fs.oss.server-side-encryption", "fs.oss.server-side-encryption-algorithm"] {
        assert_eq!(put_with(&oss, &[(key, "AES256")]).unwrap().header(METHOD), "AES256", "{key}");
    }
}

#[test]
fn an_option_on_security_or_place_that_we_cannot_honour_is_refused_before_any_request() {
    let options = [
        (Dialect::S3, "fs.s3a.encryption.algorithm", "CSE-KMS"),
        (Dialect::S3, "fs.s3a.encryption.key", "without-a-method"),
        (Dialect::S3, "s3.encryption.context", "a=b"),
        (Dialect::S3, "s3.sse.type", "kms"),
        (Dialect::S3, "fs.s3a.assumed.role.arn", "arn:aws:iam::1:role/r"),
        (Dialect::S3, "fs.s3a.aws.credentials.provider", "com.example.OwnProvider"),
        (Dialect::S3, "fs.s3a.bucket.lake.accesspoint.arn", "arn:aws:s3:::point"),
        (Dialect::S3, "s3.role_arn", "arn:aws:iam::1:role/r"),
        (Dialect::S3, "fs.s3a.acl.default", "Private"),
        (Dialect::S3, "s3.signer-type", "S3SignerType"),
        (Dialect::Oss, "fs.oss.server-side-encryption", "KMS"),
        (Dialect::Oss, "fs.oss.server-side-encryption-key-id", "some-id"),
        (Dialect::Oss, "fs.oss.server-side-data-encryption", "SM4"),
        (Dialect::Oss, "fs.oss.credentials.provider", "com.example.EcsProvider"),
        (Dialect::Gcs, "fs.gs.encryption.key", "a2V5"),
        (Dialect::Gcs, "fs.gs.auth.impersonation.service.account", "other"),
        (Dialect::Azure, "fs.azure.account.auth.type", "Custom"),
        (Dialect::Azure, "fs.azure.sas.token.provider.type", "com.example.OwnProvider"),
        (Dialect::Azure, "fs.azure.encryption.encoded.client-provided-key", "a2V5"),
    ];
    for (dialect, key, value) in options {
        let store = MockStore::start(dialect);
        refused(put_with(&store, &[(key, value)]), ErrorKind::Unsupported, key);
        assert!(store.state().log.is_empty());
    }
}

#[test]
fn tuning_and_the_options_of_other_buckets_change_nothing() {
    let harmless = [
        ("fs.s3a.connection.maximum", "96"),
        ("fs.s3a.buffer.dir", "/a,\n/b"),
        ("fs.s3a.impl", "org.apache.hadoop.fs.s3a.S3AFileSystem"),
        ("fs.s3a.encryption.algorithm", ""),
        ("fs.s3a.bucket.other.encryption.algorithm", "CSE-KMS"),
        (
            "fs.s3a.aws.credentials.provider",
            "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        ),
        ("fs.oss.server-side-encryption", "KMS"),
    ];
    assert_eq!(put_with(&MockStore::start(Dialect::S3), &harmless).unwrap().path, "lake/file");
}

#[test]
fn a_buckets_own_options_replace_the_general_ones() {
    let general = MockStore::start(Dialect::S3);
    let own = MockStore::start(Dialect::S3);
    let mut options = general.options();
    let more = [
        ("s3.session.token", "general-token"),
        ("fs.s3a.bucket.lake.endpoint", &own.url()["http://".len()..]),
        ("fs.s3a.bucket.lake.connection.ssl.enabled", "false"),
        ("fs.s3a.bucket.lake.access.key", "lake-id"),
        ("fs.s3a.bucket.lake.secret.key", "lake-s3cr3t"),
    ]
    .map(|(key, value)| (key.to_owned(), value.to_owned()));
    options.extend(more);
    let sent = put(&own, &options).unwrap();
    assert!(sent.header("authorization").contains("=lake-id/"));
    assert_eq!(sent.header("x-amz-security-token"), "");
    assert!(general.state().log.is_empty());
}

#[test]
fn odd_values_are_trimmed_or_refused_and_never_panic() {
    let store = MockStore::start(Dialect::S3);
    let spaced = format!("{} ", store.url());
    for fit in [
        ("s3.endpoint", spaced.as_str()),
        ("s3.access-key", "own-id\n"),
        ("s3.path.style.access", "false"),
    ] {
        assert_eq!(put_with(&store, &[fit]).unwrap().path, "lake/file", "{fit:?}");
    }
    let broken = format!("{}/a b", store.url());
    for unfit in [
        ("s3.access-key", "own\nid"),
        ("s3.session.token", "a\rs3cr3t"),
        ("s3.region", "eu\nwest"),
        ("s3.endpoint", broken.as_str()),
        ("s3.endpoint", "http://127.0.0.1:port"),
        ("s3.path.style.access", "maybe"),
    ] {
        let error = refused(put_with(&store, &[unfit]), ErrorKind::InvalidInput, unfit.0);
        assert!(!error.to_string().contains("s3cr3t"));
    }
    let file = Location::new("s3://la ke/file");
    let storage = block_on(Stores::default().open(&TableRef::new(file.clone()), &store.options()));
    refused(block_on(storage.unwrap().read(&file)), ErrorKind::InvalidInput, "bucket");
}

#[test]
fn an_endpoint_gives_the_region_and_the_buckets_host() {
    let store = MockStore::start(Dialect::S3);
    let proxy = store.url();
    let through_proxy = [
        ("s3.proxy.host", "127.0.0.1"),
        ("s3.proxy.port", proxy.rsplit(':').next().unwrap()),
        ("s3.endpoint", "http://s3.eu-west-3.localhost"),
        ("s3.path.style.access", "false"),
    ];
    let sent = put_with(&store, &through_proxy).unwrap();
    assert_eq!(sent.header("host"), "lake.s3.eu-west-3.localhost");
    assert!(sent.header("authorization").contains("/eu-west-3/s3/"));

    let oss = MockStore::start(Dialect::Oss);
    let proxy = oss.url();
    let named = [("fs.oss.proxy_url", proxy.as_str()), ("fs.oss.endpoint", "http://oss.localhost")];
    assert_eq!(put_with(&oss, &named).unwrap().header("host"), "lake.oss.localhost");
    let by_path = [&named[..], &[("fs.oss.sld.enabled", "true")]].concat();
    assert_eq!(put_with(&oss, &by_path).unwrap().path, "lake/file");
    let without = [("fs.oss.proxy_url", proxy.as_str()), ("fs.oss.endpoint", "")];
    refused(put_with(&oss, &without), ErrorKind::InvalidInput, "fs.oss.endpoint");
}

#[test]
fn azure_signs_in_as_hadoops_options_say_and_goes_to_the_accounts_domain() {
    let store = MockStore::start(Dialect::Azure);
    assert!(
        put_with(&store, &[]).unwrap().header("authorization").starts_with("SharedKey account:")
    );
    let signed = [
        ("fs.azure.account.auth.type.account.dfs.localhost", "SAS"),
        ("fs.azure.account.auth.type.other.dfs.localhost", "Custom"),
        ("fs.azure.sas.fixed.token", "sig=general"),
        ("fs.azure.sas.lake.account.blob.localhost", "sig=ours"),
        ("fs.azure.sas.pond.account.blob.localhost", "sig=others"),
    ];
    assert_eq!(put_with(&store, &signed).unwrap().query["sig"], "ours");

    let token_url = format!("{}/tenant/oauth2/token", store.url());
    let oauth = [
        ("fs.azure.account.auth.type", "OAuth"),
        (
            "fs.azure.account.oauth.provider.type",
            "org.apache.hadoop.fs.azurebfs.oauth2.ClientCredsTokenProvider",
        ),
        ("fs.azure.account.oauth2.client.id", "client"),
        ("fs.azure.account.oauth2.client.secret", "s3cr3t"),
        ("fs.azure.account.oauth2.client.endpoint", token_url.as_str()),
    ];
    assert_eq!(put_with(&store, &oauth).unwrap().header("authorization"), "Bearer from-oauth");
    assert_eq!(store.state().log.pop().unwrap().path, "tenant/oauth2/v2.0/token");

    // The mock opens no tunnel, but it sees where one was to go.
    let proxy = store.url();
    let own_domain = [
        ("azure.endpoint", ""),
        ("azure.proxy_url", proxy.as_str()),
        ("rowsmith.retry-timeout", "1 ms"),
    ];
    put_with(&store, &own_domain).unwrap_err();
    assert_eq!(store.state().log.pop().unwrap().header("host"), "account.blob.localhost:443");
}
