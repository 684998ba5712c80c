//! The functions of Python's `itertools` that Salt offers as filters, and `zip`.

use minijinja::Value as Jinja;

use super::Filter;
use crate::error::Result;
use crate::render::jinja::python::{self, Arg, Args, Py, SeqKind, error, items, sequence, view};
use crate::render::jinja::run::spend;

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("combinations", combinations),
    ("combinations_with_replacement", combinations),
    ("permutations", permutations),
    ("product", product),
    ("compress", |value, args| {
        let selectors = known_items(args.bind(["selectors"], 1)?[0].value())?;
        let pairs = known_items(value)?.into_iter().zip(selectors);
        let kept = pairs.filter(|(_, selector)| selector.is_true()).map(|(item, _)| item);
        sequence(SeqKind::Generator, kept.collect())
    }),
    ("zip", zip),
    ("zip_longest", zip),
];

fn known_items(value: &Jinja) -> Result<Vec<Jinja>> {
    match view(value) {
        Py::Undefined(_) => Err(python::wrong_type(value, "")),
        _ => items(value),
    }
}

fn count(given: Arg<'_>, default: usize) -> Result<usize> {
    let count = usize::try_from(given.int_or(default as i64)?);
    let count = count.map_err(|_| error("the count cannot be negative"))?;
    spend(count).map(|()| count)
}

/// Collects the items of the value and of each positional argument, and the one named argument.
fn columns<'a>(
    value: &Jinja,
    args: &'a Args<'_>,
    option: &str,
) -> Result<(Vec<Vec<Jinja>>, Option<&'a Jinja>)> {
    args.only_named().bind([option], 0)?;
    let columns = [value].into_iter().chain(&*args.plain).map(known_items);
    Ok((columns.collect::<Result<_>>()?, args.named.first().map(|(_, value)| value)))
}

/// Builds a tuple of items for each choice of indices, until `advance` finds no further choice.
fn tuples(
    mut choice: Option<Vec<usize>>,
    width: usize,
    pick: impl Fn(usize, usize) -> Jinja,
    advance: impl Fn(&mut [usize]) -> bool,
) -> Result<Jinja> {
    let mut rows = Vec::new();
    while let Some(indices) = &mut choice {
        spend(indices.len() / 8)?;
        rows.push(sequence(SeqKind::Tuple, (0..width).map(|at| pick(at, indices[at])).collect())?);
        if !advance(indices) {
            break;
        }
    }
    sequence(SeqKind::Generator, rows)
}

fn combinations(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let (pool, width) = (known_items(value)?, count(args.bind(["r"], 1)?[0], 0)?);
    let gap = usize::from(args.callee == "combinations");
    let first = Vec::from_iter((0..width).map(|at| at * gap));
    let exists = first.last().is_none_or(|last| *last < pool.len());
    tuples(
        exists.then_some(first),
        width,
        |_, index| pool[index].clone(),
        |indices| {
            let has_room = |at: &usize| indices[*at] + 1 + (width - 1 - at) * gap < pool.len();
            let Some(at) = (0..width).rev().find(has_room) else { return false };
            let start = indices[at] + 1;
            indices[at..].iter_mut().zip(0..).for_each(|(index, step)| *index = start + step * gap);
            true
        },
    )
}

fn permutations(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let (pool, [width]) = (known_items(value)?, args.bind(["r"], 0)?);
    let width = if width.given().is_some() { count(width, 0)? } else { pool.len() };
    let first = (width <= pool.len()).then(|| Vec::from_iter(0..pool.len()));
    // With the unused indices in falling order, the next permutation of all changes those in use.
    tuples(
        first,
        width,
        |_, index| pool[index].clone(),
        |indices| {
            indices[width..].reverse();
            let Some(at) = indices.windows(2).rposition(|pair| pair[0] < pair[1]) else {
                return false;
            };
            let larger = indices.iter().rposition(|index| *index > indices[at]).unwrap_or(at);
            indices.swap(at, larger);
            indices[at + 1..].reverse();
            true
        },
    )
}

fn product(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let (pools, _) = columns(value, args, "repeat")?;
    let width = count(args.only_named().bind(["repeat"], 0)?[0], 1)?.saturating_mul(pools.len());
    spend(width)?;
    let pool = |at: usize| &pools[at % pools.len()];
    let first = (0..width).all(|at| !pool(at).is_empty()).then(|| vec![0; width]);
    tuples(
        first,
        width,
        |at, index| pool(at)[index].clone(),
        |indices| {
            let last = (0..width).rev().find(|at| indices[*at] + 1 < pool(*at).len());
            let Some(at) = last else { return false };
            indices[at] += 1;
            indices[at + 1..].fill(0);
            true
        },
    )
}

fn zip(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let is_longest = args.callee == "zip_longest";
    // Python reads the inputs in turns, which gives other rows if two are one generator.
    let is_generator = matches!(view(value), Py::Seq(seq) if seq.kind == SeqKind::Generator);
    if is_generator && args.plain.iter().any(|other| python::is_same(value, other)) {
        return Err(python::unsupported("zipping a generator with itself").with_hint("use `batch`"));
    }
    let (columns, option) = columns(value, args, if is_longest { "fillvalue" } else { "strict" })?;
    let lengths = || columns.iter().map(Vec::len);
    if !is_longest && option.is_some_and(Jinja::is_true) && lengths().min() != lengths().max() {
        return Err(error("the lists of a strict `zip` differ in length"));
    }
    let length = if is_longest { lengths().max() } else { lengths().min() };
    let row = |index: usize| {
        let cells = columns.iter().map(|column| column.get(index).or(option).cloned());
        sequence(SeqKind::Tuple, cells.map(|cell| cell.unwrap_or(().into())).collect())
    };
    sequence(SeqKind::Generator, (0..length.unwrap_or(0)).map(row).collect::<Result<_>>()?)
}
