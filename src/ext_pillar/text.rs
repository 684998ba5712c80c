//! Data from what a program printed or a server answered.

use super::failure;
use crate::error::{Code, FileId, LineMap, Result};
use crate::value::{Limits, Value};
use crate::{json, yaml};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    Yaml,
}

impl Format {
    /// Parses the text into values without origins. `what` names the text in an error.
    pub(super) fn parse(self, bytes: &[u8], what: &str, limits: &Limits) -> Result<Value> {
        let text = str::from_utf8(bytes).map_err(|_| failure(format!("{what} is not UTF-8")))?;
        let text = text.trim_start_matches('\u{feff}');
        let load = match self {
            Format::Json if text.trim().is_empty() => {
                return Err(
                    failure(format!("{what} is empty")).with_hint("`{}` stands for no data")
                );
            }
            Format::Json => json::load,
            Format::Yaml => yaml::load,
        };
        load(text, &LineMap::default(), limits).map_err(|error| {
            if error.kind() == Code::Limit {
                return error.context(what);
            }
            // The text is parsed again to find the line, because good data should not carry lines
            // as its origin.
            let located = load(text, &LineMap::of(text, FileId::new("output")), limits).err();
            let line = located.and_then(|error| error.line()).unwrap_or(1);
            failure(format!("line {line} of {what}: {}", error.message()))
        })
    }
}
