//! A reference that is being followed, and the messages for one that cannot be.

use std::borrow::Cow;

use super::Subject;
use crate::error::{Code, Detail, Error, Origin, Result, did_you_mean, quoted};
use crate::tree::Dialect;
use crate::value::{Reference, Unexpanded, Value};

const ESCAPE_HINT: &str = "if it is meant as text, write `\\${`";

/// A reference, and the string that it stands in.
#[derive(Clone, Copy)]
pub(super) struct ReferenceSite<'a> {
    pub reference: &'a Reference,
    pub text: &'a Unexpanded,
    pub origin: Origin,
}

impl<'a> ReferenceSite<'a> {
    pub(super) fn shown(&self) -> String {
        quoted(self.text.show(self.reference))
    }

    pub(super) fn typed(&self) -> &'a str {
        &self.text.typed[self.reference.span.clone()]
    }

    pub(super) fn error(&self, cause: &str) -> Error {
        Error::new(Code::BadReference, format!("{} {cause}", self.shown())).at(self.origin)
    }
}

pub(super) fn printed<'v>(
    value: &'v Value,
    link: ReferenceSite<'_>,
    dialect: &Dialect,
) -> Result<Cow<'v, str>> {
    let prints_any = dialect.references.prints_any_value;
    let as_in_python =
        || (prints_any && !value.summary().has_secrets).then(|| value.python_repr().into());
    value.to_text().or_else(as_in_python).ok_or_else(|| {
        let what = match value.is_secret() {
            true => "null",
            false if prints_any => "data with a secret in it",
            false => value.describe(),
        };
        link.error(&format!("is {what}, which cannot be part of a string")).with_hint(format!(
            "it is set at {}; only a reference that stands alone keeps its type",
            value.origin
        ))
    })
}

impl Subject<'_> {
    /// Fits a problem to a class that is resolved alone. Its node is only a stand-in, and to escape
    /// a reference that a real node fills would break that node.
    pub(crate) fn reword(self, problem: Error) -> Error {
        const HINT: &str = "a node or its other classes may set it, and this class is shown \
            without them; `saltclass check` finds the references that lead nowhere on a node";
        match self {
            Subject::Node(_) => problem,
            Subject::Class(_) if problem.hint() == Some(ESCAPE_HINT) => {
                problem.without_node().with_hint(HINT)
            }
            Subject::Class(_) => problem.without_node(),
        }
    }
}

const IF_MEANT_AS_TEXT: &str = "if it is meant as text, write `\\${`";

/// Warns of a reference that leads nowhere. One like `${HOME}` is likely meant for a shell, while a
/// path whose first step exists is likely a mistake.
#[cold]
pub(super) fn dangling(
    link: ReferenceSite<'_>,
    parent: &Value,
    step: &str,
    is_first_step: bool,
) -> Error {
    let code = if is_first_step { Code::ForeignReference } else { Code::DanglingReference };
    let (reference, suggestion) = (link.shown(), suggest_key(link, parent, step));
    Error::warning(code, format!("{reference} leads nowhere, and stays as typed"))
        .at(link.origin)
        .with_detail(Detail::MissingTarget { reference, has_similar_key: suggestion.is_some() })
        .with_hint(suggestion.as_deref().unwrap_or(IF_MEANT_AS_TEXT))
}

pub(super) fn hint_for_missing(link: ReferenceSite<'_>, parent: &Value, step: &str) -> String {
    suggest_key(link, parent, step).unwrap_or_else(|| IF_MEANT_AS_TEXT.into())
}

fn suggest_key(link: ReferenceSite<'_>, parent: &Value, step: &str) -> Option<String> {
    // Suggesting costs a pass over the keys, and a file may have any number of these.
    const MOST_KEYS_COMPARED: usize = 500;
    let keys =
        parent.as_map().filter(|map| map.len() <= MOST_KEYS_COMPARED && !link.text.concealed);
    did_you_mean(step, keys?.names())
}
