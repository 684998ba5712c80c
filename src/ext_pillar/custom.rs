//! Plugins supplied by a library user, and what every plugin is given.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Chain, Entry, Plugin, failure};
use crate::error::{Error, Origin, Result};
use crate::render::BoxError;
use crate::resolve::Resolved;
use crate::value::{Map, Value};

pub(crate) type CustomPlugins = BTreeMap<String, Arc<dyn ExtPillar>>;

/// A source of pillar data that the setting `ext_pillar` can name, once it is given to
/// [`Builder::ext_pillar`](crate::Builder::ext_pillar).
///
/// It is called once for each node, from many threads at once, and must bound its own waiting.
/// Functions and closures implement it.
///
/// ```
/// use saltclass::{BoxError, Inventory, Map, PluginCall, Request, Value};
///
/// fn motd(call: &PluginCall<'_>) -> Result<Map, BoxError> {
///     let greeting = call.options().as_str().ok_or("the greeting must be text")?;
///     Ok(Map::from_iter([("banner", format!("{greeting} {}", call.id()))]))
/// }
///
/// let inventory = Inventory::builder("classes-example")
///     .ext_pillar("motd", motd)
///     .setting("ext_pillar", Value::from_iter([Map::from_iter([("motd", "Welcome to")])]))
///     .open()?;
/// let node = inventory.node("web1.zrh", &Request::new())?;
/// assert_eq!(node.pillar().get("banner"), Some(&"Welcome to web1.zrh".into()));
/// # Ok::<(), saltclass::Error>(())
/// ```
pub trait ExtPillar: Send + Sync + 'static {
    /// The data to merge into the node's pillar. Mark secrets with [`Value::to_secret`].
    ///
    /// # Errors
    /// An error fails the node, unless the plugin is listed with `optional: true`. Its text and that
    /// of its sources reach logs and the minion, so they must hold no secret.
    fn ext_pillar(&self, call: &PluginCall<'_>) -> Result<Map, BoxError>;
}

impl<F> ExtPillar for F
where
    F: Fn(&PluginCall<'_>) -> Result<Map, BoxError> + Send + Sync + 'static,
{
    fn ext_pillar(&self, call: &PluginCall<'_>) -> Result<Map, BoxError> {
        self(call)
    }
}

/// What an [`ExtPillar`] is told about one node.
pub struct PluginCall<'a> {
    pub(super) chain: &'a Chain,
    pub(super) id: &'a str,
    pub(super) resolved: &'a Resolved,
    pub(super) pillar: &'a Value,
    pub(super) redact: bool,
    options: Value,
}

impl<'a> PluginCall<'a> {
    pub(super) fn new(
        chain: &'a Chain,
        id: &'a str,
        resolved: &'a Resolved,
        pillar: &'a Value,
        redact: bool,
    ) -> Self {
        PluginCall { chain, id, resolved, pillar, redact, options: Value::default() }
    }

    /// The minion's id.
    pub fn id(&self) -> &str {
        self.id
    }

    /// The minion's grains. It writes them itself, so trust none but `id`.
    ///
    /// # Errors
    /// If the stored grains cannot be read.
    pub fn grains(&self) -> Result<Map> {
        self.resolved.inputs.grains()
    }

    /// The pillar so far: that of the classes, with the data of the earlier plugins. Its secrets are
    /// open unless the request [is redacted](Self::is_redacted).
    pub fn pillar(&self) -> &Value {
        self.pillar
    }

    /// What follows the plugin's name in `ext_pillar`, without `optional`.
    pub fn options(&self) -> &Value {
        &self.options
    }

    /// Whether secrets will be shown as `<secret>`. The plugin must then issue and write nothing.
    pub fn is_redacted(&self) -> bool {
        self.redact
    }
}

impl fmt::Debug for PluginCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PluginCall").field("id", &self.id).finish_non_exhaustive()
    }
}

pub(super) struct Custom {
    plugin: Arc<dyn ExtPillar>,
    options: Value,
}

impl Custom {
    pub(super) fn new(plugin: Arc<dyn ExtPillar>, entry: &Entry) -> Self {
        Custom { plugin, options: entry.options.clone() }
    }
}

impl Plugin for Custom {
    fn run(&self, call: &PluginCall<'_>, _: &mut Vec<Error>) -> Result<Value> {
        let pillar = if call.redact { &call.pillar.redacted() } else { call.pillar };
        let given = PluginCall { options: self.options.clone(), pillar, ..*call };
        let data = self.plugin.ext_pillar(&given).map_err(|error| {
            let first: &dyn std::error::Error = &*error;
            let causes = std::iter::successors(Some(first), |error| error.source());
            failure(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
        })?;
        call.chain.tree.limits().check_size(data.summary())?;
        Ok(without_origins(&data.into()))
    }
}

/// Removes the origins, since a value that a plugin copies from the pillar is the plugin's from
/// then on.
fn without_origins(value: &Value) -> Value {
    let Ok(value) =
        value.map_children(|child| Ok::<_, std::convert::Infallible>(without_origins(child)));
    value.at(Origin::default())
}
