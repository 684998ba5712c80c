//! What the Salt package needs beyond the public API. It is built from the same source, so none of
//! this is stable.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use super::reclass::shapes::reclass_nodes;
pub use super::report::explain::explain_key;
use crate::error::{Code, Error, FileId, Result, quoted};
pub use crate::inventory::LiveTree;
use crate::render::Sealer;
pub use crate::render::{Answer, Call, Object, Salt};
use crate::report::explain::lookup::find;
use crate::secret::gpg;
use crate::tree::Basis;
use crate::value::{Key, Map, Scheme, Value};
use crate::{Builder, Inventory, Request};

/// The options of Salt's that [`with_salt_options`] reads. `gpg_decrypt_must_succeed` is not among
/// them, as Salt 3006 defaults it to false.
pub const SALT_OPTIONS: [&str; 26] = [
    // These four only say where keys and grains are.
    "cachedir",
    "cluster_pki_dir",
    "config_dir",
    "pki_dir",
    "gpg_keydir",
    "pass_dir",
    "pass_gnupghome",
    "pass_variable_prefix",
    "pass_strict_fetch",
    "aws_kms",
    "nacl.config",
    "pillar_merge_lists",
    // The rest count only for SLS files.
    "renderer",
    "state_top",
    "nodegroups",
    "env_order",
    "pillarenv_from_saltenv",
    "pillar_includes_override_sls",
    "pillar_source_merging_strategy",
    "ext_pillar_first",
    "decrypt_pillar",
    "jinja_env",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "jinja_lstrip_blocks",
    "allow_undefined",
];

/// Takes from Salt's configuration the settings that nothing else gives.
pub fn with_salt_options(mut builder: Builder, options: &Map) -> Builder {
    let origin = FileId::new("Salt's configuration").into();
    let option = |name| options.get(name).filter(|value| !value.is_empty());
    let below = |folder, name| Some(Path::new(option(folder)?.as_str()?).join(name));
    let text = |path: PathBuf| Value::from(&*path.to_string_lossy());
    let mut settings = Map::default();
    if let Some(keydir) = below("config_dir", "gpgkeys").filter(|folder| folder.read_dir().is_ok())
    {
        settings.insert("gpg_keydir", text(keydir));
    }
    if let Some(key) = below("pki_dir", "master/nacl").filter(|file| file.exists()) {
        settings.insert("nacl.config", Map::from_iter([("sk_file", text(key))]).into());
    }
    let given = SALT_OPTIONS[4..].iter().filter_map(|name| {
        Some(match (*name, option(name)?) {
            // It applies only to SLS files, since Salt's own saltclass never obeyed it.
            ("renderer", stack) => ("sls_renderer", stack.clone()),
            ("aws_kms" | "nacl.config", section) => (*name, known_keys(section)),
            (name, value) => (name, value.clone()),
        })
    });
    let mut settings = Value::from(settings);
    settings.overlay(&Map::from_iter(given).into(), false);
    for (name, value) in
        settings.with_default_origin(origin).as_map().into_iter().flat_map(Map::entries)
    {
        builder.location.fallbacks.insert(name.clone(), value.clone());
    }
    let keys = if option("cluster_pki_dir").is_some() { "cluster_pki_dir" } else { "pki_dir" };
    builder.location.salt_keys =
        Some(salt_folder(options, keys, "/etc/salt/pki/master").join("minions"));
    builder
}

/// Lets queries and `node_patterns` read the cache of the master that has these options.
pub fn inside_salt(mut builder: Builder, options: &Map) -> Builder {
    builder.location.salt_cache = options.get("cachedir").and_then(Value::as_str).map(Into::into);
    builder.location.is_inside_salt = true;
    builder
}

/// The folder that one of Salt's options names, below its `root_dir`.
pub(super) fn salt_folder(options: &Map, name: &str, default: &str) -> PathBuf {
    let option = |name| options.get(name).and_then(Value::as_str);
    let (root, folder) =
        (Path::new(option("root_dir").unwrap_or("/")), option(name).unwrap_or(default));
    let is_rooted = Path::new(folder).starts_with(root);
    if is_rooted { folder.into() } else { root.join(folder.trim_start_matches('/')) }
}

/// Salt ignores the keys that it does not know in `nacl.config` and `aws_kms`, and so must we.
fn known_keys(option: &Value) -> Value {
    let Some(section) = option.as_map() else { return option.clone() };
    let keys = ["box_type", "sk", "sk_file", "data_key", "profile_name"];
    Map::from_iter(keys.into_iter().filter_map(|key| Some((key, section.get(key)?.clone())))).into()
}

/// Accepts a folder without nodes and classes.
pub fn in_any_folder(mut builder: Builder) -> Builder {
    builder.location.any_folder = true;
    builder
}

/// Lets the request's templates reach a running Salt.
pub fn with_salt(mut request: Request, salt: Arc<dyn Salt>) -> Request {
    request.context.salt = Some(salt);
    request
}

/// The value at a path of a node's pillar, or null, and the warnings. No other secret is opened.
pub fn value_at(
    inventory: &Inventory,
    id: &str,
    path: &str,
    request: &Request,
) -> Result<(Value, Vec<Error>)> {
    let node = inventory.node(id, &Request { only_keys: vec![path.into()], ..request.clone() })?;
    Ok((find(&node.pillar, path).cloned().unwrap_or_default(), node.warnings))
}

/// The grains that the tree has for a node, or null.
pub fn stored_grains(inventory: &Inventory, id: &str) -> Result<Value> {
    let grains = inventory.basis().record(|basis| inventory.tree().grains(id, basis))?;
    Ok(grains.map(Value::from).unwrap_or_default())
}

/// Runs one secret stage over data that Salt has rendered, and opens what it finds. Also returns
/// the warnings.
///
/// Nothing is known here about how the data came to be, so all of it is trusted.
pub fn open_stage(inventory: &Inventory, stage: &str, data: &Value) -> Result<(Value, Vec<Error>)> {
    let scheme = Scheme::ALL.into_iter().find(|scheme| scheme.name() == stage);
    let scheme = scheme.ok_or_else(|| {
        Error::new(Code::BadRenderer, format!("there is no secret stage {}", quoted(stage)))
    })?;
    inventory.tree().limits().check_size(data.summary())?;
    let mut warnings = Vec::new();
    let mut sealer = Sealer {
        secrets: &inventory.secrets,
        written: None,
        is_concealed: false,
        warnings: &mut warnings,
        basis: &mut Basis::default(),
    };
    let sealed = sealer.seal(data, scheme)?;
    let opened = inventory.secrets.open_all(&sealed, &mut warnings)?;
    inventory.unless_strict(opened, warnings)
}

/// The keys of the `gpg` stage, as `{keydir, readable, kind, secret_keys, error}`. `kind` is
/// `gnupg-home` or `exported-keys`.
pub fn key_report(inventory: &Inventory) -> Value {
    let found = inventory.secrets.with_gpg_keys(|keys| {
        let kind = if keys.is_home() { "gnupg-home" } else { "exported-keys" };
        (Value::from(kind), keys.key_ids().map_err(|error| error.to_string()))
    });
    let (kind, ids) = found.unwrap_or_else(|error| (Value::default(), Err(error.message().into())));
    let keydir = gpg::keydir(&inventory.tree().settings);
    Value::from(Map::from_iter([
        ("keydir", Value::from(&*keydir.to_string_lossy())),
        ("readable", ids.is_ok().into()),
        ("kind", kind),
        ("secret_keys", ids.iter().flatten().map(String::as_str).collect()),
        ("error", ids.err().map(Value::from).unwrap_or_default()),
    ]))
}

/// Whether the tree has `pillar_roots`, or is a folder of SLS files.
pub fn has_sls_layer(inventory: &Inventory) -> bool {
    inventory.tree().pillar_roots.is_some()
}

/// The integer that decimal `digits` spell, however many.
pub fn integer(digits: &str) -> Value {
    Value::integer(digits)
}

/// Builds a map whose keys need not be strings. Each key must come from [`key`].
pub fn map(entries: Vec<(Value, Value)>) -> Map {
    Map::from_entries(entries.into_iter().map(|(key, value)| (Key(key), value)))
}

/// Makes a value fit to be a key. A list, which is what a Python tuple arrives as, becomes text.
pub fn key(key: Value) -> Value {
    if key.summary().depth > 0 { format!("{key:?}").into() } else { key }
}

thread_local! {
    static LAST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Keeps panics from printing, for the whole process: the message could quote a plaintext.
pub fn silence_panics() {
    panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.location().map(ToString::to_string))));
}

/// Turns a panic into an error that says only where it happened.
pub fn catch_panic<T>(action: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| {
        let place = LAST_PANIC.take().map(|place| format!(" at {place}")).unwrap_or_default();
        Err(Error::new(Code::Internal, format!("saltclass hit a bug of its own{place}"))
            .help("please report it"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_without_its_message() {
        let error = super::catch_panic::<()>(|| panic!("hunter2")).unwrap_err();
        assert_eq!(error.code(), "internal");
        assert!(!format!("{error:#}").contains("hunter2"));
    }
}
