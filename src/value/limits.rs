//! The bounds that keep one bad file from taking down a Salt worker.

use super::Summary;
use crate::error::{Code, Error, Result};

/// The limits on input. Each field is the setting `max_<field>`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    /// The largest size of a file, a rendered file or a plaintext.
    pub file_bytes: u64,
    pub depth: u64,
    /// The longest chain of classes or of references.
    pub chain: u64,
    /// The most values that one node may have, with aliases and references expanded.
    pub values: u64,
    pub node_bytes: u64,
    pub template_steps: u64,
}

impl Limits {
    pub(crate) const DEFAULT: Limits = Limits {
        file_bytes: 16 << 20,
        depth: 200,
        chain: 1000,
        values: 2_000_000,
        node_bytes: 256 << 20,
        template_steps: 5_000_000,
    };

    pub(crate) fn check_file_bytes(&self, what: &str, bytes: u64) -> Result<()> {
        check(bytes, self.file_bytes, "max_file_bytes", what, "bytes")
    }

    pub(crate) fn check_depth(&self, depth: usize) -> Result<()> {
        check(depth as u64, self.depth, "max_depth", "the nesting", "levels")
    }

    pub(crate) fn check_chain(&self, what: &str, length: usize) -> Result<()> {
        check(length as u64, self.chain, "max_chain", what, "links")
    }

    /// For the values that `explain` or `diff` shows of one node. A report holds each several times
    /// over, as written, as merged and as text.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) fn check_shown(&self, size: Summary) -> Result<()> {
        let what = "the data to show";
        check_share(size.values, self.values / 8, "an eighth of `max_values`", what, "values")?;
        self.check_file_bytes(what, size.bytes)
    }

    /// For a node that `diff` compares. It holds one side while it builds the other.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) fn check_compared(&self, size: Summary) -> Result<()> {
        let what = "the node to compare";
        check_share(size.bytes, self.node_bytes / 4, "a quarter of `max_node_bytes`", what, "bytes")
    }

    pub(crate) fn check_node_bytes(&self, bytes: u64) -> Result<()> {
        check(bytes, self.node_bytes, "max_node_bytes", "the expanded data", "bytes")
    }

    #[inline]
    pub(crate) fn check_size(&self, size: Summary) -> Result<()> {
        self.check_depth(size.depth as usize)?;
        check(size.values, self.values, "max_values", "the expanded data", "values")?;
        self.check_node_bytes(size.bytes)
    }

    #[cold]
    pub(crate) fn exceeded(limit: u64, setting: &str, what: &str, unit: &str) -> Error {
        Error::new(Code::Limit, format!("{what} is over the limit of {limit} {unit} (`{setting}`)"))
            .with_hint(format!("if that is intended, raise `{setting}` in saltclass.yml"))
    }
}

#[inline]
fn check(amount: u64, limit: u64, setting: &str, what: &str, unit: &str) -> Result<()> {
    if amount > limit {
        return Err(Limits::exceeded(limit, setting, what, unit));
    }
    Ok(())
}

/// Checks a limit that is a part of a setting. `share` says which part.
fn check_share(amount: u64, limit: u64, share: &str, what: &str, unit: &str) -> Result<()> {
    if amount > limit {
        let message = format!("{what} is over the limit of {limit} {unit} ({share})");
        return Err(Error::new(Code::Limit, message)
            .with_hint("if that is intended, raise the setting in saltclass.yml"));
    }
    Ok(())
}
