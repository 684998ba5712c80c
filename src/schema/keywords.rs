//! Finds the keywords that a schema misspells. JSON Schema ignores an unknown one, so the rule that it
//! was meant to be would silently check nothing.

use crate::error::{Code, Error, did_you_mean, quoted};
use crate::value::Value;

/// The keywords whose value is a schema, or a list of schemas.
const APPLICATORS: &str = "additionalItems additionalProperties allOf anyOf contains contentSchema \
    else if items not oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// The keywords whose value maps names to schemas.
const TABLES: &str = "$defs definitions dependencies dependentSchemas patternProperties properties";
/// All others, from draft 4 to 2020-12.
const OTHERS: &str = "$anchor $comment $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef \
    $ref $schema $vocabulary const contentEncoding contentMediaType default dependentRequired \
    deprecated description enum examples exclusiveMaximum exclusiveMinimum format id maxContains \
    maxItems maxLength maxProperties maximum minContains minItems minLength minProperties minimum \
    multipleOf pattern readOnly required title type uniqueItems writeOnly";

/// Other unknown keywords pass, as editors and anchors have their own. So do the schemas at the top of
/// a file that belongs to no key, where a `$ref` may find them by any name.
pub(super) fn mistakes(document: &Value, belongs_to_key: bool) -> Vec<Error> {
    let known = || [APPLICATORS, TABLES, OTHERS].into_iter().flat_map(str::split_whitespace);
    let is_among = |list: &str, name: &str| list.split_whitespace().any(|it| it == name);
    let (mut warnings, mut pending) = (Vec::new(), vec![document]);
    while let Some(schema) = pending.pop() {
        for (name, value) in schema.as_map().into_iter().flat_map(|map| map.iter()) {
            let name = name.to_step();
            if is_among(TABLES, &name) {
                pending.extend(value.children());
            } else if is_among(APPLICATORS, &name) {
                pending.extend(value.as_list().unwrap_or(std::slice::from_ref(value)));
            } else if !is_among(OTHERS, &name) && !name.starts_with("x-") {
                let hint = if value.child("type").is_some_and(|it| it.as_map().is_none()) {
                    let is_named_schema = !belongs_to_key && std::ptr::eq(schema, document);
                    let misspelt = did_you_mean(&name, APPLICATORS.split_whitespace());
                    let misplaced = || "a key of the pillar goes under `properties`".to_owned();
                    (!is_named_schema).then(|| misspelt.unwrap_or_else(misplaced))
                } else {
                    did_you_mean(&name, known())
                };
                let message = format!("{} is no keyword, so it checks nothing", quoted(&name));
                let warning = Error::warning(Code::IdleRule, message).at(value.origin);
                warnings.extend(hint.map(|hint| warning.with_hint(hint)));
            }
        }
    }
    warnings
}
