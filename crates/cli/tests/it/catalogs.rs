//! Tables by name, in a catalog.

use crate::Shell;

#[test]
fn a_catalogs_defaults_come_before_our_own() {
    let shell = Shell::new();
    let catalog = "--catalog|wh|--option|table-default.deletion-vectors.enabled=false";
    shell.ok(&format!("create|db.created|--columns|x INT|{catalog}"), "");
    shell.save("rows.csv", "x\n1\n");
    shell.ok(&format!("write|db.written|rows.csv|{catalog}"), "");
    for name in ["created", "written"] {
        let schema = shell.0.path().join(format!("wh/db.db/{name}/schema/schema-0"));
        let schema = std::fs::read_to_string(schema).unwrap();
        assert!(schema.contains(r#""deletion-vectors.enabled": "false""#), "{schema}");
    }
}
