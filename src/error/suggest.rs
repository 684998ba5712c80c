//! Suggests the name that a mistyped one was meant to be.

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
