//! Jinja2's filters and tests, and those of Salt's that trees commonly use.

mod json;
mod numbers;
mod predicates;
mod regex;
mod salt;
mod sequences;
mod text;
mod yaml;

use minijinja::Value as Jinja;

use super::python::{Args, error};
use super::run::{fits, spend, spend_on_bytes};
use super::taint;
use crate::error::{Result, did_you_mean, quoted};

type Filter = fn(&Jinja, &Args<'_>) -> Result<Jinja>;
type Test = fn(&Jinja, &Args<'_>) -> Result<bool>;

pub(super) fn filter(name: &str) -> Result<Filter> {
    find("filter", name, &[sequences::FILTERS, text::FILTERS, numbers::FILTERS, salt::FILTERS])
}

pub(super) fn test(name: &str) -> Result<Test> {
    find("test", name, &[predicates::TESTS])
}

fn find<T: Copy>(kind: &str, name: &str, tables: &[&[(&str, T)]]) -> Result<T> {
    let all = || tables.iter().copied().flatten();
    all().find(|(known, _)| *known == name).map(|(_, found)| *found).ok_or_else(|| {
        let hint = did_you_mean(name, all().map(|(known, _)| known));
        error(format!("there is no {kind} {}", quoted(name)))
            .with_hint(hint.unwrap_or_else(|| format!("docs/templates.md lists the {kind}s")))
    })
}

/// Runs the filter that `args` names.
pub(super) fn apply(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let bytes = |value: &Jinja| value.as_str().map_or(0, str::len);
    spend(2)?;
    let result = taint::follow_filter(value, args, filter(args.callee)?)?;
    fits(bytes(&result))?;
    spend_on_bytes(bytes(value) + bytes(&result)).map(|()| result)
}
