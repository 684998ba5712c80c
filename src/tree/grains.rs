//! Grains outside Salt: from a file of `{id: grains}`, a folder with a file per node, or a
//! master's cache.

use std::path::Path;

use serde::Deserialize;

use super::{Basis, Source, Tree, read_bytes};
use crate::error::{Code, Error, FileId, LineMap, Result};
use crate::value::{Limits, Map, Value};
use crate::{json, yaml};

/// The grains of a whole fleet, in one file, outgrow the limits meant for one node.
const FLEET_ALLOWANCE: u64 = 64;

impl Tree {
    /// The node's stored grains, if there are any.
    pub(crate) fn grains(&self, id: &str) -> Result<Option<Map>> {
        let place = self.settings.grains.clone().unwrap_or_else(|| self.root.join("grains"));
        let limits = self.limits();
        if place.is_file() {
            let limits = Limits {
                file_bytes: limits.file_bytes.saturating_mul(FLEET_ALLOWANCE),
                values: limits.values.saturating_mul(FLEET_ALLOWANCE),
                ..limits
            };
            let fleet = self
                .fleet_grains
                .get(&(), |basis| as_grains(&self.read_grains(&place, &limits, basis)?))?;
            return fleet
                .get(id)
                .or_else(|| fleet.get_key(&crate::value::Key::integer(id)?))
                .map(as_grains)
                .transpose();
        }
        if let Some(grains) = cached_by_salt(&place, id, &limits)? {
            return Ok(Some(grains));
        }
        let mut files = ["yml", "yaml", "json"]
            .into_iter()
            .map(|extension| place.join(format!("{id}.{extension}")));
        let file = files.find(|file| file.symlink_metadata().is_ok());
        file.map(|file| as_grains(&self.read_grains(&file, &limits, &mut Basis::default())?))
            .transpose()
    }

    fn read_grains(&self, path: &Path, limits: &Limits, basis: &mut Basis) -> Result<Value> {
        let source =
            Source::read(path, path.strip_prefix(&self.root).unwrap_or(path), limits, basis)?;
        let load =
            if path.extension().is_some_and(|it| it == "json") { json::load } else { yaml::load };
        load(&source.text, &LineMap::of(&source.text, source.file), limits)
    }
}

/// The grains in a master's cache folder, where Salt 3008 and Salt 3006 keep them.
pub(crate) fn cached_by_salt(cachedir: &Path, id: &str, limits: &Limits) -> Result<Option<Map>> {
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
        if path.try_exists().unwrap_or(true) {
            let file = FileId::of(&path);
            let bytes =
                read_bytes(&path, limits, &mut Basis::default()).map_err(|error| error.at(file))?;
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
