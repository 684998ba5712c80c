//! Salt's filters for lists and dicts.

use foldhash::HashSet;
use minijinja::Value as Jinja;

use super::{Filter, jmespath, sets, strings, yaml};
use crate::error::Result;
use crate::render::jinja::names::MUTATORS;
use crate::render::jinja::python::marking::note_change;
use crate::render::jinja::python::{
    self, Args, Obj, Py, SeqKind, call_method, error, is_list, items, list, mapping, view,
};
use crate::render::jinja::run::{descend, spend, spend_on_characters};
use crate::render::jinja::taint;

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("sequence", |value, args| match (args.bind([], 0)?, view(value)) {
        (_, Py::Dict(_)) => Ok(value.clone()),
        _ if python::Dict::is_a_set(value) => Ok(value.clone()),
        (_, Py::Seq(seq)) if seq.kind == SeqKind::List || seq.is_tuple() => Ok(value.clone()),
        _ => list(vec![value.clone()]),
    }),
    ("is_list", |value, args| args.bind([], 0).map(|_| is_list(value).into())),
    ("is_iter", |value, args| args.bind([], 0).and_then(|_| is_iterable(value)).map(Jinja::from)),
    ("avg", average),
    ("flatten", |value, args| {
        let [levels, keeps_nulls] = args.bind(["levels", "preserve_nulls"], 0)?;
        let levels = levels.given().map(python::integer).transpose()?;
        let mut flat = Flattener { keeps_nulls: keeps_nulls.flag(), ..Flattener::default() };
        flat.add(value, levels, 0).and_then(|()| list(flat.items))
    }),
    ("exactly_n_true", |value, args| are_true(value, args.bind(["amount"], 0)?[0].size_or(1)?)),
    ("exactly_one_true", |value, args| args.bind([], 0).and_then(|_| are_true(value, 1))),
    ("substring_in_list", |value, args| {
        let all = items(args.bind(["list_to_search"], 1)?[0].value())?;
        let search = |found, within| Ok(found || python::contains(within, value)?);
        all.iter().try_fold(false, search).map(Jinja::from)
    }),
    ("sorted_ignorecase", |value, args| {
        let keyed = args.bind([], 0).and_then(|_| items(value))?.into_iter().map(|item| {
            let text = python::text(&item)?;
            spend_on_characters(text).map(|()| (Jinja::from(text.to_lowercase()), item.clone()))
        });
        let keyed = keyed.collect::<Result<_>>()?;
        let sorted = python::sorted(keyed, false, &|(a, _), (b, _)| python::less(a, b))?;
        list(sorted.into_iter().map(|(_, item)| item).collect())
    }),
    ("to_entries", to_entries),
    ("from_entries", from_entries),
    ("set_dict_key_value", change_at_path),
    ("update_dict_key_value", change_at_path),
    ("append_dict_key_value", change_at_path),
    ("extend_dict_key_value", change_at_path),
    ("json_encode_dict", encode_all),
    ("json_decode_dict", encode_all),
    ("json_encode_list", encode_all),
    ("json_decode_list", encode_all),
    ("json_query", jmespath::search),
    ("mysql_to_dict", table_rows),
    ("method_call", method),
    ("dict_to_sls_yaml_params", |value, args| {
        let style = [args.bind(["flow_style"], 0)?[0].or(false)];
        let entries = mapping(value)?.entries()?.into_iter().map(|entry| python::dict([entry]));
        yaml::dump(&list(entries.collect::<Result<_>>()?)?, &Args::of(args.callee, &style))
    }),
];

/// Whether the value can be iterated over. Strings do not count.
fn is_iterable(value: &Jinja) -> Result<bool> {
    match view(value) {
        Py::Secret | Py::Undefined(_) | Py::Loop => Err(python::wrong_type(value, "plain data")),
        Py::Seq(_) | Py::Dict(_) | Py::Bytes(_) | Py::Other(Obj::View(..)) => Ok(true),
        _ => Ok(false),
    }
}

fn average(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    if args.bind([], 0).and_then(|_| sets::is_hashable(value))? {
        let number = value.as_str().and_then(python::parse_float);
        return number.map_or_else(|| python::float(value), Ok).map(Jinja::from);
    }
    let all = items(value)?;
    let sum = all.iter().try_fold(Jinja::from(0), |sum, item| python::operate("+", &sum, item))?;
    python::operate("/", &sum, &all.len().into())
}

fn are_true(value: &Jinja, wanted: usize) -> Result<Jinja> {
    Ok((items(value)?.iter().filter(|item| item.is_true()).count() == wanted).into())
}

#[derive(Default)]
struct Flattener {
    items: Vec<Jinja>,
    keeps_nulls: bool,
    /// The addresses of the containers entered.
    seen: HashSet<usize>,
}

impl Flattener {
    fn add(&mut self, value: &Jinja, levels: Option<i128>, depth: usize) -> Result<()> {
        let address = value.downcast_object_ref::<Obj>().map(|it| std::ptr::from_ref(it).addr());
        if address.is_some_and(|address| !self.seen.insert(address)) {
            return Err(error(
                "`flatten` meets one list or dict twice, which Salt takes for a cycle",
            ));
        }
        for item in items(value)? {
            if !self.keeps_nulls
                && (item.is_none() || matches!(item.as_str(), Some("None" | "null")))
            {
                continue;
            }
            if is_iterable(&item)? && levels.is_none_or(|levels| levels >= 1) {
                descend(depth, |depth| self.add(&item, levels.map(|levels| levels - 1), depth))?;
            } else {
                self.items.push(item);
            }
        }
        Ok(())
    }
}

fn to_entries(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let pairs = match args.bind([], 0).map(|_| is_list(value))? {
        true => (0_i64..).map(Jinja::from).zip(items(value)?).collect(),
        false => mapping(value)?.entries()?,
    };
    let entry = |(key, value)| python::dict([("key".into(), key), ("value".into(), value)]);
    list(pairs.into_iter().map(entry).collect::<Result<_>>()?)
}

/// An entry whose key is false, such as `0`, is left out, as in Salt.
fn from_entries(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let mut pairs = Vec::new();
    for entry in args.bind([], 0).and_then(|_| items(value))? {
        let fields = mapping(&entry)?.entries()?;
        let field = |name: &str| {
            let is_named =
                |key: &Jinja| key.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name));
            fields.iter().rfind(|(key, _)| is_named(key)).map(|(_, value)| value.clone())
        };
        let key = ["key", "name"].into_iter().filter_map(field).find(Jinja::is_true);
        pairs.extend(key.map(|key| (key, field("value").unwrap_or(().into()))));
    }
    python::dict(pairs)
}

/// Sets or extends the value at a path, in place, and creates the dicts on the way.
fn change_at_path(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let [path, new, delimiter, is_ordered] =
        args.bind(["keys", "value", "delimiter", "ordered_dict"], 2)?;
    let empty = || python::container(Obj::Dict(python::Dict::default().ordered(is_ordered.flag())));
    python::text(path.value()).and(delimiter.text_or(":"))?;
    let mut keys = items(&call_method(path.value(), &Args::of("split", &[delimiter.or(":")]))?)?;
    let (last, mut here) = (keys.pop().unwrap_or_default(), value.clone());
    note_change(&here);
    for key in keys {
        let found = mapping(&here)?.get(&key)?.filter(|it| matches!(view(it), Py::Dict(_)));
        let inner = found.map_or_else(empty, Ok)?;
        mapping(&here)?.insert(key, inner.clone())?;
        here = inner;
        note_change(&here);
    }
    let (holder, action) = (mapping(&here)?, args.callee.trim_end_matches("_dict_key_value"));
    if action == "set" {
        return holder.insert(last, new.or(())).map(|()| value.clone());
    }
    let target = match holder.get(&last)?.filter(|it| !it.is_none()) {
        Some(target) => target,
        None if action == "update" => empty()?,
        None => list(Vec::new())?,
    };
    if action == "update" {
        mapping(&target)?;
    } else if !is_list(&target) {
        return Err(python::wrong_type(&target, "a list at that key"));
    }
    holder.insert(last, target.clone())?;
    note_change(&target);
    call_method(&target, &Args::of(action, &[new.or(())])).map(|_| value.clone())
}

/// Turns all strings in a value into bytes. That is what all four names of this filter do in Salt.
fn encode_all(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    fn encode(value: &Jinja, depth: usize) -> Result<Jinja> {
        descend(depth, |depth| match view(value) {
            Py::Str(text) => spend_on_characters(text).map(|()| Jinja::from_bytes(text.into())),
            Py::Seq(seq) if seq.kind == SeqKind::List || seq.is_tuple() => {
                list(items(value)?.iter().map(|item| encode(item, depth)).collect::<Result<_>>()?)
            }
            Py::Dict(dict) => {
                let entry = |(key, value)| Ok((encode(&key, depth)?, encode(&value, depth)?));
                python::dict(dict.entries()?.into_iter().map(entry).collect::<Result<Vec<_>>>()?)
            }
            Py::Secret => Err(python::wrong_type(value, "")),
            _ => Ok(value.clone()),
        })
    }
    match args.bind([], 0).map(|_| args.callee.ends_with("dict"))? {
        true => mapping(value).and_then(|_| encode(value, 0)),
        false => encode(&list(items(value)?)?, 0),
    }
}

/// Reads a table as the `mysql` program draws it, and keys its rows by one column.
fn table_rows(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let [key] = args.bind(["key"], 1)?;
    let (mut headers, mut rows) = (Vec::new(), Vec::new());
    for line in items(value)?.iter().filter(|line| line.is_true()) {
        let line = python::text(line)?;
        spend(line.len())?;
        let cells = line.split('|').map(|cell| Jinja::from(cell.trim_matches(python::is_space)));
        let cells = Vec::from_iter(cells);
        match headers.len() {
            _ if line.starts_with('+') => {}
            0 | 1 => headers = cells,
            width => {
                let cells = cells.get(1..width - 1).ok_or_else(|| error("a row is too short"))?;
                let cells = cells.iter().map(strings::to_number).collect::<Result<Vec<_>>>()?;
                let row = python::dict(headers[1..].iter().cloned().zip(cells))?;
                let name = mapping(&row)?.get(key.value())?;
                rows.push((name.ok_or_else(|| error("the table has no such column"))?, row));
            }
        }
    }
    python::dict(rows)
}

/// Implements `method_call`. A method that the value does not have gives `None`.
fn method(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let (name, rest) = args
        .plain
        .split_first()
        .ok_or_else(|| error("`method_call` needs the name of a method"))?;
    if let Py::Other(_) | Py::Macro | Py::Loop = view(value) {
        return Err(python::wrong_type(value, "plain data"));
    }
    let Some(found) = python::own_attribute(value, python::text(name)?)? else {
        return Ok(().into());
    };
    let Py::Other(Obj::Method(_, callee)) = view(&found) else {
        return Err(python::wrong_type(&found, "a method"));
    };
    if MUTATORS.contains(callee) {
        note_change(value);
    }
    let result =
        call_method(value, &Args { callee, plain: rest.into(), named: args.named.clone() })?;
    if let Py::Bytes(_) = view(value) { taint::decoded(value, result) } else { Ok(result) }
}
