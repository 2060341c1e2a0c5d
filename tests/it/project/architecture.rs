//! The layers of `docs/architecture.md`, checked against what Cargo resolves.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;

/// Each crate, and the crates of the workspace that it may reach, directly or not.
const LAYERS: &[(&str, &str)] = &[
    ("domain", ""),
    ("ports", "domain"),
    ("format", "domain ports"),
    ("compute", "domain ports"),
    ("input", "domain ports format"),
    ("table", "domain ports format compute"),
    ("app", "domain ports format compute table"),
    ("native", "domain ports format compute table"),
    ("fallback", "domain ports format compute table"),
    ("storage", "domain ports format"),
    ("catalog", "domain ports format"),
    ("rowsmith", "domain ports format compute input table app native fallback storage catalog"),
];
/// Each front, and the crates of the workspace that it may name.
const FRONTS: &[(&str, &str)] = &[("cli", "rowsmith"), ("python", "rowsmith cli")];
const UNRESTRICTED: [&str; 5] = ["fuzz", "testkit", "tests", "facade-test", "xtask"];

struct Graph {
    members: BTreeSet<String>,
    /// Dependencies of the library itself, not of its tests.
    edges: BTreeMap<String, BTreeSet<String>>,
    versions: BTreeMap<String, usize>,
    facade_test_uses: BTreeSet<String>,
}

impl Graph {
    fn load() -> Self {
        let output = Command::new(env!("CARGO"))
            .args(["metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
        let each = |list: &Value| list.as_array().unwrap().clone();
        let short = |package: &Value| {
            package["name"].as_str().unwrap().trim_start_matches("rowsmith-").to_owned()
        };
        let names: BTreeMap<_, _> =
            each(&metadata["packages"]).iter().map(|p| (p["id"].to_string(), short(p))).collect();
        let name = |id: &Value| names[&id.to_string()].clone();
        let members = each(&metadata["workspace_members"]).iter().map(name).collect();
        let mut graph = Self {
            members,
            edges: BTreeMap::new(),
            versions: BTreeMap::new(),
            facade_test_uses: BTreeSet::new(),
        };
        for node in each(&metadata["resolve"]["nodes"]) {
            let (from, dependencies) = (name(&node["id"]), each(&node["deps"]));
            if from == "facade-test" {
                graph.facade_test_uses =
                    dependencies.iter().map(|dependency| name(&dependency["pkg"])).collect();
            }
            let normal = dependencies
                .iter()
                .filter(|d| each(&d["dep_kinds"]).iter().any(|kind| kind["kind"].is_null()));
            graph
                .edges
                .entry(from.clone())
                .or_default()
                .extend(normal.map(|dependency| name(&dependency["pkg"])));
            *graph.versions.entry(from).or_default() += 1;
        }
        graph
    }

    fn reach(&self, from: &str) -> BTreeSet<String> {
        let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(&self.edges[from]));
        while let Some(next) = pending.pop() {
            if reached.insert(next.clone()) {
                pending.extend(&self.edges[next]);
            }
        }
        reached
    }
}

fn set(names: &str) -> BTreeSet<String> {
    names.split_whitespace().map(str::to_owned).collect()
}

#[test]
fn crates_depend_only_on_the_layers_below() {
    let graph = Graph::load();
    let ruled = LAYERS.iter().chain(FRONTS).map(|(name, _)| *name).chain(UNRESTRICTED);
    assert_eq!(graph.members, ruled.map(str::to_owned).collect(), "every crate needs a rule");
    for (name, allowed) in LAYERS {
        assert_eq!(
            &(&graph.reach(name) & &graph.members) - &set(allowed),
            set(""),
            "{name} reaches too far"
        );
    }
    for (name, allowed) in FRONTS {
        assert_eq!(
            &graph.edges[*name] & &graph.members,
            set(allowed),
            "{name} goes past the facade"
        );
    }
    assert_eq!(&graph.facade_test_uses & &graph.members, set("rowsmith"));

    let outside = |name: &str, forbidden: &str| {
        assert_eq!(&graph.reach(name) & &set(forbidden), set(""), "{name}")
    };
    outside("domain", "arrow-array arrow-schema parquet tokio futures-core object_store pyo3");
    outside("ports", "parquet tokio object_store pyo3");
    outside("app", "object_store pyo3");
    outside("rowsmith", "pyo3 clap paimon datafusion");
    assert_eq!(graph.versions["arrow-array"], 1, "the tree holds one Arrow version");
}
