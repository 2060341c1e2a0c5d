//! The facade's public items, against `tests/surface/rust.txt`. `ROWSMITH_BLESS=1` rewrites it.
//!
//! The listing is read from the source code, so it does not see what macros generate. A type that
//! is in a public signature but is not exported is listed as `unnameable`, with the members that a
//! user can reach all the same.

mod facts;
mod sources;

use std::collections::BTreeSet;
use std::fs;

use syn::Item;

use self::facts::{Fact, defined_by, facts_about, is_shown};
use self::sources::{SourceFile, imports_of, in_workspace, library_files, spelled};

/// The crates whose items a user reaches with no dependency beside `rowsmith`.
const AT_HAND: [&str; 3] = ["std", "core", "arrow"];

/// An item by the crate that it comes from and its name there.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    krate: String,
    name: String,
}

struct Listing<'a> {
    files: &'a [SourceFile],
    lines: BTreeSet<String>,
    exported: BTreeSet<Origin>,
    /// The types that the listed signatures name.
    mentioned: BTreeSet<Origin>,
}

impl<'a> Listing<'a> {
    fn of(files: &'a [SourceFile]) -> BTreeSet<String> {
        let mut listing = Self {
            files,
            lines: BTreeSet::new(),
            exported: BTreeSet::new(),
            mentioned: BTreeSet::new(),
        };
        let root = listing.facade_file("lib.rs");
        listing.add_module("rowsmith", root, &root.items);

        let mut listed = listing.exported.clone();
        while let Some(origin) = listing.mentioned.difference(&listed).next().cloned() {
            listing.add_item(&format!("unnameable {}::{}", origin.krate, origin.name), &origin);
            listed.insert(origin);
        }
        listing.lines
    }

    fn facade_file(&self, path: &str) -> &'a SourceFile {
        self.files.iter().find(|file| file.krate == "rowsmith" && file.path == path).unwrap()
    }

    fn add_module(&mut self, module: &str, file: &SourceFile, items: &[Item]) {
        for item in items {
            match item {
                Item::Mod(it) if is_shown(&it.vis, &it.attrs) => {
                    let inner = format!("{module}::{}", it.ident);
                    if let Some((_, items)) = &it.content {
                        self.add_module(&inner, file, items);
                    } else {
                        let file = self.facade_file(&format!("{}.rs", it.ident));
                        self.add_module(&inner, file, &file.items);
                    }
                }
                Item::Fn(it) if is_shown(&it.vis, &it.attrs) => {
                    self.add_fact(module, file, Fact::signature(spelled(&it.sig)));
                }
                Item::Use(it) if is_shown(&it.vis, &it.attrs) => {
                    for (alias, import) in imports_of(&it.tree) {
                        assert_ne!(alias, "*", "the facade names what it exports");
                        let origin = self.origin(file, &import.root, &import.name);
                        self.add_export(&format!("{module}::{alias}"), origin);
                    }
                }
                _ => {
                    if let Some(name) = defined_by(item) {
                        let origin = Origin { krate: file.krate.clone(), name };
                        self.add_export(&format!("{module}::{}", origin.name), origin);
                    }
                }
            }
        }
    }

    fn add_export(&mut self, path: &str, origin: Origin) {
        self.exported.insert(origin.clone());
        self.add_item(path, &origin);
    }

    fn add_item(&mut self, path: &str, origin: &Origin) {
        self.lines.insert(path.to_owned());
        for file in self.files.iter().filter(|file| file.krate == origin.krate) {
            for fact in file.items.iter().flat_map(|item| facts_about(&origin.name, item)) {
                if !fact.needs_name || self.exported.contains(origin) {
                    self.add_fact(path, file, fact);
                }
            }
        }
    }

    fn add_fact(&mut self, path: &str, file: &SourceFile, fact: Fact) {
        self.lines.insert(format!("{path} {}", fact.line));
        for word in fact.types.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)) {
            self.mentioned.extend(self.type_named(word, file));
        }
    }

    /// The type that `word`, a name or a path, stands for in `file`, unless every user has it.
    fn type_named(&self, word: &str, file: &SourceFile) -> Option<Origin> {
        let first = word.split("::").next()?;
        let last = word.rsplit("::").next()?;
        if !last.starts_with(char::is_uppercase) || first == "Self" {
            return None;
        }
        let origin = match file.imports.get(first) {
            Some(import) if first == last => self.origin(file, &import.root, &import.name),
            Some(import) => self.origin(file, &import.root, last),
            None if first != last => self.origin(file, first, last),
            None if self.defines(&file.krate, last) => self.origin(file, "crate", last),
            // It is a type parameter, or comes from the prelude or from a module such as `ports`.
            None => return None,
        };
        (!AT_HAND.contains(&origin.krate.as_str())).then_some(origin)
    }

    /// Where `name` is defined, which `file` reaches by a path that starts with `root`.
    fn origin(&self, file: &SourceFile, root: &str, name: &str) -> Origin {
        let is_module = |other: &SourceFile| {
            other.krate == file.krate && other.path.split(['/', '.']).any(|part| part == root)
        };
        let is_own = ["crate", "self", "super"].contains(&root) || self.files.iter().any(is_module);
        let krate = if is_own { &file.krate } else { root.trim_start_matches("rowsmith_") };
        if !self.defines(krate, name) {
            for other in self.files.iter().filter(|other| other.krate == krate) {
                let import = other.imports.get(name);
                if let Some(import) = import.filter(|import| import.root.starts_with("rowsmith_")) {
                    return self.origin(other, &import.root, &import.name);
                }
            }
        }
        Origin { krate: krate.to_owned(), name: name.to_owned() }
    }

    fn defines(&self, krate: &str, name: &str) -> bool {
        let files = self.files.iter().filter(|file| file.krate == krate);
        files.flat_map(|file| &file.items).filter_map(defined_by).any(|defined| defined == name)
    }
}

#[test]
fn the_public_items_are_the_listed_ones() {
    let lines = Listing::of(&library_files());
    let listing = in_workspace("tests/surface/rust.txt");
    if std::env::var_os("ROWSMITH_BLESS").is_some() {
        fs::write(&listing, String::from_iter(lines.iter().map(|line| format!("{line}\n"))))
            .unwrap();
    }
    let listed =
        BTreeSet::from_iter(fs::read_to_string(listing).unwrap().lines().map(str::to_owned));
    assert_eq!(Vec::from_iter(listed.difference(&lines)), [""; 0], "these are gone");
    assert_eq!(Vec::from_iter(lines.difference(&listed)), [""; 0], "these are not listed");
}
