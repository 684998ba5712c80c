//! Which methods Python's types have, and those of lists and dicts.

use minijinja::Value as Jinja;

use super::{
    Arg, Args, Dict, DictPart, Obj, Py, Seq, SeqKind, container, describe, dict, equal, error,
    items, less, list, sequence, sorted, strings, unsupported, view,
};
use crate::error::{Error, Result};
use crate::render::jinja::run::spend;

/// Looks up a method of Python's. Unsupported ones are listed too, so that `x.name` does not take
/// one for a missing key.
pub(super) fn method_name(value: Py<'_>, name: &str) -> Option<&'static str> {
    let names: &[&str] = match value {
        Py::Dict(_) => &[
            "get",
            "items",
            "keys",
            "values",
            "update",
            "pop",
            "popitem",
            "setdefault",
            "copy",
            "clear",
            "fromkeys",
        ],
        Py::Str(_) => &[
            "capitalize",
            "casefold",
            "center",
            "count",
            "encode",
            "endswith",
            "expandtabs",
            "find",
            "format",
            "format_map",
            "index",
            "isalnum",
            "isalpha",
            "isascii",
            "isdecimal",
            "isdigit",
            "isidentifier",
            "islower",
            "isnumeric",
            "isprintable",
            "isspace",
            "istitle",
            "isupper",
            "join",
            "ljust",
            "lower",
            "lstrip",
            "maketrans",
            "partition",
            "removeprefix",
            "removesuffix",
            "replace",
            "rfind",
            "rindex",
            "rjust",
            "rpartition",
            "rsplit",
            "rstrip",
            "split",
            "splitlines",
            "startswith",
            "strip",
            "swapcase",
            "title",
            "translate",
            "upper",
            "zfill",
        ],
        Py::Seq(seq) => match seq.kind {
            SeqKind::List => &[
                "append", "clear", "copy", "count", "extend", "index", "insert", "pop", "remove",
                "reverse", "sort",
            ],
            SeqKind::Generator => &[],
            _ => &["count", "index"],
        },
        Py::Bytes(_) => &["decode", "hex"],
        Py::Int(_) | Py::Bool(_) => {
            &["as_integer_ratio", "bit_count", "bit_length", "conjugate", "from_bytes", "to_bytes"]
        }
        Py::Float(_) => &["as_integer_ratio", "conjugate", "fromhex", "hex", "is_integer"],
        Py::Loop => &["cycle", "changed"],
        Py::Other(Obj::Cycler(_)) => &["next", "reset"],
        _ => &[],
    };
    names.iter().copied().find(|known| *known == name)
}

pub(super) fn no_such_method(receiver: &Jinja, args: &Args<'_>) -> Error {
    unsupported(&format!("the method `{}` of {}", args.callee, describe(receiver)))
}

pub(in crate::render::jinja) fn call_method(receiver: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    match (view(receiver), args.callee) {
        (Py::Str(_), _) => strings::method(receiver, args),
        (Py::Seq(seq), _) => list_method(receiver, seq, args),
        (Py::Dict(entries), _) => dict_method(receiver, entries, args),
        (Py::Bytes(bytes), "decode") => {
            strings::require_utf8(args).and_then(|()| spend(bytes.len() / 16))?;
            str::from_utf8(bytes).map(Jinja::from).map_err(|_| error("the bytes are not UTF-8"))
        }
        (Py::Bytes(bytes), "hex") => {
            args.bind([], 0).and_then(|_| spend(bytes.len()))?;
            Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
        }
        (Py::Float(number), "is_integer") => {
            args.bind([], 0).map(|_| (number.fract() == 0.0).into())
        }
        (Py::Other(Obj::Cycler(cycler)), "next") => {
            args.bind([], 0).map(|_| cycler.current()).inspect(|_| cycler.advance())
        }
        (Py::Other(Obj::Cycler(cycler)), "reset") => {
            args.bind([], 0).map(|_| cycler.move_to(0)).map(Jinja::from)
        }
        _ => Err(no_such_method(receiver, args)),
    }
}

fn list_method(receiver: &Jinja, seq: &Seq, args: &Args<'_>) -> Result<Jinja> {
    let length = seq.len();
    let place = |index: Arg<'_>, default: usize| -> Result<usize> {
        let index = index.int_or(default as i64)?;
        Ok(if index < 0 { index + length as i64 } else { index }.clamp(0, length as i64) as usize)
    };
    let find = |wanted: &Jinja, range: std::ops::Range<usize>| {
        for index in range {
            if spend(1).and_then(|()| equal(&seq.at(index as i128).unwrap_or_default(), wanted))? {
                return Ok(index);
            }
        }
        Err(error(format!("`{}`: the item is not in the list", args.callee)))
    };
    // Pays for moving the items after `index`.
    let shift = |index: usize| spend(1 + (length - index) / 16);
    match args.callee {
        "append" => {
            let [item] = args.bind([""], 1)?;
            spend(2)?;
            seq.change(|items| items.push(item.value().clone()));
        }
        "extend" => {
            let more = items(args.bind([""], 1)?[0].value())?;
            spend(more.len())?;
            seq.change(|items| items.extend(more));
        }
        "insert" => {
            let [index, item] = args.bind(["", ""], 2)?;
            let index = place(index, 0)?;
            shift(index)?;
            seq.change(|items| items.insert(index, item.value().clone()));
        }
        "remove" => {
            let index = find(args.bind([""], 1)?[0].value(), 0..length)?;
            shift(index)?;
            seq.change(|items| items.remove(index));
        }
        "pop" => {
            let [index] = args.bind([""], 0)?;
            seq.at(index.int_or(-1)?.into())
                .ok_or_else(|| error("`pop`: the list has no such item"))?;
            let index = place(index, length - 1)?;
            return shift(index).map(|()| seq.change(|items| items.remove(index)));
        }
        "clear" => args.bind([], 0).map(|_| seq.change(Vec::clear))?,
        "reverse" => {
            args.bind([], 0).and_then(|_| shift(0)).map(|()| seq.change(|items| items.reverse()))?
        }
        "sort" if args.plain.is_empty() => {
            let [reverse] = args.bind(["reverse"], 0)?;
            let ordered = sorted(items(receiver)?, reverse.int_or(0)? != 0, &less)?;
            seq.change(|items| *items = ordered);
        }
        "copy" => return args.bind([], 0).and_then(|_| list(items(receiver)?)),
        "index" => {
            let [item, start, stop] = args.bind(["", "", ""], 1)?;
            return find(item.value(), place(start, 0)?..place(stop, length)?).map(Jinja::from);
        }
        "count" => {
            let [wanted] = args.bind([""], 1)?;
            let matches = items(receiver)?
                .into_iter()
                .map(|item| equal(&item, wanted.value()).map(usize::from));
            return matches.sum::<Result<usize>>().map(Jinja::from);
        }
        _ => return Err(no_such_method(receiver, args)),
    }
    Ok(().into())
}

fn dict_method(receiver: &Jinja, entries: &Dict, args: &Args<'_>) -> Result<Jinja> {
    let part = |part| args.bind([], 0).and_then(|_| container(Obj::View(receiver.clone(), part)));
    match args.callee {
        "get" => {
            let [key, default] = args.bind(["", ""], 1)?;
            Ok(entries.get(key.value())?.unwrap_or_else(|| default.or(())))
        }
        "keys" => part(DictPart::Keys),
        "values" => part(DictPart::Values),
        "items" => part(DictPart::Items),
        "update" => entries.update(args).map(Jinja::from),
        "setdefault" => {
            let [key, default] = args.bind(["", ""], 1)?;
            let insert =
                || entries.insert(key.value().clone(), default.or(())).map(|()| default.or(()));
            entries.get(key.value())?.map_or_else(insert, Ok)
        }
        "pop" => {
            let [key, default] = args.bind(["", ""], 1)?;
            let found = entries
                .remove(key.value())?
                .or_else(|| (!default.is_absent()).then(|| default.or(())));
            found.ok_or_else(|| error("`pop`: the dict has no such key"))
        }
        "popitem" => {
            args.bind([], 0)?;
            let last = entries.entry_at(entries.len()?.wrapping_sub(1))?;
            let (key, value) = last.ok_or_else(|| error("`popitem`: the dict is empty"))?;
            entries.remove(&key)?;
            sequence(SeqKind::Tuple, vec![key, value])
        }
        "copy" => args.bind([], 0).and_then(|_| entries.with_entries(entries.entries()?)),
        "clear" => args.bind([], 0).and_then(|_| entries.clear()).map(Jinja::from),
        _ => {
            let [keys, value] = args.bind(["", ""], 1)?;
            dict(items(keys.value())?.into_iter().map(|key| (key, value.or(()))))
        }
    }
}
