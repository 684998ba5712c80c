//! `vault`: secrets from the key-value engines of HashiCorp Vault.

mod path;
mod session;

use std::sync::Arc;

use serde::Deserialize;

use super::{Entry, Plugin, PluginCall, bad_option, failure};
use crate::error::{Code, Error, Result, nearest};
use crate::http::StatusCode;
use crate::tree::{Tree, deserialize};
use crate::value::{Map, Value};
use path::Template;
use session::{Answer, Connection, Session};

/// The options that the setting `vault` gives to all entries.
const CONNECTION_OPTIONS: [&str; 6] = ["url", "verify", "namespace", "auth", "timeout", "retries"];

/// By their options, so that entries for one server share one login.
pub(super) type Sessions = Vec<(Map, Arc<Session>)>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    conf: String,
    nesting_key: Option<String>,
    #[serde(rename = "merge_strategy")]
    _merge_strategy: Option<Strategy>,
    merge_lists: Option<bool>,
}

/// Two names for what `merge` does.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Strategy {
    Smart,
    Recurse,
}

pub(super) struct Vault {
    session: Arc<Session>,
    template: Template,
    nesting_key: Option<String>,
    merge_lists: bool,
}

impl Vault {
    pub(super) fn new(entry: &Entry, tree: &Tree, sessions: &mut Sessions) -> Result<Self> {
        let given = entry.named(&["conf", "nesting_key"])?.as_map().cloned().unwrap_or_default();
        // A misspelt option goes with those that can suggest the right one.
        let is_for_connection = |name: &str| nearest(name, CONNECTION_OPTIONS).is_some();
        let options: Options =
            deserialize(&given.filtered(|name| !is_for_connection(name)).into())?;
        let mut connection = match tree.settings.section("vault") {
            None => Map::default(),
            Some(shared) => shared
                .as_map()
                .cloned()
                .ok_or_else(|| bad_option("the setting `vault` must be a map").at(shared.origin))?,
        };
        for (key, value) in given.filtered(is_for_connection).entries() {
            connection.insert(key.clone(), value.clone());
        }
        let session = match sessions.iter().find(|(known, _)| *known == connection) {
            Some((_, session)) => session.clone(),
            None => {
                let session = Arc::new(Session::new(&connection.clone().into(), tree)?);
                sessions.push((connection, session.clone()));
                session
            }
        };
        Ok(Vault {
            session,
            template: Template::parse(&options.conf)?,
            nesting_key: options.nesting_key.filter(|key| !key.is_empty()),
            merge_lists: options.merge_lists.unwrap_or(tree.settings.pillar_merge_lists),
        })
    }

    /// The secret at a percent-encoded path, if there is one.
    fn read(
        &self,
        connection: &Connection<'_>,
        path: &str,
        warnings: &mut Vec<Error>,
    ) -> Result<Option<Value>> {
        let mount = version_2_mount(connection, path)?;
        let (route, data_at) =
            match mount.as_ref().and_then(|it| Some((it, path.strip_prefix(it)?))) {
                // Only what the settings spell counts, or a node named `data` could read other secrets.
                Some((mount, _)) if self.template.starts_with(&format!("{mount}data/")) => {
                    (path.to_owned(), "data:data")
                }
                Some((mount, rest)) => (format!("{mount}data/{rest}"), "data:data"),
                None => (path.to_owned(), "data"),
            };
        let answer = connection.get(&route)?;
        match (answer.status, answer.body.get(data_at)) {
            (StatusCode::OK, Some(data)) if data.as_map().is_some() => Ok(Some(data.clone())),
            (StatusCode::NOT_FOUND, _) if answer.says("no handler for route") => {
                let message = format!("Vault has no secrets engine for `{}`", self.template);
                warnings
                    .push(Error::warning(Code::Plugin, message).help("see `vault secrets list`"));
                Ok(None)
            }
            (StatusCode::NOT_FOUND, _) if !answer.says("versioned K/V") => Ok(None),
            (StatusCode::OK, _) => Err(failure(format!("`{path}` is not a key-value secret"))),
            _ => Err(refusal(&answer, &route)),
        }
    }
}

impl Plugin for Vault {
    fn run(&self, call: &PluginCall<'_>, warnings: &mut Vec<Error>) -> Result<Value> {
        let connection = self.session.connect(call)?;
        let mut data = Value::from(Map::default());
        for path in self.template.expand(call, warnings)? {
            if let Some(secret) = self.read(&connection, &path, warnings)? {
                data.overlay(&secret, self.merge_lists);
                call.chain.tree.limits().check_size(data.summary())?;
            }
        }
        Ok(match &self.nesting_key {
            Some(key) => Map::from_iter([(key, data.to_secret())]).into(),
            None => data.to_secret(),
        })
    }
}

/// The mount that holds `path`, with its final slash, if it is a KV engine of version 2. Vault
/// tells that to any token with a right below the mount.
fn version_2_mount(connection: &Connection<'_>, path: &str) -> Result<Option<String>> {
    let answer = connection.get(&format!("sys/internal/ui/mounts/{path}"))?;
    let field = |name| answer.body.get(name).and_then(Value::as_str);
    match answer.status {
        StatusCode::OK if field("data:options:version") == Some("2") => {
            Ok(field("data:path").map(path::encode))
        }
        // A missing mount is forbidden too. Reading the path tells which it is.
        StatusCode::OK | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Ok(None),
        _ => Err(refusal(&answer, path)),
    }
}

fn refusal(answer: &Answer, path: &str) -> Error {
    let error = failure(format!("Vault answered {} for `{path}`", answer.status));
    match answer.status {
        StatusCode::FORBIDDEN => {
            error.help("the token must be valid, and its policy must allow `read` on that path")
        }
        _ => error,
    }
}
