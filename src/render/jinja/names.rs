//! The names that a template or a condition can use without defining them.

use crate::error::{Code, Error, Result, did_you_mean, quoted};

/// The variables and functions that every template has.
pub(super) const GLOBALS: [&str; 17] = [
    "minion_id",
    "grains",
    "pillar",
    "opts",
    "salt",
    "__grains__",
    "__pillar__",
    "__opts__",
    "__salt__",
    "range",
    "dict",
    "namespace",
    "cycler",
    "joiner",
    "odict",
    "ifelse",
    "raise",
];

pub(super) const MUTATORS: [&str; 11] = [
    "append",
    "clear",
    "extend",
    "insert",
    "pop",
    "popitem",
    "remove",
    "reverse",
    "setdefault",
    "sort",
    "update",
];

const CONDITION_VARIABLES: [&str; 6] =
    ["id", "pillar", "grains", "classes", "states", "environment"];

const CONDITION_BUILT_INS: [&str; 8] =
    ["true", "false", "none", "True", "False", "None", "range", "dict"];

pub(super) const VERSION_TEST: &str = "version";

/// Refuses an unknown name in a condition. It cannot set variables, so that is a mistake such as a
/// word without quotes.
pub(super) fn check_condition_variable(name: &str) -> Result<()> {
    if CONDITION_VARIABLES.contains(&name) || CONDITION_BUILT_INS.contains(&name) {
        return Ok(());
    }
    let hint = did_you_mean(name, CONDITION_VARIABLES).unwrap_or_else(|| {
        format!(
            "write `pillar.{name}` for a key, or `'{name}'` for text; the variables are {}",
            CONDITION_VARIABLES.join(", ")
        )
    });
    Err(Error::new(Code::Template, format!("there is no variable {}", quoted(name)))
        .with_hint(hint))
}

/// Tells which filters, tests and Salt functions exist. Their code runs on top of the rewriter and
/// of `python`, so those two are handed this table instead of importing it.
pub(super) struct Catalog {
    pub check_filter: fn(&str) -> Result<()>,
    pub check_test: fn(&str) -> Result<()>,
    /// Lists the functions of Salt's that also work outside Salt.
    pub offline_salt_functions: fn() -> Box<dyn Iterator<Item = &'static str>>,
}
