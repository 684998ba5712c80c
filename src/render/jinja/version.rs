//! The test `version('1.24', '<')`, which conditions have. Its arguments are as in Ansible.

use minijinja::Value as Jinja;

use super::python::{self, Args, Py, error, view};
use crate::error::{Result, quoted};

/// The suffixes that come before their release, earliest first.
const PRERELEASES: [&str; 6] = ["~", "dev", "alpha", "beta", "pre", "rc"];

pub(super) fn test(value: &Jinja, args: &Args<'_>) -> Result<bool> {
    let [other, operator] = args.bind(["version", "operator"], 1)?;
    let operator = operator.or("==");
    let holds = match python::text(&operator)? {
        "<" | "lt" => std::cmp::Ordering::is_lt,
        "<=" | "le" => std::cmp::Ordering::is_le,
        ">" | "gt" => std::cmp::Ordering::is_gt,
        ">=" | "ge" => std::cmp::Ordering::is_ge,
        "==" | "=" | "eq" => std::cmp::Ordering::is_eq,
        "!=" | "ne" => std::cmp::Ordering::is_ne,
        other => {
            return Err(error(format!("{} is no comparison", quoted(other)))
                .with_hint("write it as in `is version('1.24', '<')`"));
        }
    };
    let (mut left, mut right) = (Version::of(value)?, Version::of(other.value())?);
    // An epoch counts only if both sides have one. A user who asks for `9.2` does not mean `1:8.4`
    // to outrank it.
    if left.epoch.is_none() || right.epoch.is_none() {
        (left.epoch, right.epoch) = (None, None);
    }
    Ok(holds(left.cmp(&right)))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    epoch: Option<Piece>,
    /// The numbers of the release, without zeros at the end.
    release: Vec<Piece>,
    suffix: Vec<Piece>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Prerelease(usize),
    End,
    Word(String),
    /// A number as its count of digits and those digits, so that numbers of any length can be
    /// compared.
    Number(usize, String),
}

fn number(digits: &str) -> Piece {
    let digits = digits.trim_start_matches('0');
    Piece::Number(digits.len(), digits.to_owned())
}

impl Version {
    fn of(value: &Jinja) -> Result<Version> {
        let text = match view(value) {
            Py::Str(text) => text.to_owned(),
            Py::Int(number) => number.to_string(),
            Py::Float(_) => {
                return Err(error("the version is a number, so 1.20 cannot be told from 1.2")
                    .with_hint(
                        "put it in quotes where it is set, or add `|string` to take it as it is",
                    ));
            }
            _ => return Err(python::wrong_type(value, "a version")),
        };
        Version::parse(&text.trim().to_lowercase()).ok_or_else(|| {
            error(format!("{} is no version", quoted(&text)))
                .with_hint("leave such nodes out first, as in `x != 'latest' and x is version(…)`")
        })
    }

    fn parse(text: &str) -> Option<Version> {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        let (epoch, text) = match text.split_once(':') {
            Some((epoch, rest)) if is_number(epoch) => (Some(number(epoch)), rest),
            _ => (None, text.strip_prefix('v').unwrap_or(text)),
        };
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let numbers = text[..end].trim_end_matches('.').split('.');
        let mut release: Vec<_> =
            numbers.map(|it| is_number(it).then(|| number(it))).collect::<Option<_>>()?;
        while release.pop_if(|last| *last == number("0")).is_some() {}
        let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic(), *byte == b'~');
        let runs = text.as_bytes()[end..].chunk_by(|a, b| kind(a) == kind(b));
        let pieces = runs.filter_map(|run| {
            let run = str::from_utf8(run).ok()?;
            match PRERELEASES.iter().position(|known| *known == run) {
                Some(rank) => Some(Piece::Prerelease(rank)),
                None if is_number(run) => Some(number(run)),
                None => run.as_bytes()[0].is_ascii_alphabetic().then(|| Piece::Word(run.into())),
            }
        });
        Some(Version { epoch, release, suffix: pieces.chain([Piece::End]).collect() })
    }
}
