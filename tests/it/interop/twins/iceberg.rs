//! The Iceberg metadata that we leave, against Java's.

use rowsmith_testkit::on_executor;
use serde_json::{Value, json};

use super::steps::Twin;
use crate::support::iceberg::Iceberg;

#[test]
#[ignore = "needs ROWSMITH_JAVA_TWINS"]
fn our_iceberg_metadata_says_what_javas_says() {
    on_executor("auto", async |sandbox| {
        let case = super::folder().join("iceberg_append");
        Twin::copy(sandbox, &case).run().await.unwrap();
        let ours = Iceberg::of(sandbox.root.join("iceberg_append"));
        let java = Iceberg::of(case.join("end"));
        assert_eq!(comparable(&ours), comparable(&java));
    });
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TWINS"]
fn we_go_on_from_javas_iceberg_metadata() {
    on_executor("auto", async |sandbox| {
        let root = sandbox.root.join("moved");
        crate::interop::java::copy_folder(&super::folder().join("iceberg_append/end"), &root);
        let mut java = Iceberg::of(&root).metadata;
        java["location"] = json!(root);
        std::fs::write(root.join("metadata/v4.metadata.json"), java.to_string()).unwrap();
        let table = sandbox.session.open(root.to_str().unwrap()).await.unwrap();
        table.delete_where(rowsmith::sql("id = 12").unwrap()).await.unwrap();
        let ours = Iceberg::of(&root);
        assert_eq!(ours.metadata["table-uuid"], java["table-uuid"]);
        assert_eq!(ours.snapshots()[..2], java["snapshots"].as_array().unwrap()[..]);
        assert_eq!(ours.snapshots()[2]["summary"]["total-records"], "11");
    });
}

/// All that does not depend on a file's name or size, or on the time.
fn comparable(iceberg: &Iceberg) -> Value {
    let mut table = without(&iceberg.metadata, &["table-uuid", "location", "last-updated-ms"]);
    // Java also lists the schemas that no snapshot has.
    table["schemas"] = table["schemas"].as_array().unwrap().last().unwrap().clone();
    let snapshot = |snapshot: &Value| {
        let list = &snapshot["manifest-list"];
        let manifests = iceberg.records(list);
        let entry = |entry: &Value| {
            let mut file = without(&entry["data_file"], &["file_path", "file_size_in_bytes"]);
            file["file_format"] = json!(file["file_format"].as_str().unwrap().to_lowercase());
            json!([without(entry, &["data_file"]), file]).to_string()
        };
        let mut entries = Vec::from_iter(iceberg.entries(snapshot).iter().map(entry));
        entries.sort();
        let of_files = ["paimon-commit-identity", "added-files-size", "total-files-size"];
        let manifest = |manifest| without(manifest, &["manifest_path", "manifest_length"]);
        json!({
            "ids": [snapshot["snapshot-id"], snapshot["sequence-number"], snapshot["schema-id"]],
            "summary": without(&snapshot["summary"], &of_files),
            "manifests": Value::from_iter(manifests.iter().map(manifest)),
            "entries": entries,
            "avro": [avro_schema(iceberg, list), avro_schema(iceberg, &manifests[0]["manifest_path"])],
        })
    };
    table["snapshots"] = iceberg.snapshots().iter().map(snapshot).collect();
    table
}

/// The schema as the file's header spells it, with every attribute.
fn avro_schema(iceberg: &Iceberg, path: &Value) -> Value {
    let bytes = iceberg.bytes(path);
    let start = br#"{"type":"record""#;
    let start = bytes.windows(start.len()).position(|window| window == start).unwrap();
    serde_json::Deserializer::from_slice(&bytes[start..]).into_iter().next().unwrap().unwrap()
}

fn without(object: &Value, keys: &[&str]) -> Value {
    let mut object = object.as_object().unwrap().clone();
    object.retain(|key, _| !keys.contains(&key.as_str()));
    object.into()
}
