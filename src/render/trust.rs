//! Which secrets a file may have opened.
//!
//! A minion writes its own grains. If ciphertext that a template printed from a grain were opened,
//! any minion could read any secret in the tree. So it must be written in the file or its includes.

use std::sync::{Arc, OnceLock};

use crate::error::{Code, Error, Result};
use crate::tree::Source;

/// The sources of a rendered template.
#[derive(Clone)]
pub(crate) struct Written {
    sources: Vec<Arc<Source>>,
    /// Whether the template read more than the node's id.
    can_be_swayed: bool,
    squeezed: OnceLock<String>,
}

impl Written {
    pub(super) fn new(sources: Vec<Arc<Source>>, can_be_swayed: bool) -> Self {
        Written { sources, can_be_swayed, squeezed: OnceLock::new() }
    }

    /// Adds the plaintexts of messages in the file, whose content counts as written there too.
    pub(super) fn add(&mut self, plaintexts: Vec<Source>) {
        self.sources.extend(plaintexts.into_iter().map(Arc::new));
        self.squeezed.take();
    }

    pub(super) fn contains(&self, ciphertext: &str) -> bool {
        let sources = || {
            self.sources.iter().map(|source| squeeze(&source.text)).collect::<Vec<_>>().join("\n")
        };
        self.squeezed.get_or_init(sources).contains(&squeeze(ciphertext))
    }

    /// Fails unless a pass entry's name is written whole. Unlike with ciphertext, a part of one
    /// name can be another entry's name.
    pub(super) fn require_entry(&self, name: &str) -> Result<()> {
        if !self.can_be_swayed || self.sources.iter().any(|it| stands_whole(name, &it.text)) {
            return Ok(());
        }
        let message = "this pass entry's name is not written whole in the file, and the template reads more than the node's id";
        Err(Error::new(Code::UntrustedSecret, message)
            .help("a minion could have chosen it through its grains; move it to a class that reads only `minion_id`, or set `trust_grains: true`"))
    }
}

pub(super) fn not_written() -> Error {
    Error::new(Code::UntrustedSecret, "this ciphertext is not written in the file or one that it includes")
        .help("a minion could have chosen it through its grains; write it in the file, or set `trust_grains: true`")
}

/// Removes what YAML and Jinja may change in armor: white space, and the escapes for it.
fn squeeze(text: &str) -> String {
    let text = text.replace("\\n", "").replace("\\r", "");
    text.chars().filter(|c| !c.is_whitespace() && *c != '\\').collect()
}

/// Whether `name` stands in `text` as a whole scalar or string, outside a comment line.
fn stands_whole(name: &str, text: &str) -> bool {
    let starts_scalar = |before: &str| {
        let word = before.split_whitespace().next_back().unwrap_or(":");
        let is_spaced = before.is_empty() || before.ends_with([' ', '\t']);
        word.ends_with(['"', '\'', '[', ','])
            || word.ends_with("%}")
            || is_spaced && (word.ends_with(':') || word == "-" || word.starts_with(['&', '!']))
    };
    let ends_scalar = |after: &str| {
        let rest = after.trim_start();
        rest.is_empty()
            || rest.starts_with(['"', '\'', ']', '}', ','])
            || rest.starts_with("{%")
            || rest.starts_with('#') && rest.len() < after.len()
    };
    text.lines().filter(|line| !line.trim_start().starts_with('#')).any(|line| {
        line.match_indices(name)
            .any(|(at, _)| starts_scalar(&line[..at]) && ends_scalar(&line[at + name.len()..]))
    })
}
