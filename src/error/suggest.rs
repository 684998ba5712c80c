//! Suggests the name that a mistyped one was meant to be.

use std::collections::BTreeSet;

use smol_str::SmolStr;

/// Finds the candidate that `typed` most likely misspells, ignoring letter case.
pub(crate) fn nearest<S: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<S> {
    let typed = typed.to_lowercase();
    let tolerance = (typed.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|name| name.as_ref().len().abs_diff(typed.len()) <= tolerance)
        .map(|name| (strsim::osa_distance(&typed, &name.as_ref().to_lowercase()), name))
        .filter(|(distance, name)| {
            *distance <= tolerance && *distance < name.as_ref().len().max(typed.len())
        })
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

pub(crate) fn did_you_mean<S: AsRef<str>>(
    typed: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Option<String> {
    nearest(typed, candidates).map(|name| format!("did you mean `{}`?", name.as_ref()))
}

/// A set of names that many misspelt names are looked up in. Comparing each of those with every name
/// would take quadratic time.
///
/// A slip leaves the start or the end of a name as it is. So the name that was meant is sought among
/// those that sort next to the typed one, when read forwards or backwards.
pub(crate) struct NameIndex {
    names: Vec<SmolStr>,
    /// Each name in lower case, with its index in `names`, sorted.
    forwards: Vec<(String, usize)>,
    /// The same, with each name reversed.
    backwards: Vec<(String, usize)>,
}

/// How many names are compared on each side of the typed one, in each order.
const NEIGHBOURS: usize = 32;

fn reversed(name: &str) -> String {
    name.to_lowercase().chars().rev().collect()
}

impl NameIndex {
    pub(crate) fn new<S: Into<SmolStr>>(names: impl IntoIterator<Item = S>) -> NameIndex {
        let names = Vec::from_iter(names.into_iter().map(Into::into));
        let sorted = |spell: fn(&str) -> String| {
            let mut keys = Vec::from_iter(names.iter().map(|name| spell(name)).zip(0..));
            keys.sort_unstable();
            keys
        };
        NameIndex { forwards: sorted(str::to_lowercase), backwards: sorted(reversed), names }
    }

    /// It never suggests `typed` itself.
    pub(crate) fn did_you_mean(&self, typed: &str) -> Option<String> {
        let mut near = BTreeSet::new();
        for (sorted, key) in
            [(&self.forwards, typed.to_lowercase()), (&self.backwards, reversed(typed))]
        {
            let start = sorted.partition_point(|(name, _)| *name < key).saturating_sub(NEIGHBOURS);
            near.extend(sorted[start..].iter().take(2 * NEIGHBOURS).map(|(_, index)| *index));
        }
        did_you_mean(typed, near.into_iter().map(|it| &self.names[it]).filter(|it| *it != typed))
    }
}

#[test]
fn a_slip_at_either_end_is_found_among_many_names() {
    let numbered = (0..5000).flat_map(|it| [format!("host.web{it}"), format!("site{it}.zurich")]);
    let index = NameIndex::new(numbered.chain(["role.database".into()]));
    for typed in ["role.databse", "xole.database", "Role.Database", "role_database"] {
        assert_eq!(index.did_you_mean(typed).unwrap(), "did you mean `role.database`?");
    }
    assert_eq!(index.did_you_mean("gost.web4711").unwrap(), "did you mean `host.web4711`?");
    assert_eq!(index.did_you_mean("role.database"), None);
}
