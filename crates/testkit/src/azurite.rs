//! The Azurite server that `cargo xtask test` starts.

use object_store::ClientOptions;
use object_store::azure::{AzureAccessKey, AzureAuthorizer, AzureCredential};
use object_store::client::{HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector};
use object_store::signer::Method;
use rowsmith::Options;
use rowsmith::adapters::RandomIds;
use rowsmith::ports::Ids;

const ACCOUNT: &str = "rowsmith";
const KEY: &str = "cm93c21pdGgtc2VjcmV0";

fn endpoint() -> String {
    let server = std::env::var("ROWSMITH_AZURE_ENDPOINT")
        .unwrap_or_else(|_| panic!("ROWSMITH_AZURE_ENDPOINT is not set"));
    format!("{server}/{ACCOUNT}")
}

/// How to reach it, with a fixed key. A client that looked for another would ask it too.
pub fn options() -> Options {
    let all = [
        ("azure.endpoint", endpoint()),
        ("azure.msi_endpoint", endpoint()),
        ("fs.azure.account.key", KEY.to_owned()),
    ];
    all.map(|(key, value)| (key.to_owned(), value)).into()
}

/// Creates a container, and gives its URL.
pub async fn fresh_container() -> String {
    let container = RandomIds::default().next();
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.method_mut() = Method::PUT;
    *request.uri_mut() = format!("{}/{container}?restype=container", endpoint()).parse().unwrap();
    let key = AzureCredential::AccessKey(AzureAccessKey::try_new(KEY).unwrap());
    AzureAuthorizer::new(&key, ACCOUNT).try_authorize(&mut request).unwrap();
    let client = ReqwestConnector::default().connect(&ClientOptions::new().with_allow_http(true));
    assert_eq!(client.unwrap().execute(request).await.unwrap().status(), 201);
    format!("abfss://{container}@{ACCOUNT}.dfs.localhost")
}
