//! The floors inside `app`, checked against what its files import.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rowsmith_testkit::files_below;
use syn::visit::Visit;

/// From the lowest up. Each may use those before it.
const FLOORS: [&str; 5] = ["table", "reading", "changing", "commit", "operations"];

/// The implementations of the seam, and the choice between them.
const KNOW_THE_KIND: [&str; 4] =
    ["changing/keys/", "changing/positions/", "changing/row_ids/", "changing/kind.rs"];
const CHANGE_ROWS: [&str; 6] = [
    "changing/",
    "commit/restage.rs",
    "operations/backfill/",
    "operations/change/",
    "operations/merge/",
    "operations/write/",
];
const ASK_FOR_THE_KIND: [&str; 4] = [".keyed", "Keyed", "primary_keys", "data_evolution"];

/// Each file below `app`'s `src`, apart from `lib.rs`, with its text.
fn sources() -> Vec<(String, String)> {
    let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../crates/app/src");
    let read = |path: String| {
        let text = std::fs::read_to_string(root.join(&path)).unwrap();
        (path, text)
    };
    files_below(&root).into_iter().filter(|path| path != "lib.rs").map(read).collect()
}

/// The paths that a file names, as their segments.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_tree(&mut self, mut prefix: Vec<String>, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_tree(prefix, &path.tree);
            }
            syn::UseTree::Group(group) => {
                group.items.iter().for_each(|tree| self.add_tree(prefix.clone(), tree));
            }
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                prefix.push(ident.to_string());
                self.0.push(prefix);
            }
            syn::UseTree::Glob(_) => self.0.push(prefix),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

/// What the file at `path` names through `crate` or `super`, from the crate's root.
fn imports(path: &str, text: &str) -> Vec<Vec<String>> {
    let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let mut paths = Paths::default();
    paths.visit_file(&syn::parse_file(text).unwrap());
    let resolve = |segments: Vec<String>| {
        if segments[0] == "crate" {
            return Some(segments[1..].to_vec());
        }
        let ups = segments.iter().take_while(|segment| *segment == "super").count();
        if ups == 0 {
            return None;
        }
        let mut full = Vec::from_iter(module.split('/').map(str::to_owned));
        full.truncate(full.len() - ups);
        Some([&full, &segments[ups..]].concat())
    };
    paths.0.into_iter().filter_map(resolve).collect()
}

fn floor_of(name: &str) -> Option<usize> {
    FLOORS.iter().position(|floor| *floor == name)
}

/// What the file at `path` takes from a higher floor, or from the crate's root, which is above all.
fn reaches_up(path: &str, text: &str) -> Vec<String> {
    let own = floor_of(path.split('/').next().unwrap());
    assert!(own.is_some(), "{path} is on no floor");
    let is_above =
        |import: &Vec<String>| floor_of(&import[0]).is_none_or(|floor| Some(floor) > own);
    imports(path, text).into_iter().filter(is_above).map(|import| import.join("::")).collect()
}

#[test]
fn a_module_uses_only_its_own_floor_and_those_below() {
    for (path, text) in sources() {
        assert_eq!(reaches_up(&path, &text), [""; 0], "in {path}");
    }
    let faulty = "use crate::{table::Opened, commit::hand_over}; fn f() { super::super::scan(); }";
    assert_eq!(reaches_up("reading/view.rs", faulty), ["commit::hand_over", "scan"]);
}

#[test]
fn operations_call_each_other_in_no_circle() {
    let mut calls = BTreeMap::<String, BTreeSet<String>>::new();
    for (path, text) in sources() {
        let ["operations", own, _, ..] = Vec::from_iter(path.split('/'))[..] else { continue };
        let others = imports(&path, &text)
            .into_iter()
            .filter(|import| import[0] == "operations" && import[1] != own)
            .map(|import| import[1].clone());
        calls.entry(own.to_owned()).or_default().extend(others);
    }
    assert!(calls["change"].contains("merge"));
    while let Some(leaf) = calls.keys().find(|name| calls[*name].is_empty()).cloned() {
        calls.remove(&leaf);
        for others in calls.values_mut() {
            others.remove(&leaf);
        }
    }
    assert_eq!(calls, BTreeMap::new(), "these are in a circle, or call into one");
}

#[test]
fn only_the_seam_asks_which_kind_of_table_it_changes() {
    let is_below = |path: &str, folders: &[&str]| folders.iter().any(|each| path.starts_with(each));
    let mut askers = Vec::new();
    for (path, text) in sources() {
        let mut code = text.lines().filter(|line| !line.starts_with("use "));
        let asks = code.any(|line| ASK_FOR_THE_KIND.iter().any(|word| line.contains(word)));
        if asks && is_below(&path, &CHANGE_ROWS) {
            askers.push(path);
        }
    }
    let (seam, others): (Vec<_>, Vec<_>) =
        askers.into_iter().partition(|path| is_below(path, &KNOW_THE_KIND));
    assert!(seam.contains(&"changing/kind.rs".to_owned()));
    assert_eq!(others, [""; 0]);
}
