//! Holds the AMD emulator's files to the layers that its root lists, and keeps them free of cycles.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path below `amdgcn`, as in `["units", "vector", "alu"]`.
type Module = Vec<String>;

fn read_modules(folder: &Path, parent: &Module, sources: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.clone();
        module.extend((name != "mod").then(|| name.to_owned()));
        if path.is_dir() {
            read_modules(&path, &module, sources);
        } else {
            sources.insert(module, fs::read_to_string(&path).unwrap());
        }
    }
}

/// The paths that `text` starts with: `a::b` for `a::b(..)`, and both `a::b` and `a::c` for `a::{b, c}`.
fn leading_paths(text: &str) -> Vec<String> {
    let end = text.find(|next: char| !next.is_alphanumeric() && next != '_' && next != ':');
    let (prefix, rest) = text.split_at(end.unwrap_or(text.len()));
    match rest.strip_prefix('{').and_then(|list| list.split_once('}')) {
        Some((list, _)) => list.split(',').map(|name| format!("{prefix}{}", name.trim())).collect(),
        None => vec![prefix.to_owned()],
    }
}

/// For each module, the others that it names or declares.
fn uses(sources: &BTreeMap<Module, String>) -> BTreeMap<Module, BTreeSet<Module>> {
    let mut uses = BTreeMap::<Module, BTreeSet<Module>>::new();
    for (module, text) in sources {
        uses.entry(module.clone()).or_default();
        let Some((_, parent)) = module.split_last() else {
            continue;
        };
        uses.entry(parent.to_vec()).or_default().insert(module.clone());
        for (marker, start) in [("super::", parent), ("crate::amdgcn::", &[])] {
            for path in text.split(marker).skip(1).flat_map(leading_paths) {
                let mut used = start.to_vec();
                used.extend(path.split("::").map(str::to_owned));
                while !sources.contains_key(&used) {
                    used.pop();
                }
                uses.get_mut(module).unwrap().extend((used != *module).then_some(used));
            }
        }
    }
    uses
}

#[test]
fn files_use_only_earlier_layers_and_form_no_cycle() {
    let mut sources = BTreeMap::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/amdgcn");
    read_modules(&root, &Module::new(), &mut sources);
    let layers: Vec<&str> = sources[&Module::new()]
        .lines()
        .filter_map(|line| Some(line.strip_prefix("//! - [`")?.split_once('`')?.0))
        .collect();
    let rank = |module: &Module| match module.first() {
        Some(layer) => layers.iter().position(|listed| listed == layer).expect(layer),
        None => layers.len(),
    };

    let mut uses = uses(&sources);
    for (module, used) in &uses {
        for other in used {
            assert!(rank(other) <= rank(module), "{module:?} uses {other:?}");
        }
    }
    // Modules that use nothing are taken away until none is left, or a cycle is.
    while let Some(leaf) = uses
        .iter()
        .find(|(_, used)| used.is_empty())
        .map(|(leaf, _)| leaf.clone())
    {
        uses.remove(&leaf);
        uses.values_mut().for_each(|used| _ = used.remove(&leaf));
    }
    assert!(uses.is_empty(), "there is a cycle among {uses:?}");
}
