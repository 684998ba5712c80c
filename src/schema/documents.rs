//! The files of one schema, and the way from an error back to its keyword in them.

use std::collections::BTreeMap;

use jsonschema::{Uri, ValidationError};

use super::instance::child;
use crate::value::Value;

/// The address of the folder, against which a relative `$ref` is resolved. It leads nowhere else.
pub(super) const FOLDER_URI: &str = "saltclass:///schemas/";

/// The files that make up a schema, by their names in the folder.
#[derive(Default)]
pub(super) struct Documents(pub BTreeMap<String, Value>);

pub(super) fn name_in_folder(uri: &Uri<String>) -> Option<String> {
    uri.as_str().strip_prefix(FOLDER_URI)?;
    let path = uri.path().decode().to_string_lossy();
    let name = path.splitn(3, '/').nth(2)?;
    name.split('/').all(|step| !matches!(step, "" | "..")).then(|| name.to_owned())
}

impl Documents {
    /// The keyword that an error is about, and the schema that it stands in.
    pub(super) fn keyword(&self, error: &ValidationError<'_>) -> Option<(&Value, &Value)> {
        let uri = error.absolute_keyword_location()?;
        let document = self.0.get(&name_in_folder(uri)?)?;
        let pointer = uri.fragment()?.decode().to_string_lossy();
        steps(&pointer)
            .try_fold((document, document), |(here, _), step| Some((child(here, &step)?, here)))
    }
}

/// The steps of a JSON Pointer.
pub(super) fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
}
