//! The `jinja` stage: Jinja2's default environment, on minijinja.

mod bridge;
mod run;
mod salt;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use minijinja::{AutoEscape, Environment, ErrorKind, OutputSpanKind};

use super::{Inputs, Reads};
use crate::error::{Code, Error, LineMap, Origin, Result};
use crate::tree::{Basis, Memo, Source, Tree};
use crate::value::Limits;
use run::Run;

/// Compiled templates are dropped, and compiled again as needed, after this much source.
const MOST_SOURCE_KEPT: usize = 8 << 20;

pub(super) fn has_syntax(text: &str) -> bool {
    memchr::memchr_iter(b'{', text.as_bytes())
        .any(|at| matches!(text.as_bytes().get(at + 1), Some(b'{' | b'%' | b'#')))
}

/// One version of one file. Its name is never reused, so what minijinja caches cannot go stale.
struct Unit {
    name: String,
    source: Arc<Source>,
}

impl Unit {
    fn new(source: Source) -> Arc<Unit> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Arc::new(Unit { name: SERIAL.fetch_add(1, Relaxed).to_string(), source: Arc::new(source) })
    }
}

pub(super) struct Compiled {
    unit: Arc<Unit>,
    /// Where the search for includes starts.
    folder: PathBuf,
}

pub(super) struct Output {
    pub text: String,
    pub lines: LineMap,
    pub warnings: Vec<Error>,
    /// The file and all that this render included.
    pub sources: Vec<Arc<Source>>,
}

pub(super) struct Engine {
    library: Arc<Library>,
    /// Made when first needed, as a tree may have no template.
    environment: OnceLock<RwLock<Arc<Environment<'static>>>>,
}

/// The files that templates include.
struct Library {
    tree: Arc<Tree>,
    units: Memo<PathBuf, Option<Arc<Unit>>>,
    source_kept: AtomicUsize,
}

impl Engine {
    pub(super) fn new(tree: Arc<Tree>) -> Self {
        let library = Library { tree, units: Memo::default(), source_kept: AtomicUsize::new(0) };
        Engine { library: Arc::new(library), environment: OnceLock::new() }
    }

    /// `path` is the file's, relative to the tree.
    pub(super) fn compile(&self, source: Source, path: &Path) -> Result<Compiled> {
        Ok(Compiled { unit: Unit::new(source), folder: path.parent().unwrap_or(path).to_owned() })
    }

    pub(super) fn render(
        &self,
        template: &Compiled,
        inputs: &Arc<dyn Inputs>,
        reads: &mut Reads,
        basis: &mut Basis,
    ) -> Result<Output> {
        let environment = self.environment();
        let limits = self.library.tree.limits();
        let (rendered, run) =
            Run::new(self.library.clone(), template, inputs.clone()).during(|| {
                environment.get_template(&template.unit.name)?.render_with_spans(bridge::context())
            });
        *reads = run.reads.clone();
        basis.include(&run.basis);
        let file = template.unit.source.file;
        let origin = |name: &str, line: usize| {
            run.unit(name).map_or(file.into(), |unit| unit.source.file.line(line as u32))
        };
        let (text, spans) = rendered
            .map_err(|error| explain(&error, run.failure.clone(), &limits, origin).at(file))?;
        if let Some(failure) = run.failure {
            return Err(failure.at(file));
        }
        limits
            .check_file_bytes("the rendered file", text.len() as u64)
            .map_err(|error| error.at(file))?;
        let mut lines = LineMap::default();
        for span in &spans {
            let (range, origin) = (span.output_range(), origin(span.name(), span.line()));
            match span.kind() {
                OutputSpanKind::Raw => lines.push_verbatim(range.start, &text[range], origin),
                _ => lines.push(range.start, origin),
            }
        }
        let undefined = run.printed_undefined.then(|| {
            Error::warning(Code::UndefinedName, "an undefined name prints nothing").at(file)
        });
        let sources = run.units.iter().map(|unit| unit.source.clone()).collect();
        Ok(Output { text, lines, warnings: undefined.into_iter().collect(), sources })
    }

    fn environment(&self) -> Arc<Environment<'static>> {
        let fresh = || Arc::new(new_environment(&self.library.tree.limits()));
        let shared = self.environment.get_or_init(|| RwLock::new(fresh()));
        if self.library.source_kept.load(Relaxed) > MOST_SOURCE_KEPT {
            self.library.source_kept.store(0, Relaxed);
            *shared.write().unwrap_or_else(PoisonError::into_inner) = fresh();
        }
        shared.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn new_environment(limits: &Limits) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_debug(false);
    environment.set_fuel(Some(limits.template_steps));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_formatter(bridge::print);
    environment.set_path_join_callback(|name, _| Run::with(|run| run.locate(name)).into());
    environment.set_loader(|name| Ok(Run::with(|run| run.text_to_compile(name))));
    environment
}

/// The innermost cause, at its own file and line. `failure` is ours, if we raised the error.
fn explain(
    error: &minijinja::Error,
    failure: Option<Error>,
    limits: &Limits,
    origin: impl Fn(&str, usize) -> Origin,
) -> Error {
    let causes = std::iter::successors(Some(error), |error| {
        std::error::Error::source(*error)?.downcast_ref()
    });
    let cause = causes.last().unwrap_or(error);
    let problem = failure.unwrap_or_else(|| match (cause.kind(), cause.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            Limits::exceeded(limits.template_steps, "max_template_steps", "the template", "steps")
        }
        (kind, Some(detail)) => Error::new(Code::Template, format!("{kind}: {detail}")),
        (kind, None) => Error::new(Code::Template, kind.to_string()),
    });
    problem.at(origin(cause.name().unwrap_or_default(), cause.line().unwrap_or_default()))
}
