//! Renderer stages supplied by a library user.

use std::path::Path;

use super::{Job, Renderers, StageOutput};
use crate::error::{Code, Error, LineMap, Result};
use crate::value::Value;

/// What passes from one renderer stage to the next.
#[derive(Clone)]
#[non_exhaustive]
pub enum Content {
    /// The file's text, or what a text stage such as `jinja` made of it.
    Text(String),
    /// The file's data, after a stage such as `yaml`.
    Data(Value),
}

/// A stage that a file's first line can name, once it is given to
/// [`Builder::renderer`](crate::Builder::renderer).
///
/// Its results are cached, so it must give the same output for the same input. Closures implement it.
///
/// ```
/// use saltclass::{BoxError, Content, Inventory};
///
/// // For files that start with `#!untab|yaml`.
/// fn untab(content: Content, _file: &std::path::Path) -> Result<Content, BoxError> {
///     match content {
///         Content::Text(text) => Ok(Content::Text(text.replace('\t', "  "))),
///         _ => Err("untab must come before yaml".into()),
///     }
/// }
///
/// let inventory = Inventory::builder("classes-example").renderer("untab", untab).open()?;
/// # Ok::<(), saltclass::Error>(())
/// ```
pub trait Renderer: Send + Sync + 'static {
    /// Transforms the content of `file`, which is relative to the tree. An error fails every node
    /// that needs the file.
    fn render(&self, content: Content, file: &Path) -> Result<Content, BoxError>;
}

/// Any error, as a renderer stage or a plugin returns it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

impl<F> Renderer for F
where
    F: Fn(Content, &Path) -> Result<Content, BoxError> + Send + Sync + 'static,
{
    fn render(&self, content: Content, file: &Path) -> Result<Content, BoxError> {
        self(content, file)
    }
}

impl Renderers {
    /// Runs a custom stage, and checks its result against the limits.
    pub(super) fn custom_step(
        &self,
        name: &str,
        renderer: &dyn Renderer,
        progress: StageOutput,
        job: &Job,
    ) -> Result<StageOutput> {
        let (content, first_line) = match progress {
            StageOutput::Text(text, _) => (Content::Text(text), job.file.line(1)),
            StageOutput::Data(data) => (Content::Data(data), job.file.into()),
        };
        let limits = self.tree.limits();
        let failed =
            |error| Error::new(Code::BadRenderer, format!("the stage `{name}` failed: {error}"));
        let progress =
            renderer.render(content, &job.path).map_err(failed).and_then(|content| match content {
                Content::Text(text) => {
                    limits.check_file_bytes("the rendered file", text.len() as u64)?;
                    let mut lines = LineMap::default();
                    lines.push_verbatim(0, &text, first_line);
                    Ok(StageOutput::Text(text, lines))
                }
                Content::Data(data) => {
                    limits.check_size(data.summary())?;
                    Ok(StageOutput::Data(data.with_default_origin(job.file.into())))
                }
            });
        progress.map_err(|error| error.at(job.file))
    }
}
