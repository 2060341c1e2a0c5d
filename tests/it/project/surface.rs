//! The facade's public items, against `tests/surface/rust.txt`. `ROWSMITH_BLESS=1` rewrites it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use quote::ToTokens;
use rowsmith_testkit::files_below;
use syn::{Attribute, Fields, ImplItem, Item, TraitItem, UseTree, Visibility};

fn in_workspace(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn items_in(path: PathBuf) -> Vec<Item> {
    syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap().items
}

fn items_of(krate: &str) -> Vec<Item> {
    let folder = in_workspace(&format!("crates/{krate}/src"));
    files_below(&folder).iter().flat_map(|file| items_in(folder.join(file))).collect()
}

fn spelled(tokens: &impl ToTokens) -> String {
    let tight = [(" ,", ","), (",)", ")"), (" :", ":"), (":: ", "::"), ("& ", "&"), (" (", "(")];
    let angles = [(" <", "<"), ("< ", "<"), (" >", ">")];
    let text = tokens.to_token_stream().to_string();
    tight.iter().chain(&angles).fold(text, |text, (loose, tight)| text.replace(loose, tight))
}

fn is_shown(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_))
        && !attributes.iter().any(|each| spelled(&each.meta) == "doc(hidden)")
}

fn fields(all: &Fields, are_public: bool) -> Vec<String> {
    let shown = all.iter().filter(|field| are_public || is_shown(&field.vis, &field.attrs));
    shown.map(|field| format!("{}: {}", spelled(&field.ident), spelled(&field.ty))).collect()
}

/// What `item` tells a user about `name`.
fn members(item: &Item, name: &str) -> Vec<String> {
    match item {
        Item::Struct(it) if it.ident == name && is_shown(&it.vis, &[]) => fields(&it.fields, false),
        Item::Enum(it) if it.ident == name && is_shown(&it.vis, &[]) => Vec::from_iter(
            it.variants
                .iter()
                .map(|v| format!("{}({})", v.ident, fields(&v.fields, true).join(", "))),
        ),
        Item::Trait(it) if it.ident == name => {
            Vec::from_iter(it.items.iter().filter_map(|member| {
                let TraitItem::Fn(method) = member else { return None };
                let mark = if method.default.is_some() { "" } else { "required " };
                Some(format!("{mark}{}", spelled(&method.sig)))
            }))
        }
        Item::Impl(it) if spelled(&it.self_ty) == name => {
            Vec::from_iter(it.items.iter().filter_map(|member| match member {
                ImplItem::Fn(f) if is_shown(&f.vis, &f.attrs) => Some(spelled(&f.sig)),
                ImplItem::Const(c) if is_shown(&c.vis, &c.attrs) => Some(c.ident.to_string()),
                _ => None,
            }))
        }
        Item::Fn(it) if it.sig.ident == name && is_shown(&it.vis, &[]) => vec![spelled(&it.sig)],
        _ => Vec::new(),
    }
}

/// Each name that `tree` imports, and the name that it gets.
fn leaves(tree: &UseTree) -> Vec<(String, String)> {
    match tree {
        UseTree::Path(path) => leaves(&path.tree),
        UseTree::Group(group) => group.items.iter().flat_map(leaves).collect(),
        UseTree::Name(name) => vec![(name.ident.to_string(), name.ident.to_string())],
        UseTree::Rename(name) => vec![(name.ident.to_string(), name.rename.to_string())],
        UseTree::Glob(_) => panic!("the facade names what it exports"),
    }
}

fn list(
    module: &str,
    items: &[Item],
    crates: &mut BTreeMap<String, Vec<Item>>,
    lines: &mut BTreeSet<String>,
) {
    for item in items {
        match item {
            Item::Mod(it) if is_shown(&it.vis, &it.attrs) => {
                list(
                    &format!("{module}::{}", it.ident),
                    &it.content.as_ref().unwrap().1,
                    crates,
                    lines,
                );
            }
            Item::Fn(it) if is_shown(&it.vis, &it.attrs) => {
                lines.insert(format!("{module} {}", spelled(&it.sig)));
            }
            Item::Use(it) if is_shown(&it.vis, &it.attrs) => {
                let path = spelled(&it.tree);
                let root = path.split("::").next().unwrap();
                let krate = root.strip_prefix("rowsmith_").unwrap_or("rowsmith");
                let source = crates.entry(krate.to_owned()).or_insert_with(|| items_of(krate));
                for (name, alias) in leaves(&it.tree) {
                    lines.insert(format!("{module}::{alias}"));
                    let found = source.iter().flat_map(|item| members(item, &name));
                    lines.extend(found.map(|member| format!("{module}::{alias} {member}")));
                }
            }
            _ => {}
        }
    }
}

#[test]
fn the_public_items_are_the_listed_ones() {
    let (mut lines, listing) = (BTreeSet::new(), in_workspace("tests/surface/rust.txt"));
    list(
        "rowsmith",
        &items_in(in_workspace("crates/rowsmith/src/lib.rs")),
        &mut BTreeMap::new(),
        &mut lines,
    );
    if std::env::var_os("ROWSMITH_BLESS").is_some() {
        fs::write(&listing, String::from_iter(lines.iter().map(|line| format!("{line}\n"))))
            .unwrap();
    }
    let listed =
        BTreeSet::from_iter(fs::read_to_string(listing).unwrap().lines().map(str::to_owned));
    assert_eq!(Vec::from_iter(listed.difference(&lines)), [""; 0], "these are gone");
    assert_eq!(Vec::from_iter(lines.difference(&listed)), [""; 0], "these are not listed");
}
