//! The workspace's source code, parsed.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use quote::ToTokens;
use rowsmith_testkit::files_below;
use syn::{Item, UseTree};

pub(super) fn in_workspace(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub(super) struct SourceFile {
    /// The crate's folder, such as `domain`.
    pub(super) krate: String,
    /// Below the crate's `src`.
    pub(super) path: String,
    pub(super) items: Vec<Item>,
    /// What its `use` items import, by the name that it has in this file.
    pub(super) imports: BTreeMap<String, Import>,
}

pub(super) struct Import {
    /// The first word of its path, such as `std` or `crate`.
    pub(super) root: String,
    /// The last word of its path.
    pub(super) name: String,
}

/// The files of the facade and of every crate below it.
pub(super) fn library_files() -> Vec<SourceFile> {
    let mut files = Vec::new();
    for path in files_below(in_workspace("crates")) {
        let Some((krate, below)) = path.split_once("/src/") else { continue };
        if ["cli", "python", "testkit"].contains(&krate) || !below.ends_with(".rs") {
            continue;
        }
        let text = fs::read_to_string(in_workspace("crates").join(&path)).unwrap();
        let items = syn::parse_file(&text).unwrap().items;
        let mut imports = BTreeMap::new();
        for item in &items {
            if let Item::Use(it) = item {
                imports.extend(imports_of(&it.tree));
            }
        }
        files.push(SourceFile { krate: krate.to_owned(), path: below.to_owned(), items, imports });
    }
    files
}

/// What `tree` imports, by the name that it gets. A glob is named `*`.
pub(super) fn imports_of(tree: &UseTree) -> Vec<(String, Import)> {
    let leaf = |name: String, alias: String| vec![(alias, Import { root: name.clone(), name })];
    match tree {
        UseTree::Path(path) => {
            let mut imports = imports_of(&path.tree);
            for (_, import) in &mut imports {
                import.root = path.ident.to_string();
            }
            imports
        }
        UseTree::Group(group) => group.items.iter().flat_map(imports_of).collect(),
        UseTree::Name(it) => leaf(it.ident.to_string(), it.ident.to_string()),
        UseTree::Rename(it) => leaf(it.ident.to_string(), it.rename.to_string()),
        UseTree::Glob(_) => leaf("*".to_owned(), "*".to_owned()),
    }
}

/// `tokens` much as rustfmt would write them on one line.
pub(super) fn spelled(tokens: &impl ToTokens) -> String {
    let tight = [(" ,", ","), (",)", ")"), (" :", ":"), (":: ", "::"), ("& ", "&"), (" (", "(")];
    let angles = [(" <", "<"), ("< ", "<"), (" >", ">")];
    let text = tokens.to_token_stream().to_string();
    tight.iter().chain(&angles).fold(text, |text, (loose, tight)| text.replace(loose, tight))
}
