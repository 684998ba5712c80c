//! Finding a typed path in a pillar, and what the user may have meant if it is not there.

use super::trace::Steps;
use super::{Explainer, Story};
use crate::error::{Code, Error, nearest, quoted};
use crate::value::{Kind, Value};

const MOST_SUGGESTED: usize = 3;
const MOST_KEYS_LISTED: usize = 12;

/// Unlike a reference, a question may also name a key such as `true` or `1.5`.
pub(super) fn child<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    value.child(step).or_else(|| {
        let mut entries = value.as_map()?.iter();
        Some(
            entries
                .find(|(key, _)| {
                    key.as_str().is_none() && key.to_step().eq_ignore_ascii_case(step)
                })?
                .1,
        )
    })
}

pub(crate) fn get<'a>(value: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(value, |here, step| child(here, step))
}

/// The value at a path as people type it.
pub(crate) fn find<'a>(pillar: &'a Value, typed: &str) -> Option<&'a Value> {
    get(pillar, &steps(pillar, typed))
}

/// Splits a path at its colons, except at those within a key such as `fe80::1`.
pub(super) fn steps(pillar: &Value, typed: &str) -> Steps {
    let parts: Vec<&str> = typed.split(':').collect();
    let (mut steps, mut here, mut rest) = (Vec::new(), pillar, parts.as_slice());
    while let Some((count, found)) =
        (1..=rest.len()).find_map(|count| Some((count, child(here, &rest[..count].join(":"))?)))
    {
        let key = here.as_map().and_then(|map| map.iter().find(|(_, it)| std::ptr::eq(*it, found)));
        steps.push(key.map_or_else(|| rest[..count].join(":"), |(key, _)| key.to_step().into()));
        (here, rest) = (found, &rest[count..]);
    }
    steps.extend(rest.iter().map(|step| step.to_string()));
    steps
}

/// How far a path gets in a value whose references are not expanded.
pub(super) enum Reach<'a> {
    Found(&'a Value),
    /// After this many steps stands a reference, and the rest of the path is in its target.
    Reference(usize, &'a Value),
    Nothing,
}

pub(super) fn reach<'a>(mut here: &'a Value, path: &[String]) -> Reach<'a> {
    for (depth, step) in path.iter().enumerate() {
        here = match (&here.kind, child(here, step)) {
            (_, Some(child)) => child,
            (Kind::Unexpanded(text), _) if text.whole().is_some() => {
                return Reach::Reference(depth, here);
            }
            _ => return Reach::Nothing,
        };
    }
    Reach::Found(here)
}

impl Explainer {
    pub(super) fn unknown_key(&self, story: &Story, pillar: &Value) -> Error {
        let typed = story.path.join(":");
        let error = Error::new(Code::UnknownKey, format!("the pillar has no {}", quoted(&typed)));
        if let [.., set, dropped] = story.history.as_slice()
            && let (None, Some((above, _))) = (&dropped.value, &dropped.above)
        {
            let above = if above.is_empty() { "pillars".into() } else { above.join(":") };
            let hint =
                format!("{} set it, but this replaces all of {}", set.origin, quoted(&above));
            return error.at(dropped.origin).with_hint(hint);
        }
        let near = near_paths(pillar, &story.path);
        let near: Vec<String> = near.iter().take(MOST_SUGGESTED).map(|path| quoted(path)).collect();
        let mut hints = Vec::new();
        if !near.is_empty() {
            hints.push(format!("did you mean {}?", near.join(" or ")));
        }
        for (list, flag) in [("states", "state"), ("classes", "class")] {
            if self.own_names(list).any(|name| name == typed) {
                hints.push(format!("for the {flag} of that name, use --{flag} {typed}"));
            }
        }
        if hints.is_empty() {
            hints.push(what_is_there(pillar, &story.path));
        }
        error.with_hint(hints.join("\n"))
    }
}

/// The path with its misspelt steps mended, then the paths that end with its last step.
fn near_paths(pillar: &Value, path: &[String]) -> Vec<String> {
    let mut here = pillar;
    let mended = path.iter().map(|step| {
        let step = match child(here, step) {
            Some(_) => step.as_str(),
            None => nearest(step, here.as_map()?.names())?,
        };
        here = child(here, step)?;
        Some(step)
    });
    let mended = mended.collect::<Option<Vec<_>>>().map(|steps| steps.join(":"));
    let mut found = Vec::from_iter(mended);
    if let Some(last) = path.last() {
        find_key(pillar, "", last, &mut found);
    }
    found
}

fn find_key(value: &Value, prefix: &str, wanted: &str, found: &mut Vec<String>) {
    for (key, child) in value.as_map().into_iter().flat_map(|map| map.iter()) {
        if found.len() >= MOST_SUGGESTED {
            return;
        }
        let path = format!("{prefix}{}", key.to_step());
        if key.to_step() == wanted && !found.contains(&path) {
            found.push(path.clone());
        }
        find_key(child, &(path + ":"), wanted, found);
    }
}

/// Describes the last value that the path does reach.
fn what_is_there(pillar: &Value, path: &[String]) -> String {
    let depth = (0..path.len()).rfind(|depth| get(pillar, &path[..*depth]).is_some()).unwrap_or(0);
    let parent = get(pillar, &path[..depth]).unwrap_or(pillar);
    let name = if depth == 0 { "the pillar".into() } else { quoted(&path[..depth].join(":")) };
    match (parent.as_map(), parent.as_list()) {
        _ if parent.is_empty() => format!("{name} is empty"),
        (Some(map), _) => {
            let keys: Vec<_> =
                map.iter().take(MOST_KEYS_LISTED).map(|(key, _)| key.to_step()).collect();
            let more = if map.len() > keys.len() { ", …" } else { "" };
            format!("{name} has {}{more}", keys.join(", "))
        }
        (_, Some(items)) => format!("{name} is a list with the items 0 to {}", items.len() - 1),
        _ => format!("{name} is {}, set at {}", parent.describe(), parent.origin),
    }
}
