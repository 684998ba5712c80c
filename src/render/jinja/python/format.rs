//! Python's two ways of filling in a string: `%` and `str.format`.

use minijinja::Value as Jinja;

use super::number::float_digits;
use super::{
    Args, Obj, Py, SeqKind, error, float, integer, item, items, keep_markup, mapping,
    own_attribute, repr, text, to_string, truncate, unsupported, view, wrong_type,
};
use crate::error::{Error, Result, quoted};
use crate::render::jinja::run::{check_text_size, spend, spend_on_bytes, spend_on_characters};
use crate::value::python_float;

/// How one value is to be written.
#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    alternate: bool,
    zeros: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
}

impl Spec {
    fn pad(&self, prefix: &str, body: &str, usual_align: char) -> Result<String> {
        let gap = self.width.saturating_sub(prefix.len() + body.chars().count());
        check_text_size(gap).and_then(|()| spend_on_bytes(gap + body.len()))?;
        let fill = |count| {
            self.fill.unwrap_or(if self.zeros { '0' } else { ' ' }).to_string().repeat(count)
        };
        Ok(match self.align.unwrap_or(usual_align) {
            '<' => [prefix, body, &fill(gap)].concat(),
            '^' => [&fill(gap / 2), prefix, body, &fill(gap - gap / 2)].concat(),
            '=' => [prefix, &fill(gap), body].concat(),
            _ => [&fill(gap), prefix, body].concat(),
        })
    }

    fn text(&self, text: &str, usual_align: char) -> Result<String> {
        let end = self.precision.and_then(|count| text.char_indices().nth(count));
        self.pad("", &text[..end.map_or(text.len(), |(at, _)| at)], usual_align)
    }

    fn number(&self, is_negative: bool, base: &str, mut digits: String) -> Result<String> {
        if let Some(separator) = self.grouping {
            let whole = digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len());
            (1..whole)
                .rev()
                .filter(|at| (whole - at) % 3 == 0)
                .for_each(|at| digits.insert(at, separator));
        }
        let sign = if is_negative { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        self.pad(&(String::from_iter(sign) + base), &digits, if self.zeros { '=' } else { '>' })
    }

    fn integer(&self, number: i128, style: char) -> Result<String> {
        let size = number.unsigned_abs();
        let (base, digits) = match style {
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            'o' => ("0o", format!("{size:o}")),
            'b' => ("0b", format!("{size:b}")),
            _ => ("", size.to_string()),
        };
        let zeros = self.precision.unwrap_or(0).saturating_sub(digits.len());
        check_text_size(zeros)?;
        self.number(number < 0, if self.alternate { base } else { "" }, "0".repeat(zeros) + &digits)
    }

    fn float(&self, number: f64, style: char) -> Result<String> {
        let digits = match (style, self.precision) {
            _ if self.alternate => return Err(unsupported("`#` in the format of a float")),
            ('r', None) => python_float(number.abs()),
            ('%', precision) => float_digits(number * 100.0, 'f', precision.unwrap_or(6))? + "%",
            (_, precision) => {
                float_digits(number, style.to_ascii_lowercase(), precision.unwrap_or(6))?
            }
        };
        let digits = if style.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
        self.number(number.is_sign_negative() && !number.is_nan(), "", digits)
    }
}

fn take(rest: &mut &str, wanted: &str) -> Option<char> {
    let first = rest.chars().next().filter(|first| wanted.contains(*first))?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

fn push(out: &mut String, piece: &str, template: &Jinja) -> Result<()> {
    if template.is_safe() && piece.contains(['&', '<', '>', '\'', '"']) {
        return Err(unsupported("formatting HTML's special characters into markup"));
    }
    spend(4).and_then(|()| check_text_size(out.len() + piece.len())).map(|()| out.push_str(piece))
}

/// Implements `template % values`.
pub(in crate::render::jinja) fn percent(template: &Jinja, values: &Jinja) -> Result<Jinja> {
    let mut rest = text(template)?;
    spend_on_characters(rest)?;
    let (plain, may_be_unused) = match view(values) {
        Py::Seq(seq) if seq.is_tuple() => (items(values)?, false),
        Py::Seq(seq) => (vec![values.clone()], seq.kind != SeqKind::Generator),
        other => {
            (vec![values.clone()], matches!(other, Py::Dict(_) | Py::Undefined(_) | Py::Bytes(_)))
        }
    };
    let (mut plain, mut out) = (plain.into_iter(), String::new());
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        rest = after;
        if take(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        if let Some((name, after)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            let value = mapping(values)?.get(&name.into())?.ok_or_else(|| lacks(name))?;
            (plain, rest) = (vec![value].into_iter(), after);
        }
        let mut next =
            || plain.next().ok_or_else(|| error("there are too few values for the format"));
        let mut spec = Spec::default();
        while let Some(flag) = take(&mut rest, "-+ #0") {
            match flag {
                '-' => spec.align = Some('<'),
                '#' => spec.alternate = true,
                '0' => spec.zeros = true,
                _ => spec.sign = spec.sign.max(Some(flag)),
            }
        }
        let mut size = |rest: &mut &str| match take(rest, "*") {
            Some(_) => {
                usize::try_from(integer(&next()?)?).map_err(|_| unsupported("a negative width"))
            }
            None => Ok(take_number(rest).unwrap_or(0)),
        };
        spec.width = size(&mut rest)?;
        spec.precision = take(&mut rest, ".").map(|_| size(&mut rest)).transpose()?;
        take(&mut rest, "hlL");
        let style = take(&mut rest, "srcdiuxXoeEfFgG").ok_or_else(|| {
            error("the format has a `%` that is not understood")
                .with_hint("write `%%` for the sign itself")
        })?;
        spec.zeros &= spec.align.is_none() && !"src".contains(style);
        let value = next()?;
        let piece = match (style, view(&value)) {
            ('s', _) | ('d' | 'i', Py::Other(Obj::Huge(_))) => {
                spec.text(&to_string(&value)?, '>')?
            }
            ('r', _) => spec.text(&repr(&value)?, '>')?,
            ('c', _) => spec.pad("", &character(&value)?.to_string(), '>')?,
            ('d' | 'i' | 'u', Py::Float(number)) => spec.integer(truncate(number)?, 'd')?,
            ('d' | 'i' | 'u' | 'x' | 'X' | 'o', _) => spec.integer(integer(&value)?, style)?,
            _ => spec.float(float(&value)?, style)?,
        };
        push(&mut out, &piece, template)?;
    }
    if plain.next().is_some() && !may_be_unused {
        return Err(error("there are too many values for the format"));
    }
    Ok(keep_markup(template, out + rest))
}

fn character(value: &Jinja) -> Result<char> {
    let found = match view(value) {
        Py::Str(text) => text.parse().ok(),
        _ => {
            let found = u32::try_from(integer(value)?).ok().and_then(char::from_u32);
            found.map(super::marking::character_of_number).transpose()?
        }
    };
    found.ok_or_else(|| wrong_type(value, "one character"))
}

fn lacks(name: &str) -> Error {
    error(format!("there is no value for {} in the format", quoted(name)))
}

/// Implements `template.format(…)`.
pub(super) fn format(template: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let mut fields = Fields { template, args, automatic: 0, is_numbered: false };
    Ok(keep_markup(template, fields.fill(text(template)?, true)?))
}

struct Fields<'a> {
    template: &'a Jinja,
    args: &'a Args<'a>,
    /// How many `{}` fields have been filled so far.
    automatic: usize,
    is_numbered: bool,
}

impl Fields<'_> {
    fn fill(&mut self, mut rest: &str, may_nest: bool) -> Result<String> {
        let unmatched = || {
            error("the format has an unmatched brace")
                .with_hint("write it twice for the brace itself")
        };
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let mut depth = 1;
            let end = after.find(|character| {
                depth += i32::from(character == '{') - i32::from(character == '}');
                depth == 0
            });
            let end = end.filter(|_| brace == "{").ok_or_else(unmatched)?;
            let (field, spec) = after[..end].split_once(':').unwrap_or((&after[..end], ""));
            let value = match field.split_once('!') {
                None => self.value(field)?,
                Some((field, "s")) => to_string(&self.value(field)?)?.into(),
                Some((field, "r")) => repr(&self.value(field)?)?.into(),
                Some(_) => return Err(unsupported("this conversion in a format")),
            };
            let spec = if may_nest { self.fill(spec, false)? } else { spec.to_owned() };
            push(&mut out, &formatted(&value, &spec)?, self.template)?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    fn value(&mut self, field: &str) -> Result<Jinja> {
        let (name, mut path) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
        let found = match name.parse::<usize>() {
            _ if name.is_empty() => {
                self.automatic += 1;
                self.args.plain.get(self.automatic - 1)
            }
            Ok(index) => {
                self.is_numbered = true;
                self.args.plain.get(index)
            }
            Err(_) => {
                spend(self.args.named.len() / 8)?;
                self.args.named.iter().find(|(known, _)| known == name).map(|(_, value)| value)
            }
        };
        if self.is_numbered && self.automatic > 0 {
            return Err(error("a format cannot have both `{}` and numbered fields"));
        }
        let mut value = found.ok_or_else(|| lacks(&format!("{{{name}}}")))?.clone();
        while !path.is_empty() {
            let found;
            if let Some((key, after)) = path.strip_prefix('[').and_then(|path| path.split_once(']'))
            {
                let key = key.parse::<u64>().map_or_else(|_| key.into(), Jinja::from);
                (found, path) = (Some(item(&value, &key)?), after);
            } else {
                let after = path.strip_prefix('.').ok_or_else(|| lacks(field))?;
                let (name, after) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
                (found, path) = (own_attribute(&value, name)?, after);
            }
            value = found
                .filter(|found| !matches!(view(found), Py::Undefined(_)))
                .ok_or_else(|| lacks(field))?;
        }
        Ok(value)
    }
}

fn formatted(value: &Jinja, written: &str) -> Result<String> {
    if written.is_empty() {
        return to_string(value);
    }
    let (mut spec, mut rest) = (Spec::default(), written);
    if written.chars().nth(1).is_some_and(|second| "<>=^".contains(second)) {
        spec.fill = take(&mut rest, written);
    }
    spec.align = take(&mut rest, "<>=^");
    spec.sign = take(&mut rest, "+- ");
    spec.alternate = take(&mut rest, "#").is_some();
    spec.zeros = take(&mut rest, "0").is_some();
    spec.width = take_number(&mut rest).unwrap_or(0);
    spec.grouping = take(&mut rest, ",_");
    let refused = || {
        error(format!("the format {} does not work on {}", quoted(written), super::describe(value)))
    };
    spec.precision =
        take(&mut rest, ".").map(|_| take_number(&mut rest).ok_or_else(refused)).transpose()?;
    let is_numeric =
        spec.sign.is_some() || spec.alternate || spec.grouping.is_some() || spec.align == Some('=');
    let style = rest.chars().next().unwrap_or('r');
    match (view(value), rest) {
        (Py::Secret | Py::Undefined(_), _) => Err(wrong_type(value, "")),
        _ if spec.grouping.is_some()
            && (spec.zeros || spec.fill == Some('0') || "xXob".contains(style)) =>
        {
            Err(refused())
        }
        (Py::Str(text), "" | "s") if !is_numeric => spec.text(text, '<'),
        (Py::Int(_) | Py::Bool(_), "" | "d" | "x" | "X" | "o" | "b")
            if spec.precision.is_none() =>
        {
            spec.integer(integer(value)?, style)
        }
        (Py::Float(_), "")
        | (Py::Int(_) | Py::Bool(_) | Py::Float(_), "e" | "E" | "f" | "F" | "g" | "G" | "%") => {
            spec.float(float(value)?, style)
        }
        _ => Err(refused()),
    }
}
