//! The grains that templates read and did not find. The real minion may have them, so a report
//! that is silent about them would vouch for data that it has not seen.

use std::collections::BTreeSet;

use super::NodeSet;
use crate::render::{Input, Namespace};
use crate::resolve::Document;

/// Stands for a template that goes through all grains of a node which has none but its id.
const ALL_GRAINS: &str = "*";

#[derive(Default)]
pub(crate) struct UnknownGrains {
    pub names: BTreeSet<String>,
    pub nodes: NodeSet,
}

impl UnknownGrains {
    /// Nodes must be added in order.
    pub(super) fn add<'a>(&mut self, node: usize, names: impl IntoIterator<Item = &'a String>) {
        for name in names {
            self.nodes.push(node);
            if !self.names.contains(name) {
                self.names.insert(name.clone());
            }
        }
    }
}

/// The names of those that one file read.
pub(crate) fn read_by(document: &Document) -> impl Iterator<Item = String> {
    document.reads.values.iter().filter_map(|read| match read {
        (Input::Entry(Namespace::Grains, key), None) => Some(key.0.to_step().into_owned()),
        (Input::Whole(Namespace::Grains), all) => {
            all.as_ref().is_none_or(|all| all.children().len() <= 1).then(|| ALL_GRAINS.into())
        }
        _ => None,
    })
}
