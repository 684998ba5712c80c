//! The syntax of `$[ … ]`, which asks for other nodes' exports. It is reclass's:
//!
//! ```text
//! $[ +Option … exports:a:b if exports:c == word and exports:d != self:e ]
//! ```
//!
//! Words are set apart by spaces, and each word's place decides what it is, so no word is reserved.

use std::iter::Peekable;
use std::ops::Range;

use smol_str::SmolStr;

use super::{Kind, Limits, Reference, Step, Summary, Value};
use crate::error::{Code, Error, Result, did_you_mean, quoted};

/// The words that mean something in a query, in any case.
pub(crate) const QUERY_KEYWORDS: [&str; 8] =
    ["exports", "self", "if", "and", "or", "AllEnvs", "IgnoreErrors", "Values"];
const EXAMPLE: &str =
    "a query looks like `$[ exports:ip if exports:role == web ]`; for text, write `\\$[`";

/// The points in which dialects read a query differently.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct QueryGrammar {
    /// Whether `'…'` and `"…"` are text. Otherwise quotes are characters of a word.
    pub has_quotes: bool,
    /// Whether a `$[` after `$` is text, as in a Makefile.
    pub has_doubled_dollar: bool,
}

impl QueryGrammar {
    pub(crate) const SALTCLASS: QueryGrammar =
        QueryGrammar { has_quotes: true, has_doubled_dollar: true };
}

#[derive(Default)]
pub(crate) struct Query {
    pub all_environments: bool,
    pub ignores_errors: bool,
    /// Whether the result is a list of the values, without their nodes' ids.
    pub values_only: bool,
    /// What to take from each node. `None` gives a list of ids.
    pub export: Option<ExportPath>,
    /// The tests, which are applied strictly from left to right.
    pub tests: Vec<Comparison>,
}

/// The `a:b` of `exports:a:b`.
pub(crate) type ExportPath = SmolStr;

pub(crate) struct Comparison {
    /// Whether `or` joins it to the tests before it, and not `and`.
    pub is_alternative: bool,
    pub export: ExportPath,
    /// Whether the operator is `==` rather than `!=`.
    pub wants_equal: bool,
    pub operand: Operand,
}

pub(crate) enum Operand {
    /// The value, and where it stands in the string, without any quotes.
    Literal(Value, Range<usize>),
    /// A value from the pillar of the node that asks, written `self:a:b`.
    Own(Reference),
}

struct Word<'a> {
    /// The word without its quotes.
    text: &'a str,
    span: Range<usize>,
    is_quoted: bool,
}

impl Query {
    /// Reads a string that has `$[` in it. The query must be all of it, but for spaces around it.
    pub(crate) fn parse(text: &str, grammar: QueryGrammar, limits: &Limits) -> Result<Query> {
        let mut words = split(text, grammar, limits)?.into_iter().peekable();
        let mut query = Query::default();
        while let Some(option) = words.next_if(|it| !it.is_quoted && it.text.starts_with('+')) {
            query.set_option(&option.text[1..])?;
        }
        if !words.peek().is_some_and(|word| word.is("if")) {
            let word = words.next();
            let path = word.as_ref().and_then(|word| word.path_after("exports:"));
            query.export = Some(path.ok_or_else(|| expected("`exports:…` or `if`", word))??.into());
        } else if query.values_only {
            return Err(bad("`+Values` needs an export to take the values of")
                .with_hint("name it before `if`, or leave `+Values` out for a list of ids"));
        }
        while let Some(word) = words.next() {
            let (keywords, names) = match query.tests.is_empty() {
                true => (&["if"][..], "`if` or `]`"),
                false => (&["and", "or"][..], "`and`, `or` or `]`"),
            };
            if !keywords.iter().any(|keyword| word.is(keyword)) {
                return Err(expected(names, Some(word)));
            }
            query.tests.push(comparison(&mut words, word.is("or"))?);
        }
        Ok(query)
    }

    fn set_option(&mut self, name: &str) -> Result<()> {
        let option = match &*name.to_ascii_lowercase() {
            "allenvs" => &mut self.all_environments,
            "ignoreerrors" => &mut self.ignores_errors,
            "values" => &mut self.values_only,
            _ => {
                let typed = format!("+{name}");
                let known = ["+AllEnvs", "+IgnoreErrors", "+Values"];
                let hint = did_you_mean(&typed, known)
                    .unwrap_or_else(|| format!("the options are {}", known.join(", ")));
                return Err(
                    bad(format!("a query has no option {}", quoted(&typed))).with_hint(hint)
                );
            }
        };
        *option = true;
        Ok(())
    }

    /// Each export that the query names: those that it tests, then the one that it takes.
    pub(crate) fn exports(&self) -> impl Iterator<Item = &ExportPath> {
        self.tests.iter().map(|test| &test.export).chain(&self.export)
    }

    /// Each `self:…`, in order.
    pub(crate) fn references(&self) -> impl Iterator<Item = &Reference> {
        self.tests.iter().filter_map(|test| match &test.operand {
            Operand::Own(reference) => Some(reference),
            Operand::Literal(..) => None,
        })
    }
}

fn split<'a>(text: &'a str, grammar: QueryGrammar, limits: &Limits) -> Result<Vec<Word<'a>>> {
    let mut rest = text.trim_start().strip_prefix("$[").ok_or_else(query_in_text)?;
    let mut words = Vec::new();
    loop {
        rest = rest.trim_start();
        let start = text.len() - rest.len();
        let (span, is_quoted) = match rest.chars().next() {
            None => return Err(bad("this `$[` has no `]`").with_hint(EXAMPLE)),
            Some(']') if rest.trim_end() == "]" => return Ok(words),
            Some(']') => return Err(query_in_text()),
            Some(quote @ ('\'' | '"')) if grammar.has_quotes => {
                let length = rest[1..].find(quote);
                let length = length.ok_or_else(|| bad("a quote in this query is not closed"))?;
                (start + 1..start + 1 + length, true)
            }
            Some(_) => (start..start + rest.find(ends_word).unwrap_or(rest.len()), false),
        };
        rest = &text[span.end + usize::from(is_quoted)..];
        if rest.starts_with(|next| !ends_word(next)) {
            return Err(bad("a space must follow the closing quote in a query")
                .with_hint("to compare with a quote, put the text in quotes of the other kind"));
        }
        let word = Word { text: &text[span.clone()], span, is_quoted };
        if word.text.contains("${") {
            return Err(bad("`${…}` is not filled in inside a query")
                .with_hint("to compare with the node's own `a:b`, write `self:a:b`"));
        }
        words.push(word);
        limits.check_size(Summary { values: words.len() as u64, ..Summary::default() })?;
    }
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || character == ']'
}

fn comparison<'a>(
    words: &mut Peekable<impl Iterator<Item = Word<'a>>>,
    is_alternative: bool,
) -> Result<Comparison> {
    let left = words.next().ok_or_else(|| expected("a comparison", None))?;
    let wants_equal = match words.next() {
        Some(word) if word.is("==") || word.is("!=") => word.is("=="),
        other => {
            let hint = "a test is `exports:a == b` or `exports:a != b`, with the spaces";
            return Err(expected("`==` or `!=`", other).with_hint(hint));
        }
    };
    let right = words.next().ok_or_else(|| expected("a value to compare with", None))?;
    let (export, other) = match (left.path_after("exports:"), right.path_after("exports:")) {
        (Some(export), None) => (export?, right),
        (None, Some(export)) => (export?, left),
        _ => {
            return Err(bad("exactly one side of a comparison must be `exports:…`")
                .with_hint("the other is `self:…`, a number, `true`, `false` or text"));
        }
    };
    let operand = match other.path_after("self:").transpose()? {
        Some(path) => {
            let steps = path.split(':').map(|name| Step::Name(name.into())).collect();
            Operand::Own(Reference { span: other.span, steps })
        }
        None => Operand::Literal(other.literal(), other.span),
    };
    Ok(Comparison { is_alternative, export: export.into(), wants_equal, operand })
}

impl<'a> Word<'a> {
    fn is(&self, keyword: &str) -> bool {
        !self.is_quoted && self.text.eq_ignore_ascii_case(keyword)
    }

    /// Returns the path that follows `prefix`, or `None` if the word does not start with that.
    fn path_after(&self, prefix: &str) -> Option<Result<&'a str>> {
        let (start, path) = self.text.split_at_checked(prefix.len())?;
        (!self.is_quoted && start.eq_ignore_ascii_case(prefix)).then(|| {
            match path.split(':').any(str::is_empty) {
                true => {
                    Err(bad(format!("{} has an empty step", quoted(self.text))).with_hint(EXAMPLE))
                }
                false => Ok(path),
            }
        })
    }

    fn literal(&self) -> Value {
        let digits = self.text.strip_prefix('-').unwrap_or(self.text);
        let is_numeric = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        match self.text.parse::<f64>() {
            _ if self.is("true") || self.is("false") => self.is("true").into(),
            Ok(number) if is_numeric && !self.is_quoted => match digits.contains('.') {
                true => Value::new(Kind::Float(number), Default::default()),
                false => Value::integer(self.text),
            },
            _ => self.text.into(),
        }
    }
}

fn bad(message: impl Into<String>) -> Error {
    Error::new(Code::BadQuery, message)
}

fn expected(what: &str, found: Option<Word<'_>>) -> Error {
    let found = found.map_or("its end".into(), |word| quoted(word.text));
    bad(format!("this query needs {what} in place of {found}")).with_hint(EXAMPLE)
}

pub(crate) fn query_in_text() -> Error {
    bad("a query must be a whole value, and cannot be part of a string")
        .with_hint("give it a key of its own; if `$[` is meant as text, write `\\$[`")
}
