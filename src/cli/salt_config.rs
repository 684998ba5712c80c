//! `--salt-config`: a master's configuration, read as Salt reads it.

use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};
use crate::resolve::merge;
use crate::tree::{read_settings, resolve_path};
use crate::value::{Map, Value};

/// An include that includes itself ends here.
const DEEPEST_INCLUDE: usize = 16;

#[derive(Clone)]
pub(super) struct SaltConfig {
    pub options: Map,
}

impl SaltConfig {
    /// Reads `master` in `folder`, and what that includes. The error is for clap to print.
    pub(super) fn read(folder: &str) -> Result<SaltConfig, String> {
        let folder = std::path::absolute(folder).map_err(|error| error.to_string())?;
        let file = folder.join("master");
        let read = || {
            // Salt runs from master.d alone, too.
            let has_only_includes = !file.exists() && folder.join("master.d").is_dir();
            let mut options =
                if has_only_includes { Map::default() } else { read_settings(&file)? };
            let default_include =
                options.get("default_include").cloned().unwrap_or("master.d/*.conf".into());
            for patterns in [default_include, options.get("include").cloned().unwrap_or_default()] {
                update(&mut options, &included(&patterns, &folder, 0)?);
            }
            options.insert("config_dir", Value::from(&*folder.to_string_lossy()));
            Ok(SaltConfig { options })
        };
        read().map_err(|error: Error| format!("{error:#}"))
    }

    /// The tree that the `saltclass` entry of `ext_pillar` or `master_tops` names.
    pub(super) fn tree(&self) -> Option<PathBuf> {
        let pillars = self.options.get("ext_pillar").map_or(&[][..], Value::children);
        let entry = pillars
            .iter()
            .chain(self.options.get("master_tops"))
            .find_map(|it| it.child("saltclass"))?;
        let items = entry.as_list().unwrap_or(std::slice::from_ref(entry));
        let path = items.iter().rev().find_map(|item| item.child("path").unwrap_or(item).as_str());
        Some(path.unwrap_or(super::options::DEFAULT_TREE).into())
    }

    /// The master's `pillar_roots`, if one of them is `tree` or lies in it. Salt passes over a root that
    /// does not exist.
    pub(super) fn pillar_roots(&self, tree: &Path) -> Option<Value> {
        let real = |root: &Value| Path::new(root.as_str()?).canonicalize().ok();
        let existing = |roots: &Value| {
            Ok::<Value, ()>(
                roots.children().iter().filter(|it| real(it).is_some()).cloned().collect(),
            )
        };
        let all = self.options.get("pillar_roots")?.map_children(existing).ok()?;
        let tree = tree.canonicalize().ok()?;
        let mut roots = all.children().iter().flat_map(Value::children).filter_map(real);
        roots.any(|root| root.starts_with(&tree)).then_some(all.clone())
    }

    /// The master's cache, which holds the minions' grains.
    pub(super) fn cachedir(&self) -> Option<PathBuf> {
        Some(super::embed::salt_folder(&self.options, "cachedir", "/var/cache/salt/master"))
            .filter(|it| it.is_dir())
    }
}

fn included(patterns: &Value, folder: &Path, depth: usize) -> Result<Map> {
    if depth > DEEPEST_INCLUDE {
        return Err(
            Error::new(Code::BadSetting, "the includes go round in a circle").at(patterns.origin)
        );
    }
    let mut all = Value::from(Map::default());
    let like_python =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let base = glob::Pattern::escape(&folder.to_string_lossy());
    for pattern in patterns
        .as_list()
        .unwrap_or(std::slice::from_ref(patterns))
        .iter()
        .filter_map(Value::as_str)
    {
        let bad_include = |cause: &dyn std::fmt::Display| {
            Error::new(Code::BadSetting, format!("`{pattern}`: {cause}"))
        };
        let paths = glob::glob_with(
            &resolve_path(base.as_ref(), pattern.as_ref()).to_string_lossy(),
            like_python,
        );
        for path in paths.map_err(|error| bad_include(&error))? {
            let path = path.map_err(|error| bad_include(&error))?;
            let mut options = read_settings(&path)?;
            if let Some(more) = options.get("include").cloned() {
                update(&mut options, &included(&more, path.parent().unwrap_or(folder), depth + 1)?);
            }
            // Between included files, maps merge and lists append.
            merge(&mut all, &options.into(), &mut ());
        }
    }
    Ok(all.as_map().cloned().unwrap_or_default())
}

/// An included option replaces the including file's.
fn update(options: &mut Map, later: &Map) {
    later.entries().for_each(|(name, value)| options.insert(name.clone(), value.clone()));
}
