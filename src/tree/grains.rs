//! Grains outside Salt: from a file of `{id: grains}`, a folder with a file per node, or a
//! master's cache.

use std::path::Path;

use serde::Deserialize;

use super::{Basis, FileKind, Files, Root, Tree};
use crate::error::{Code, Error, FileId, LineMap, Result};
use crate::value::{Limits, Map, Value};
use crate::{json, yaml};

/// The grains of a whole fleet, in one file, outgrow the limits meant for one node.
const FLEET_ALLOWANCE: u64 = 64;

impl Tree {
    /// The node's stored grains, if there are any: those of the setting `grains`, or else those of
    /// the master's cache or, for a minion that it lacks, of the tree's `grains/`.
    pub(crate) fn grains(&self, id: &str, basis: &mut Basis) -> Result<Option<Map>> {
        if let Some(grains) = self.grains_cached_by_salt(id)? {
            return Ok(Some(grains));
        }
        let (root, place) = self.grains_place();
        let Some(found) = root.find(place, basis)? else {
            return match self.settings.grains {
                Some(_) => Err(Error::new(Code::Unreadable, "the stored grains are gone")
                    .at(FileId::of(place))),
                None => Ok(None),
            };
        };
        let limits = self.limits();
        if found.kind != FileKind::Folder {
            let limits = Limits {
                file_bytes: limits.file_bytes.saturating_mul(FLEET_ALLOWANCE),
                values: limits.values.saturating_mul(FLEET_ALLOWANCE),
                ..limits
            };
            let fleet = self
                .fleet_grains
                .get_for(basis, &(), |basis| read(&root, place, &limits, basis))?;
            return fleet
                .get(id)
                .or_else(|| fleet.get_key(&crate::value::Key::integer(id)?))
                .map(as_grains)
                .transpose();
        }
        for extension in ["yml", "yaml", "json"] {
            let file = place.join(format!("{id}.{extension}"));
            if root.find(&file, basis)?.is_some() {
                return read(&root, &file, &limits, basis).map(Some);
            }
        }
        Ok(None)
    }

    /// The node's grains, if they are to come from a master's cache and that has them.
    pub(crate) fn grains_cached_by_salt(&self, id: &str) -> Result<Option<Map>> {
        let (root, place) = self.grains_place();
        let master = self.location.salt_cache.as_ref().filter(|_| self.settings.grains.is_none());
        if let Some(cachedir) = master
            && let Some(grains) = cached_by_salt(&Files::DISK, cachedir, id, &self.limits())?
        {
            return Ok(Some(grains));
        }
        match root.find(place, &mut Basis::default())? {
            Some(found) if found.is_folder() => {
                cached_by_salt(&root.files, &root.join(place), id, &self.limits())
            }
            _ => Ok(None),
        }
    }

    /// The file or folder of stored grains, by the name that messages give it.
    fn grains_place(&self) -> (Root, &Path) {
        let (files, place) = match &self.settings.grains {
            Some(place) => (self.settings.files_for("grains", &self.root), &**place),
            None => (self.root.files.with_untracked(), Path::new("grains")),
        };
        let name = place.strip_prefix(&self.root).ok().filter(|it| !it.as_os_str().is_empty());
        (Root::new(files, &self.root), name.unwrap_or(place))
    }
}

fn read(root: &Root, name: &Path, limits: &Limits, basis: &mut Basis) -> Result<Map> {
    let source = root.read(name, limits, basis)?;
    let load =
        if name.extension().is_some_and(|it| it == "json") { json::load } else { yaml::load };
    as_grains(&load(&source.text, &LineMap::of(&source.text, source.file), limits)?)
}

/// The grains in a master's cache folder, where Salt 3008 and Salt 3006 keep them.
fn cached_by_salt(
    files: &Files,
    cachedir: &Path,
    id: &str,
    limits: &Limits,
) -> Result<Option<Map>> {
    /// The file also holds the minion's pillar, which is skipped unread.
    #[derive(Deserialize)]
    struct MinionData {
        #[serde(default)]
        grains: Value,
    }
    type Decode = fn(&[u8]) -> Result<Value, rmp_serde::decode::Error>;
    let layouts: [(String, Decode); 2] = [
        (format!("grains/{id}.p"), |bytes| rmp_serde::from_slice(bytes)),
        (format!("minions/{id}/data.p"), |bytes| {
            Ok(rmp_serde::from_slice::<MinionData>(bytes)?.grains)
        }),
    ];
    for (name, decode) in layouts {
        let path = cachedir.join(name);
        // Salt replaces these files whole and all the time, so no answer waits for them to settle.
        let basis = &mut Basis::default();
        if files.find(&path, basis).map_err(|error| error.at(FileId::of(&path)))?.is_some() {
            let file = FileId::of(&path);
            let bytes = files.read(&path, limits, basis).map_err(|error| error.at(file))?;
            let damaged =
                |_| Error::new(Code::Unreadable, "this is not a grains cache of Salt's").at(file);
            return as_grains(&decode(&bytes).map_err(damaged)?.at(file.into())).map(Some);
        }
    }
    Ok(None)
}

fn as_grains(value: &Value) -> Result<Map> {
    match value.as_map() {
        Some(map) => Ok(map.clone()),
        None if value.is_empty() => Ok(Map::default()),
        None => Err(Error::new(
            Code::BadShape,
            format!("expected a map of grains, not {}", value.describe()),
        )
        .at(value.origin)
        .help("a grains file holds `{id: grains}`; a grains folder holds one `<id>.yml` per node")),
    }
}
