//! Bounds the regular expressions of a schema's file. The validator compiles and keeps them all.

use crate::error::Result;
use crate::value::{Budget, Limits, Map, Value, steps_to_keep};

pub(super) fn check_cost(document: &Value, limits: &Limits) -> Result<()> {
    let budget = Budget::new("the work of compiling this schema's patterns", limits);
    let spend = |pattern: &str, place: &Value| {
        // In a schema these classes have only ASCII in them, which makes them small.
        let shrink = |pattern: String, class| pattern.replace(class, r"\s");
        let pattern = [r"\w", r"\W", r"\d", r"\D"].into_iter().fold(pattern.to_owned(), shrink);
        budget.spend(steps_to_keep(&pattern) as u64).map_err(|error| error.at(place.origin))
    };
    let mut pending = vec![document];
    while let Some(schema) = pending.pop() {
        let keyword = |name| schema.as_map()?.get(name);
        if let Some(value) = keyword("pattern") {
            value.as_str().map_or(Ok(()), |pattern| spend(pattern, value))?;
        }
        let named = keyword("patternProperties").and_then(Value::as_map);
        for (pattern, value) in named.into_iter().flat_map(Map::iter) {
            spend(&pattern.to_step(), value)?;
        }
        pending.extend(schema.children().iter().rev());
    }
    Ok(())
}
