//! Tables on Azurite, which `cargo xtask test` starts.

use std::sync::Arc;

use rowsmith::Rowsmith;
use rowsmith::adapters::Stores;
use rowsmith::ports::{Location, Storage, StorageFactory, TableRef};
use rowsmith_testkit::{azurite, block_on, catalogs};

async fn storage() -> (Arc<dyn Storage>, Location) {
    let root = Location::new(&azurite::fresh_container().await).join("t");
    let storage = Stores::default().open(&TableRef::new(root.clone()), &azurite::options()).await;
    (storage.unwrap(), root)
}

rowsmith_testkit::storage_contract!(
    #[ignore = "needs ROWSMITH_AZURE_ENDPOINT"]
    emulated_storage,
    storage().await
);

#[test]
#[ignore = "needs ROWSMITH_AZURE_ENDPOINT"]
fn a_warehouse_does_a_catalogs_duties() {
    block_on(async {
        let session = Rowsmith::new().with_catalog_options(azurite::options()).unwrap();
        catalogs::check(&session.with_warehouse(&azurite::fresh_container().await).unwrap()).await;
    });
}
