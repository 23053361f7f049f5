//! Holds the code to the map in docs/architecture.md: a room imports only from those listed above it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::visit::Visit;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each crate's rooms in the map's order, from rows that begin with a path such as `engine/src/write`.
fn map() -> BTreeMap<String, Vec<String>> {
    let mut rooms = BTreeMap::<_, Vec<_>>::new();
    for line in std::fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap().lines() {
        let path = line.strip_prefix("| `").and_then(|rest| rest.split('`').next()?.split_once("/src/"));
        if let Some((name, room)) = path {
            rooms.entry(name.to_owned()).or_default().push(room.trim_end_matches(".rs").to_owned());
        }
    }
    rooms
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// What a file reaches at the top of its crate, the types that it defines, and those that it gives methods to.
#[derive(Default)]
struct Found {
    /// How many `super`s lead to the top.
    depth: usize,
    reached: BTreeSet<String>,
    defined: BTreeSet<String>,
    extended: BTreeSet<String>,
}

impl Found {
    fn in_source(source: &str, depth: usize) -> Self {
        let mut found = Self { depth, ..Self::default() };
        found.visit_file(&syn::parse_file(source).unwrap());
        found
    }

    fn follow(&mut self, path: &[String]) {
        let ups = path.iter().take_while(|part| *part == "super").count();
        match path {
            [first, room, ..] if first == "crate" => self.reached.extend([room.clone()]),
            _ if ups >= self.depth => self.reached.extend(path.get(ups).cloned()),
            _ => {}
        }
    }

    fn follow_tree(&mut self, before: &[String], tree: &syn::UseTree) {
        let with = |part: &dyn ToString| [before, &[part.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.follow_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.follow_tree(before, tree)),
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => self.follow(&with(ident)),
            syn::UseTree::Glob(_) => self.follow(&with(&"*")),
        }
    }
}

impl Visit<'_> for Found {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.follow_tree(&[], &item.tree);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.follow(&path.segments.iter().map(|part| part.ident.to_string()).collect::<Vec<_>>());
        syn::visit::visit_path(self, path);
    }

    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Struct(syn::ItemStruct { ident, .. })
            | syn::Item::Enum(syn::ItemEnum { ident, .. }) => self.defined.extend([ident.to_string()]),
            syn::Item::Impl(syn::ItemImpl { trait_: None, self_ty, .. }) => {
                if let syn::Type::Path(own) = &**self_ty {
                    self.extended.extend(own.path.segments.last().map(|last| last.ident.to_string()));
                }
            }
            _ => {}
        }
        let inner = usize::from(matches!(item, syn::Item::Mod(_)));
        self.depth += inner;
        syn::visit::visit_item(self, item);
        self.depth -= inner;
    }
}

#[test]
fn imports_run_one_way_between_the_rooms_on_the_map() {
    let map = map();
    assert_eq!(Vec::from_iter(map.keys()), ["console", "engine", "gateway"]);
    for (name, rooms) in map {
        let source = Path::new(ROOT).join(&name).join("src");
        let mut by_room = BTreeMap::<_, Vec<_>>::new();
        for file in files(&source).into_iter().filter(|file| !file.ends_with("lib.rs")) {
            let within = file.strip_prefix(&source).unwrap().with_extension("");
            let parts: Vec<_> = within.iter().map(|part| part.to_str().unwrap().to_owned()).collect();
            let depth = parts.iter().filter(|part| *part != "mod").count();
            let found = Found::in_source(&std::fs::read_to_string(&file).unwrap(), depth);
            by_room.entry(parts[0].clone()).or_default().push((file, found));
        }
        assert_eq!(BTreeSet::from_iter(by_room.keys()), BTreeSet::from_iter(&rooms), "the rooms of {name}");
        for (place, room) in rooms.iter().enumerate() {
            for (file, found) in &by_room[room] {
                let stray = found.reached.iter().find(|reached| !rooms[..=place].contains(reached));
                assert_eq!(stray, None, "{} may not import this", file.display());
                // A method that is added from another room could be called with no import.
                let is_own =
                    |name: &&String| by_room[room].iter().any(|(_, own)| own.defined.contains(*name));
                assert_eq!(
                    found.extended.iter().find(|name| !is_own(name)),
                    None,
                    "{} extends this",
                    file.display()
                );
            }
        }
    }
}

#[test]
fn every_way_of_reaching_another_room_is_seen() {
    let source = "use crate::{a::A, b::{B as C}}; use super::own; use super::super::c::*;
        pub(crate) fn f() -> Vec<crate::d::D> { crate::e::f(); super::super::f::g() }
        mod inner { use super::super::own; use super::super::super::g; }";
    assert_eq!(String::from_iter(Found::in_source(source, 2).reached), "abcdefg");
}

#[test]
fn only_the_engine_reaches_the_stores() {
    for name in ["gateway", "console", "webhooks"] {
        let manifest = std::fs::read_to_string(format!("{ROOT}/{name}/Cargo.toml")).unwrap();
        for store in ["scoregate-ledger", "scoregate-ranker", "sqlx", "redis"] {
            assert!(!manifest.contains(store), "{name} depends on {store}");
        }
    }
}
