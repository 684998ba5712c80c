//! Data flows one way, as `docs/architecture.md` draws it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::repository;

/// A module may use only those before it.
const ORDER: &str = "error value stack parallel process scratch yaml json tree http secret target \
                     render resolve schema ext_pillar node top inventory report manage embed cli fuzz";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The first word of each path that follows `crate::`, outside comments.
fn used_by(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code = String::from_iter(text.lines().filter(|line| !line.trim().starts_with("//")));
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    let is_in_word = |c: &char| c.is_alphanumeric() || *c == '_';
    paths.map(|path| path.trim().chars().take_while(is_in_word).collect()).collect()
}

#[test]
fn no_module_uses_a_later_one() {
    let place = |name: &str| {
        let module = match name {
            "Error" | "Result" => "error",
            "Node" | "Request" => "node",
            "Top" => "top",
            "Builder" | "Inventory" => "inventory",
            module => module,
        };
        let place = ORDER.split_whitespace().position(|known| known == module);
        place.unwrap_or_else(|| panic!("give `{name}` a place in the order"))
    };
    let root = repository().join("src");
    for file in sources(&root) {
        let top = file.strip_prefix(&root).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        if module != "lib" && module != "main" {
            let later = used_by(&file).into_iter().find(|used| place(used) > place(module));
            assert_eq!(later, None, "in {}", file.display());
        }
    }
}
