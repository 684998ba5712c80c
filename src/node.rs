//! A request for a node, and the answer.

use crate::error::Error;
use crate::resolve::Context;
use crate::value::{Map, Value};

/// How to resolve nodes. The default uses the tree's stored grains, opens every secret and runs
/// the plugins.
#[derive(Clone, Default)]
#[must_use]
pub struct Request {
    pub(crate) context: Context,
    pub(crate) redact: bool,
    pub(crate) skips_plugins: bool,
    /// The only paths that the caller will read, or none for all. Secrets elsewhere in the answer
    /// may stay sealed.
    pub(crate) only_keys: Vec<String>,
}

impl Request {
    /// The default request.
    pub fn new() -> Self {
        Request::default()
    }

    /// The minion's grains, instead of any stored ones. `id` is always the node's id.
    pub fn grains(mut self, grains: Map) -> Self {
        self.context.grains = Some(grains);
        self
    }

    /// The pillar that Salt has compiled so far. Templates see it; it is not part of the result.
    pub fn pillar(mut self, pillar: Map) -> Self {
        self.context.pillar = Some(pillar);
        self
    }

    /// Gives the text `<secret>` for each secret, and needs no key for them. Plugins still read
    /// their sources, but issue and write nothing.
    pub fn redact(mut self, redact: bool) -> Self {
        self.redact = redact;
        self
    }

    /// Whether to run the plugins of the setting `ext_pillar`. `false` gives the classes alone.
    pub fn ext_pillar(mut self, run: bool) -> Self {
        self.skips_plugins = !run;
        self
    }
}

impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request")
            .field("redact", &self.redact)
            .field("ext_pillar", &!self.skips_plugins)
            .finish_non_exhaustive()
    }
}

/// A resolved node.
#[derive(Debug, Clone)]
pub struct Node {
    pub(crate) pillar: Value,
    /// `__saltclass__` as resolved, whatever a plugin then does to the pillar.
    own: Value,
    /// See [`Resolved::exports`](crate::resolve::Resolved::exports).
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) exports: Option<Value>,
    pub(crate) warnings: Vec<Error>,
}

impl Node {
    pub(crate) fn new(pillar: Value, own: Value, warnings: Vec<Error>) -> Self {
        Node { pillar, own, exports: None, warnings }
    }

    fn names(&self, key: &str) -> impl Iterator<Item = &str> {
        self.own.child(key).into_iter().flat_map(Value::children).filter_map(Value::as_str)
    }

    /// The minion's id.
    pub fn id(&self) -> &str {
        self.own.child("nodename").and_then(Value::as_str).unwrap_or_default()
    }

    /// The pillar as Salt gets it: a map that has `__saltclass__`, unless it comes from SLS files alone.
    /// In reclass's dialects it has `__reclass__` instead.
    pub fn pillar(&self) -> &Value {
        &self.pillar
    }

    /// The classes, in merge order.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.names("classes")
    }

    /// The states, in order.
    pub fn states(&self) -> impl Iterator<Item = &str> {
        self.names("states")
    }

    /// The Salt environment that the states come from: `base` if the tree names none.
    pub fn environment(&self) -> String {
        let name = self.own.child("environment").and_then(Value::to_text);
        name.filter(|name| !name.is_empty()).unwrap_or("base".into()).into_owned()
    }

    /// What looked wrong but changed no data. With the setting `strict`, these are errors instead.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }
}
