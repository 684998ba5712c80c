//! reclass's syntax of `${a:b}` and `$[ … ]`, read in one pass.
//!
//! It is stricter than ours: whatever is opened must be closed, on any line, and `$${a}` is no
//! escape. The result is the same [`Unexpanded`].

use smallvec::SmallVec;

use crate::error::{Code, Error, Result};
use crate::value::{Limits, Part, Query, QueryGrammar, Reference, Step, Summary, Unexpanded};

#[allow(clippy::large_enum_variant, reason = "it is taken apart at once, and never stored")]
pub(crate) enum Parsed {
    /// The string has neither references nor escapes.
    Unchanged,
    /// The string had only escapes, and this is its text without them.
    Text(String),
    Unexpanded(Unexpanded),
}

const GRAMMAR: QueryGrammar = QueryGrammar { has_quotes: false, has_doubled_dollar: false };
const OPENERS: [&str; 2] = ["${", "$["];

pub(crate) fn parse(text: &str, limits: &Limits) -> Result<Parsed> {
    if !text.as_bytes().contains(&b'$') || !OPENERS.iter().any(|opener| text.contains(opener)) {
        return Ok(Parsed::Unchanged);
    }
    // reclass has a shortcut for a string with one reference and no other punctuation of its syntax.
    let is_simple = text.matches(['\\', '$', '{', '}', '[', ']']).count() == "${}".len();
    let mut reader = Reader { text, at: 0, limits, references: 0, skips_spaces: !is_simple };
    let (mut parts, mut literal) = (SmallVec::new(), String::new());
    while !reader.rest().is_empty() {
        if reader.rest().starts_with("$[") {
            let parts =
                [Part::Query(Query::parse(text, GRAMMAR, limits)?.into())].into_iter().collect();
            return Ok(Parsed::Unexpanded(Unexpanded {
                typed: text.into(),
                parts,
                concealed: false,
            }));
        } else if reader.rest().starts_with("${") {
            parts.extend(take_text(&mut literal));
            parts.push(Part::Reference(reader.reference(1)?));
        } else {
            reader.literal(OPENERS, &mut literal);
        }
    }
    if parts.is_empty() {
        return Ok(Parsed::Text(literal));
    }
    parts.extend(take_text(&mut literal));
    Ok(Parsed::Unexpanded(Unexpanded { typed: text.into(), parts, concealed: false }))
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    limits: &'a Limits,
    references: u64,
    /// Whether a reference drops the spaces at its start, and after an escape or a reference in it.
    skips_spaces: bool,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Reads one escape, or else the text up to the next of `marks` and any escape before it.
    fn literal(&mut self, marks: [&str; 2], out: &mut String) {
        let rest = self.rest();
        let mark_at = |text: &str| marks.into_iter().find(|mark| text.starts_with(mark));
        let is_special = |text: &str| ["${", "$[", "}", "]"].iter().any(|it| text.starts_with(it));
        let (skipped, length) = if rest.strip_prefix("\\\\").is_some_and(is_special) {
            (1, 1)
        } else if let Some(mark) = rest.strip_prefix('\\').and_then(mark_at) {
            (1, mark.len())
        } else {
            let mut starts = memchr::memchr2_iter(b'$', b'}', rest.as_bytes());
            let end = starts.find(|start| mark_at(&rest[*start..]).is_some()).map(|start| {
                start - rest[..start].bytes().rev().take(2).take_while(|it| *it == b'\\').count()
            });
            (0, end.unwrap_or(rest.len()))
        };
        out.push_str(&rest[skipped..skipped + length]);
        self.at += skipped + length;
    }

    fn reference(&mut self, depth: u32) -> Result<Reference> {
        self.references += 1;
        self.limits.check_size(Summary { depth, values: self.references, ..Summary::default() })?;
        let start = self.at;
        self.at += "${".len();
        let (mut steps, mut parts, mut literal) = (SmallVec::new(), Vec::new(), String::new());
        let mut piece = String::new();
        while !self.rest().starts_with('}') {
            if self.skips_spaces {
                self.at =
                    self.text.len() - self.rest().trim_start_matches([' ', '\t', '\r', '\n']).len();
            }
            if self.rest().is_empty() || self.rest().starts_with('}') {
                return Err(unclosed());
            } else if self.rest().starts_with("${") {
                parts.extend(take_text(&mut literal));
                parts.push(Part::Reference(self.reference(depth + 1)?));
                continue;
            }
            piece.clear();
            self.literal(["${", "}"], &mut piece);
            for (index, name) in piece.split(':').enumerate() {
                if index > 0 && literal.ends_with('\\') {
                    literal.replace_range(literal.len() - 1.., ":");
                } else if index > 0 {
                    steps.push(take_step(&mut parts, &mut literal));
                }
                literal.push_str(name);
            }
        }
        self.at += 1;
        if self.at - start == "${}".len() {
            return Err(Error::new(Code::BadReference, "`${}` names nothing")
                .with_hint("if it is meant as text, write `\\${`"));
        }
        steps.push(take_step(&mut parts, &mut literal));
        Ok(Reference { span: start..self.at, steps })
    }
}

fn take_text(literal: &mut String) -> Option<Part> {
    let part = (!literal.is_empty()).then(|| Part::Text(literal.as_str().into()));
    literal.clear();
    part
}

fn take_step(parts: &mut Vec<Part>, literal: &mut String) -> Step {
    if parts.is_empty() {
        let name = literal.as_str().into();
        literal.clear();
        return Step::Name(name);
    }
    parts.extend(take_text(literal));
    Step::Built(std::mem::take(parts).into())
}

fn unclosed() -> Error {
    Error::new(Code::BadReference, "a `${` is never closed, or has only spaces before its `}`")
        .with_hint("close it; if it is meant as text, write `\\${`")
}
