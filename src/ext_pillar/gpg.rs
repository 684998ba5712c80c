//! `gpg`: opens the PGP messages in files that have no gpg stage.
//!
//! Salt's plugin opens whatever is in the pillar, so a minion that gets a message into it through a
//! grain can read any secret. This one opens only what is written in the node's files.

use foldhash::HashSet;

use super::{Entry, Plugin, PluginCall, bad_option};
use crate::error::{Code, Error, Result, quoted};
use crate::render::seal_messages;
use crate::resolve::Resolved;
use crate::secret::gpg::armor;
use crate::value::{Map, Secret, Value};

pub(super) struct Gpg;

impl Gpg {
    pub(super) fn new(entry: &Entry) -> Result<Self> {
        if !entry.options.is_empty() {
            return Err(bad_option("it has no options")
                .with_hint("write `- gpg:`; the keys are those of the setting `gpg_keydir`"));
        }
        Ok(Gpg)
    }
}

impl Plugin for Gpg {
    fn run(&self, call: &PluginCall<'_>, warnings: &mut Vec<Error>) -> Result<Value> {
        let trusts_all = call.chain.tree.settings.trust_grains;
        let written = written_messages(call.resolved);
        let sealed = changes(call.pillar, &mut |leaf| {
            let Some(text) = leaf.as_str().filter(|text| armor::is_mentioned(text)) else {
                return Ok(None);
            };
            // A secret's plaintext is data, unless a reference joined it to a written message.
            if leaf.is_secret() {
                let text = Value::from(text).at(leaf.origin);
                return Ok(
                    seal_messages(&text, |block| written.contains(block)).unwrap_or_default()
                );
            }
            seal_messages(leaf, |block| trusts_all || written.contains(block)).map_err(|error| {
                let error = if error.kind() == Code::UntrustedSecret { untrusted() } else { error };
                error
                    .context(quoted(&call.pillar.path_to(leaf).unwrap_or_default()))
                    .at(leaf.origin)
            })
        })?;
        match sealed {
            Some(sealed) if !call.redact => call.chain.secrets.open_all(&sealed, warnings),
            sealed => Ok(sealed.unwrap_or_default()),
        }
    }

    fn rewrites(&self) -> bool {
        true
    }
}

fn untrusted() -> Error {
    Error::new(Code::UntrustedSecret, "this ciphertext came from a template or a plugin, so a minion could have chosen it").with_hint(
        "where a template prints it from `pillar`, write `${a:b}` instead; list `gpg` before a plugin \
         that gives ciphertext; or set `trust_grains: true`",
    )
}

/// The messages that are written in the node's files and reach its pillar from there. A later class
/// may have overridden one to keep it from this node, and a grain must not bring it back.
fn written_messages(resolved: &Resolved) -> HashSet<&str> {
    let (mut written, mut printed) = (HashSet::default(), HashSet::default());
    for document in resolved.layers.loaded.iter().map(|layer| &layer.document) {
        if let (Some(own), Some(pillars)) = (&document.loose_messages, &document.pillars) {
            let own: HashSet<&str> = own.iter().map(String::as_str).collect();
            printed.extend(messages_in(pillars).difference(&own));
            written.extend(own);
        }
    }
    &(&written - &printed) & &messages_in(&resolved.pillar)
}

fn messages_in(value: &Value) -> HashSet<&str> {
    let (mut found, mut pending) = (HashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        if let Some(Secret::Joined(joined)) = value.as_secret() {
            pending.extend(&joined.parts);
        }
        pending.extend(value.children());
        let text = value.as_str().unwrap_or_default();
        found.extend(armor::find(text).unwrap_or_default().into_iter().map(|at| &text[at]));
    }
    found
}

/// The least data that, merged over `value`, replaces each leaf that `change` gives a new one for.
fn changes(
    value: &Value,
    change: &mut impl FnMut(&Value) -> Result<Option<Value>>,
) -> Result<Option<Value>> {
    let Some(map) = value.as_map() else {
        let mut has_changed = false;
        let whole = value.try_map_leaves(&mut |leaf| {
            let changed = change(leaf)?;
            has_changed |= changed.is_some();
            Ok::<_, Error>(changed.unwrap_or_else(|| leaf.clone()))
        })?;
        return Ok(has_changed.then_some(whole));
    };
    let mut changed = Vec::new();
    for (key, child) in map.entries() {
        changed.extend(changes(child, change)?.map(|child| (key.clone(), child)));
    }
    Ok((!changed.is_empty()).then(|| Value::from(Map::from_entries(changed)).at(value.origin)))
}
