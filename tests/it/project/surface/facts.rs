//! What an item of source code promises to users, line by line.

use syn::punctuated::Punctuated;
use syn::{
    Attribute, Fields, ImplItem, Item, ItemEnum, ItemImpl, ItemStruct, ItemTrait, Path, Token,
    TraitItem, Visibility,
};

use super::sources::spelled;

pub(super) struct Fact {
    pub(super) line: String,
    /// The part of the line that names types which a user gives or gets.
    pub(super) types: String,
    /// Whether it matters only to code that names the item, as a pattern does.
    pub(super) needs_name: bool,
}

impl Fact {
    fn plain(line: String) -> Self {
        Self::new(line, String::new())
    }

    fn new(line: String, types: String) -> Self {
        Self { line, types, needs_name: false }
    }

    fn by_name(self) -> Self {
        Self { needs_name: true, ..self }
    }

    pub(super) fn signature(line: String) -> Self {
        Self::new(line.clone(), line)
    }
}

pub(super) fn is_shown(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_)) && !has(attributes, "doc(hidden)")
}

fn has(attributes: &[Attribute], wanted: &str) -> bool {
    attributes.iter().any(|attribute| spelled(&attribute.meta) == wanted)
}

/// The name of the public type or trait that `item` defines.
pub(super) fn defined_by(item: &Item) -> Option<String> {
    let (visibility, name) = match item {
        Item::Struct(it) => (&it.vis, &it.ident),
        Item::Enum(it) => (&it.vis, &it.ident),
        Item::Trait(it) => (&it.vis, &it.ident),
        Item::Type(it) => (&it.vis, &it.ident),
        _ => return None,
    };
    is_shown(visibility, &[]).then(|| name.to_string())
}

/// What `item` tells a user about `name`.
pub(super) fn facts_about(name: &str, item: &Item) -> Vec<Fact> {
    let is_definition = defined_by(item).is_some_and(|defined| defined == name);
    match item {
        Item::Struct(it) if is_definition => of_struct(it),
        Item::Enum(it) if is_definition => of_enum(it),
        Item::Trait(it) if is_definition => of_trait(it),
        Item::Type(it) if is_definition => vec![Fact::signature(format!("= {}", spelled(&it.ty)))],
        Item::Impl(it) if spelled(&it.self_ty).split('<').next() == Some(name) => of_impl(it),
        Item::Fn(it) if it.sig.ident == name && is_shown(&it.vis, &[]) => {
            vec![Fact::signature(spelled(&it.sig))]
        }
        _ => Vec::new(),
    }
}

fn of_struct(it: &ItemStruct) -> Vec<Fact> {
    let shown = it.fields.iter().filter(|field| is_shown(&field.vis, &field.attrs));
    let mut facts = Vec::from_iter(shown.map(|field| Fact::signature(spelled_field(field))));
    if facts.len() < it.fields.len() && !has(&it.attrs, "non_exhaustive") {
        facts.push(Fact::plain("has private fields".to_owned()).by_name());
    } else {
        facts.push(Fact::plain(extent(&it.attrs, it.fields.len(), "fields")).by_name());
    }
    facts.extend(derived(&it.attrs));
    facts
}

fn of_enum(it: &ItemEnum) -> Vec<Fact> {
    let mut facts = derived(&it.attrs);
    facts.push(Fact::plain(extent(&it.attrs, it.variants.len(), "variants")).by_name());
    for variant in &it.variants {
        let fields = Vec::from_iter(variant.fields.iter().map(spelled_field)).join(", ");
        facts.push(Fact::new(format!("{}({fields})", variant.ident), fields).by_name());
        if has(&variant.attrs, "non_exhaustive") || matches!(variant.fields, Fields::Named(_)) {
            let extent = extent(&variant.attrs, variant.fields.len(), "fields");
            facts.push(Fact::plain(format!("{} {extent}", variant.ident)).by_name());
        }
    }
    facts
}

fn of_trait(it: &ItemTrait) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut required = 0;
    for member in &it.items {
        let TraitItem::Fn(method) = member else { continue };
        if method.default.is_some() {
            facts.push(Fact::signature(spelled(&method.sig)));
        } else {
            facts.push(Fact::signature(format!("required {}", spelled(&method.sig))));
            required += 1;
        }
    }
    facts.push(Fact::plain(format!("has {required} required methods")));
    if !it.supertraits.is_empty() {
        facts.push(Fact::signature(format!("needs {}", spelled(&it.supertraits))));
    }
    facts
}

fn of_impl(it: &ItemImpl) -> Vec<Fact> {
    let mut facts = Vec::from_iter(it.trait_.iter().map(|(_, path, _)| implemented(path)));
    for member in &it.items {
        match member {
            ImplItem::Fn(method) if is_shown(&method.vis, &method.attrs) => {
                facts.push(Fact::signature(spelled(&method.sig)));
            }
            ImplItem::Const(constant) if is_shown(&constant.vis, &constant.attrs) => {
                facts.push(Fact::new(constant.ident.to_string(), spelled(&constant.ty)).by_name());
            }
            ImplItem::Type(it) => {
                let types = spelled(&it.ty);
                facts.push(Fact::new(format!("type {} = {types}", it.ident), types));
            }
            _ => {}
        }
    }
    facts
}

fn spelled_field(field: &syn::Field) -> String {
    format!("{}: {}", spelled(&field.ident), spelled(&field.ty))
}

/// Whether more `members` may come. If not, the line has their count, so that one more changes it.
fn extent(attributes: &[Attribute], count: usize, members: &str) -> String {
    if has(attributes, "non_exhaustive") {
        "is non_exhaustive".to_owned()
    } else {
        format!("is exhaustive, with {count} {members}")
    }
}

fn derived(attributes: &[Attribute]) -> Vec<Fact> {
    let mut facts = Vec::new();
    for derive in attributes.iter().filter(|attribute| attribute.path().is_ident("derive")) {
        let traits = derive.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated);
        facts.extend(traits.unwrap().iter().map(implemented));
    }
    facts
}

/// The line is the same whether the trait is derived or written out, and however it is imported.
fn implemented(path: &Path) -> Fact {
    let name = spelled(path.segments.last().unwrap());
    Fact::plain(format!("impl {}", name.trim_start_matches("Std")))
}
