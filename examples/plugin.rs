//! Registers a plugin that gives each node its rack from an asset table, and prints one pillar.
//!
//!     cargo run --example plugin

use std::collections::HashMap;
use std::io::{self, Write};

use saltclass::{BoxError, ExtPillar, Inventory, Map, PluginCall, Request, Value};

struct Asset {
    rack: &'static str,
    console_password: &'static str,
}

struct Assets(HashMap<&'static str, Asset>);

impl ExtPillar for Assets {
    fn ext_pillar(&self, call: &PluginCall<'_>) -> Result<Map, BoxError> {
        let asset = self.0.get(call.id()).ok_or("the node is not in the asset table")?;
        let site = call.pillar().get("site:name").and_then(Value::as_str).unwrap_or("nowhere");
        let key = call.options().get("key").and_then(Value::as_str).unwrap_or("asset");
        let data = Map::from_iter([
            ("location", Value::from(format!("{site}/{}", asset.rack))),
            ("console_password", Value::from(asset.console_password).to_secret()),
        ]);
        Ok(Map::from_iter([(key, data)]))
    }
}

fn main() -> Result<(), BoxError> {
    let assets = HashMap::from([("web1.zrh", Asset { rack: "r12", console_password: "example" })]);

    // The same as `ext_pillar: [assets: {key: hardware}]` in saltclass.yml.
    let entry = Map::from_iter([("assets", Map::from_iter([("key", "hardware")]))]);
    let inventory = Inventory::builder("classes-example")
        .ext_pillar("assets", Assets(assets))
        .setting("ext_pillar", Value::from_iter([entry]))
        .open()?;

    let node = inventory.node("web1.zrh", &Request::new().redact(true))?;
    write!(io::stdout(), "{}", node.pillar().to_yaml())?;
    Ok(())
}
