//! The includes and targets of an SLS or top file.

use std::sync::Arc;

use smol_str::SmolStr;

use super::top::TopFile;
use crate::error::Origin;
use crate::tree::SlsFile;
use crate::value::Map;

/// What an SLS or top file holds besides its data.
pub(crate) struct Directives {
    pub file: Arc<SlsFile>,
    /// The entries of `include`, or `None` if the file has no such key.
    pub includes: Option<Vec<Include>>,
    /// The targets, if this is a top file.
    pub(super) top: Option<TopFile>,
    /// Whether an anchor puts one map in two places.
    pub(super) has_shared_maps: bool,
}

impl Directives {
    /// Each name that a top file gives by grains, with its environment.
    #[cfg(feature = "cli")]
    pub(crate) fn names_given_by_grains(&self) -> impl Iterator<Item = (&str, &str, Origin)> {
        let entries = self.top.iter().flat_map(|top| &top.entries);
        entries.filter(|entry| entry.rests_on_grains).flat_map(|entry| {
            entry.names.iter().map(|(name, origin)| (&*entry.environment, &**name, *origin))
        })
    }
}

pub(crate) struct Include {
    pub name: SmolStr,
    pub origin: Origin,
    /// The `defaults` option, which holds for this entry and those after it.
    pub defaults: Option<Map>,
    /// The path to put the data under.
    pub key: Option<SmolStr>,
}
