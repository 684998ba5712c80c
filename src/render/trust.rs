//! Which ciphertext a file may have opened.
//!
//! A minion writes its own grains. If ciphertext that a template printed from a grain were opened,
//! any minion could read any secret in the tree. So it must be written in the file or its includes.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::error::{Code, Error, Result};
use crate::tree::Source;

/// The sources of a rendered template.
pub(super) struct Written<'a> {
    sources: &'a [Arc<Source>],
    squeezed: OnceCell<String>,
}

impl<'a> Written<'a> {
    pub(super) fn new(sources: &'a [Arc<Source>]) -> Self {
        Written { sources, squeezed: OnceCell::new() }
    }

    pub(super) fn contains(&self, ciphertext: &str) -> bool {
        let sources = || {
            self.sources.iter().map(|source| squeeze(&source.text)).collect::<Vec<_>>().join("\n")
        };
        self.squeezed.get_or_init(sources).contains(&squeeze(ciphertext))
    }

    pub(super) fn require(&self, ciphertext: &str) -> Result<()> {
        if self.contains(ciphertext) {
            return Ok(());
        }
        Err(Error::new(Code::UntrustedSecret, "this ciphertext is not written in the file or one that it includes")
            .help("a minion could have chosen it through its grains; write it in the file, or set `trust_grains: true`"))
    }
}

/// Without what YAML and Jinja change in armor: white space, and escapes for it.
fn squeeze(text: &str) -> String {
    let text = text.replace("\\n", "").replace("\\r", "");
    text.chars().filter(|c| !c.is_whitespace() && *c != '\\').collect()
}
