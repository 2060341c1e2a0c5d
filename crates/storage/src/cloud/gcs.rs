//! Google Cloud Storage. Agrees with Hadoop's connector on its options.

use object_store::ClientConfigKey;
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Key};
use rowsmith_domain::Result;
use rowsmith_domain::options::{Options, Store};

use super::Clients;
use super::endpoint::{Endpoint, check_name};
use super::given::Given;
use super::http::Transport;

pub(super) fn connect(bucket: &str, options: &Options, transport: Transport) -> Result<Clients> {
    check_name(bucket)?;
    let mut given = Given::of_bucket(options, Store::Gcs, bucket)?;
    let mut builder = GoogleCloudStorageBuilder::from_env();
    for (key, value) in Given::of_environment("GOOGLE_")?.into_native_variables() {
        builder = builder.with_config(key, value);
    }
    if let Some(file) = given.take_value(&["auth.service.account.json.keyfile"]) {
        builder = builder.with_service_account_path(file);
    }
    given.take_switch(&["auth.service.account.enable"])?;
    if let Some(way) = given.take(&["auth.type"]) {
        match way.value.to_uppercase().as_str() {
            "SERVICE_ACCOUNT_JSON_KEYFILE" | "APPLICATION_DEFAULT" | "COMPUTE_ENGINE" => {}
            "UNAUTHENTICATED" => builder = builder.with_skip_signature(true),
            _ => return Err(way.unsupported()),
        }
    }
    if let Some(root) = given.take(&["storage.root.url", "base_url"]) {
        let endpoint = Endpoint::parse(&root, true)?;
        builder = builder
            .with_config(Key::BaseUrl, endpoint.url())
            .with_config(Key::Client(ClientConfigKey::AllowHttp), endpoint.is_http().to_string());
    }
    for (key, value) in given.into_native()? {
        builder = builder.with_config(key, value);
    }
    let builder = builder.with_bucket_name(bucket).with_retry(transport.retry.clone());
    Clients::of(builder.with_http_connector(transport).build())
}
