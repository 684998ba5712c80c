//! The entry point that the library, the command line and Salt all share.

#[cfg(feature = "cli")]
mod live;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;

use crate::error::{Code, Error, Result};
use crate::ext_pillar::{Chain, CustomPlugins, ExtPillar};
use crate::node::{Node, Request};
use crate::parallel::map_in_order;
use crate::render::{CustomStages, Renderer, Renderers};
use crate::resolve::{Context, Resolved, Resolver, Subject};
use crate::schema::Schemas;
use crate::secret::Secrets;
use crate::top::Top;
use crate::tree::{self, Attempt, Location, SharedBasis, Tree};
use crate::value::Value;
#[cfg(feature = "cli")]
pub use live::LiveTree;

/// Opens an [`Inventory`] with settings, renderer stages or plugins of your own.
#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(crate) location: Location,
    stages: CustomStages,
    plugins: CustomPlugins,
}

impl Builder {
    /// Sets what `saltclass.yml` could, and wins over that file and over `SALTCLASS_*` variables.
    pub fn setting(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.location.overrides.insert(name, value.into());
        self
    }

    /// Adds a stage that first lines can name. It replaces a built-in stage of the same name.
    pub fn renderer(mut self, name: &str, renderer: impl Renderer) -> Self {
        self.stages.insert(name.to_owned(), Arc::new(renderer));
        self
    }

    /// Adds a plugin that the setting `ext_pillar` can name. It replaces a built-in plugin of the
    /// same name.
    pub fn ext_pillar(mut self, name: &str, plugin: impl ExtPillar) -> Self {
        self.plugins.insert(name.to_owned(), Arc::new(plugin));
        self
    }

    /// Reads the settings. Nodes, classes and keys are read when they are needed.
    ///
    /// # Errors
    /// If there is no tree at the path, or a setting is wrong.
    pub fn open(self) -> Result<Inventory> {
        let tree = Arc::new(Tree::open(&self.location)?);
        let secrets = Arc::new(Secrets::new(tree.clone())?);
        let renderers = Renderers::new(tree.clone(), secrets.clone(), self.stages.clone())?;
        Ok(Inventory {
            plugins: Arc::new(Chain::new(tree.clone(), secrets.clone(), &self.plugins)?),
            schemas: Arc::new(Schemas::new(tree.clone())),
            resolver: Arc::new(Resolver::new(tree, renderers)),
            secrets,
            builder: Arc::new(self),
            attempt: None,
        })
    }
}

/// A tree of nodes and classes.
///
/// It keeps the classes it has parsed and the secrets it has opened. Clones share those, and all
/// methods may be called from many threads at once.
#[derive(Clone)]
pub struct Inventory {
    builder: Arc<Builder>,
    pub(crate) resolver: Arc<Resolver>,
    pub(crate) secrets: Arc<Secrets>,
    pub(crate) plugins: Arc<Chain>,
    pub(crate) schemas: Arc<Schemas>,
    /// The attempt that notes all reads, while an answer must rest on one version of the tree.
    attempt: Option<Arc<Attempt>>,
}

impl Inventory {
    /// Opens the tree in the folder that holds `nodes/` and `classes/`.
    ///
    /// # Errors
    /// As for [`Builder::open`].
    pub fn open(path: impl AsRef<Path>) -> Result<Inventory> {
        Inventory::builder(path).open()
    }

    /// Starts to open a tree.
    pub fn builder(path: impl AsRef<Path>) -> Builder {
        let path = std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned());
        Builder {
            location: Location { path, ..Location::default() },
            stages: CustomStages::new(),
            plugins: CustomPlugins::new(),
        }
    }

    /// Makes the next calls see the tree, its settings and the keys as they are now. What has not
    /// changed stays cached, so a long-lived program can call this before every request.
    ///
    /// # Errors
    /// As for [`Builder::open`].
    pub fn refresh(&mut self) -> Result<()> {
        tree::expire();
        if !self.tree().is_current() {
            *self = Builder::clone(&self.builder).open()?;
        }
        Ok(())
    }

    /// The id of every node, sorted: each that has a file, and each with stored grains that a rule of
    /// `node_patterns` matches.
    ///
    /// # Errors
    /// If a folder below `nodes/` cannot be read.
    pub fn node_ids(&self) -> Result<Vec<String>> {
        self.basis().record(|basis| self.tree().fleet(basis))
    }

    /// Resolves one node on the calling thread, and runs the plugins.
    ///
    /// # Errors
    /// Any error in the node, its classes, its secrets or a plugin: there is no partial result.
    /// The [code](Error::code) is `unknown-node` if the tree has no such node.
    pub fn node(&self, id: &str, request: &Request) -> Result<Node> {
        self.pillar(Subject::Node(id), request)
    }

    /// Resolves every node on all cores, and yields them sorted by id as they are ready.
    ///
    /// # Errors
    /// As for [`node_ids`](Self::node_ids).
    pub fn nodes<'a>(
        &'a self,
        request: &'a Request,
    ) -> Result<impl Iterator<Item = (String, Result<Node>)> + 'a> {
        Ok(map_in_order(self.node_ids()?, |id| {
            let node = self.node(&id, request);
            (id, node)
        }))
    }

    /// The top data of every node. It needs no key and runs no plugin, and templates see no incoming
    /// pillar.
    ///
    /// # Errors
    /// That of the first node that fails.
    pub fn top(&self, request: &Request) -> Result<Top> {
        let mut top = Top::default();
        for node in map_in_order(self.node_ids()?, |id| self.sealed_node(&id, request)) {
            top.add(node?);
        }
        Ok(top)
    }

    /// The top data of one node.
    ///
    /// # Errors
    /// As for [`node`](Self::node), except that no secret is opened and no plugin runs.
    pub fn node_top(&self, id: &str, request: &Request) -> Result<Top> {
        let mut top = Top::default();
        top.add(self.sealed_node(id, request)?);
        Ok(top)
    }

    pub(crate) fn tree(&self) -> &Arc<Tree> {
        &self.resolver.tree
    }

    /// Returns this inventory, set to note all that it reads in `attempt`.
    pub(crate) fn within(self, attempt: &Arc<Attempt>) -> Inventory {
        Inventory { attempt: Some(attempt.clone()), ..self }
    }

    /// Returns the basis in which to note the files that the answer is made from.
    pub(crate) fn basis(&self) -> SharedBasis {
        self.attempt.as_ref().map(|attempt| attempt.basis.clone()).unwrap_or_default()
    }

    /// Resolves a node for top data and lists: no plugin runs, and every secret stays sealed.
    pub(crate) fn sealed_node(&self, id: &str, request: &Request) -> Result<Node> {
        self.resolve(Subject::Node(id), &without_pillar(request), |resolved, _| {
            Ok(resolved.pillar.clone())
        })
    }

    /// Works like `sealed_node`, but also checks the schemas and shows the resolution to `inspect`.
    pub(crate) fn inspect_sealed_node(
        &self,
        id: &str,
        request: &Request,
        inspect: impl FnOnce(&Resolved),
    ) -> Result<Node> {
        let request = without_pillar(request);
        self.resolve(Subject::Node(id), &request, |resolved, _| {
            inspect(resolved);
            self.check_schemas(&request, resolved)?;
            Ok(resolved.pillar.clone())
        })
    }

    /// Resolves the pillar as Salt gets it.
    pub(crate) fn pillar(&self, subject: Subject<'_>, request: &Request) -> Result<Node> {
        self.inspect_pillar(subject, request, |_| {})
    }

    /// The same, with a look at how it was resolved.
    pub(crate) fn inspect_pillar(
        &self,
        subject: Subject<'_>,
        request: &Request,
        inspect: impl FnOnce(&Resolved),
    ) -> Result<Node> {
        self.resolve(subject, request, |resolved, warnings| {
            inspect(resolved);
            if let Subject::Node(_) = subject {
                self.check_schemas(request, resolved)?;
            }
            if !self.plugins.opens_loose_messages() {
                resolved.check_loose_messages(warnings)?;
            }
            if !request.only_keys.is_empty() && !request.redact {
                let paths = &request.only_keys;
                let open = |pillar: &Value, path: &str, warnings: &mut Vec<Error>| {
                    let opened = self.secrets.open_at(pillar, path, warnings);
                    opened.map_err(|error| resolved.layers.trace(error))
                };
                if request.skips_plugins {
                    let open_next = |pillar, path: &String| open(&pillar, path, warnings);
                    return paths.iter().try_fold(resolved.pillar.clone(), open_next);
                }
                self.confirm_before_plugins()?;
                return self.plugins.run_for_keys(subject, resolved, paths, open, warnings);
            }
            let mut pillar = resolved.pillar.clone();
            if !request.redact {
                pillar = (self.secrets.open_all(&resolved.pillar, warnings))
                    .map_err(|error| resolved.layers.trace(error))?;
            }
            if !request.skips_plugins {
                self.confirm_before_plugins()?;
                pillar = self.plugins.run(subject, resolved, pillar, request.redact, warnings)?;
            }
            Ok(if request.redact { pillar.redacted() } else { pillar })
        })
    }

    fn check_schemas(&self, request: &Request, resolved: &Resolved) -> Result<()> {
        first_of(self.schemas.violations(&self.resolver, &request.context, resolved))
    }

    /// A plugin may issue a certificate, which must not be for a mix of two versions.
    fn confirm_before_plugins(&self) -> Result<()> {
        match self.attempt.as_ref().filter(|_| !self.plugins.is_empty()) {
            Some(attempt) => attempt.confirm(),
            None => Ok(()),
        }
    }

    fn resolve(
        &self,
        subject: Subject<'_>,
        request: &Request,
        finish: impl FnOnce(&Resolved, &mut Vec<Error>) -> Result<Value>,
    ) -> Result<Node> {
        let mut warnings = Vec::new();
        let context = Context { basis: Some(self.basis()), ..request.context.clone() };
        let (pillar, resolved) = (self.resolver.resolve(subject, &context, &mut (), &mut warnings))
            .and_then(|resolved| {
                if let Subject::Node(_) = subject {
                    first_of(self.schemas.clashes(&resolved.layers))?;
                }
                Ok((finish(&resolved, &mut warnings)?, resolved))
            })
            .map_err(|error| subject.reword(error).in_tree(&self.tree().root))?;
        let warnings = warnings.into_iter().map(|warning| subject.reword(warning)).collect();
        let (pillar, warnings) = self.unless_strict(pillar, warnings)?;
        let mut node = Node::new(pillar, resolved.own_with_sls_files(), warnings);
        node.exports = resolved.exports;
        Ok(node)
    }

    /// Returns a result with its distinct warnings. With the setting `strict`, the first warning
    /// becomes an error instead.
    pub(crate) fn unless_strict<T>(
        &self,
        result: T,
        warnings: Vec<Error>,
    ) -> Result<(T, Vec<Error>)> {
        let mut seen = HashSet::default();
        let distinct = warnings.into_iter().filter(|warning| seen.insert(warning.identity()));
        let warnings: Vec<Error> =
            distinct.map(|warning| warning.in_tree(&self.tree().root)).collect();
        // A skipped member is what `+IgnoreErrors` asks for, so it is no error even here.
        match warnings.iter().find(|warning| warning.kind() != Code::SkippedMember) {
            Some(warning) if self.tree().settings.strict => Err(warning.clone().as_warning(false)),
            _ => Ok((result, warnings)),
        }
    }
}

fn without_pillar(request: &Request) -> Request {
    let mut request = request.clone();
    request.context.pillar = None;
    request
}

fn first_of(errors: Vec<Error>) -> Result<()> {
    errors.into_iter().next().map_or(Ok(()), Err)
}

impl fmt::Debug for Inventory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inventory")
            .field("path", &self.builder.location.path)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("path", &self.location.path).finish_non_exhaustive()
    }
}
