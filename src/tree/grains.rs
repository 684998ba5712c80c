//! Grains outside Salt: from a file of `{id: grains}`, or a folder with a file per node.

use std::path::Path;

use super::{Basis, Source, Tree};
use crate::error::{Code, Error, LineMap, Result};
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
