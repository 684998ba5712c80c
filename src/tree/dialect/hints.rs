//! What to advise when a tree's folders are not where its dialect looks for them.

use std::path::Path;

use super::{DIALECT_HINT, Dialect, DialectName};
use crate::tree::Root;

/// Says which folder the path must name.
pub(in crate::tree) fn path_hint(name: DialectName) -> &'static str {
    match name {
        DialectName::Saltclass => {
            "the path must name the folder that holds `nodes/` and `classes/`, or `top.sls`"
        }
        DialectName::Reclass => "the path must name the folder that holds `nodes/` and `classes/`",
        DialectName::Kapitan => {
            "the path must name the project's `inventory/`, which holds `targets/` and `classes/`"
        }
    }
}

impl Dialect {
    /// For a tree without its folder of nodes, the path or dialect that its other folders point to.
    pub(in crate::tree) fn layout_hint(&self, root: &Root) -> Option<String> {
        let has = |folder: &str| root.has_any_folder([Path::new(folder)]);
        let is_kapitan = self.name == DialectName::Kapitan;
        let hint = if has("targets") && !is_kapitan {
            "`targets/` is Kapitan's: pass `--dialect kapitan`, or set that in saltclass.yml"
        } else if has("nodes") && is_kapitan {
            "`nodes/` is reclass's: pass `--dialect reclass`, or set that in saltclass.yml"
        } else if has("inventory/targets") || has("inventory/nodes") {
            let needs_dialect = has("inventory/targets") && !is_kapitan;
            let dialect = if needs_dialect { ", and pass `--dialect kapitan`" } else { "" };
            let inventory = root.join("inventory");
            return Some(format!("give {} as the path{dialect}", inventory.display()));
        } else if self.reclass.is_none() && root.has_reclass_config() {
            DIALECT_HINT
        } else {
            return None;
        };
        Some(hint.into())
    }
}
