//! Tracks the keys that a question to the fleet names, since a misspelt one would look like an
//! empty answer.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::Console;
use super::text::printable;
use crate::error::quoted;
use crate::report::explain::lookup::suggestions;
use crate::value::Value;
use crate::value::path::find;

/// A path that is looked for in every node, from any thread.
pub(super) struct SoughtKey {
    pub path: String,
    is_seen: AtomicBool,
    /// The first node by id that has a similar path, and that path.
    similar: Mutex<Option<(String, String)>>,
}

impl SoughtKey {
    pub(super) fn new(path: &str) -> SoughtKey {
        SoughtKey { path: path.to_owned(), is_seen: false.into(), similar: Mutex::default() }
    }

    /// Looks the path up in `data`, which is the pillar or the grains of the node `id`.
    pub(super) fn find<'a>(&self, id: &str, data: &'a Value) -> Option<&'a Value> {
        let found = find(data, &self.path);
        if found.is_some() {
            self.is_seen.store(true, Relaxed);
        } else if !self.is_seen()
            && let Some(path) = suggestions(data, &self.path).into_iter().next()
        {
            let mut similar = self.similar.lock().unwrap_or_else(PoisonError::into_inner);
            *similar = similar.take().into_iter().chain([(id.to_owned(), path)]).min();
        }
        found
    }

    pub(super) fn is_seen(&self) -> bool {
        self.is_seen.load(Relaxed)
    }

    /// Prints a note if no node had the path. `other_hint` is used if none had a similar one
    /// either.
    pub(super) fn note_if_unseen(&self, noun: &str, other_hint: Option<&str>, console: &Console) {
        if !self.is_seen() {
            let similar = self.similar.lock().unwrap_or_else(PoisonError::into_inner);
            let hint = similar.as_ref().map(|(_, path)| format!("did you mean {}?", quoted(path)));
            note_absence(noun, &self.path, hint.as_deref().or(other_hint), console);
        }
    }
}

/// Prints that no node has something. It is a note and not a warning, as a script may well ask for
/// something that has gone.
pub(super) fn note_absence(noun: &str, name: &str, hint: Option<&str>, console: &Console) {
    let hint = hint.map(|hint| format!("\n  help: {}", printable(hint))).unwrap_or_default();
    console.note(&format!("note: no node has the {noun} {}{hint}", printable(&quoted(name))));
}
