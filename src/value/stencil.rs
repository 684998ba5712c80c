//! The part of a shared map that is the same on every node.
//!
//! Most of a pillar is maps that one class wrote and many nodes share, in which only a few values
//! depend on the node. A stencil holds the rest, expanded and printed once. A node's map is then the
//! stencil and the values for its holes, and is built in full only if something reads it. There is at
//! most one stencil for a map of a class, so memory does not grow with the fleet.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{Kind, Map, Summary, Value};

/// The values for a stencil's holes, in order.
pub(crate) type Fills = SmallVec<[Value; 4]>;

pub(crate) struct Stencil {
    /// The map, with the references that do not depend on the node expanded.
    pub pattern: Map,
    /// The values in `pattern` that still have references, in order, and how deep each lies.
    holes: Box<[(Value, u32)]>,
    /// The size of `pattern` without its holes.
    summary: Summary,
    /// The top-level key under which the map must stand, if `pattern` relies on that.
    pub home: Option<Box<str>>,
    pub json: OnceLock<Printed>,
    pub yaml: OnceLock<Printed>,
}

impl Stencil {
    pub(crate) const MOST_VALUES: u64 = 4096;
    pub(crate) const MOST_BYTES: u64 = 1 << 16;

    /// A smaller map is as quick to copy. The upper bounds limit what stencils of nested maps repeat.
    /// Secrets are left out so that no plaintext is kept as bytes.
    #[inline]
    pub(crate) fn suits(size: Summary) -> bool {
        (6..=Self::MOST_VALUES).contains(&size.values)
            && size.bytes <= Self::MOST_BYTES
            && size.depth <= 12
            && !size.has_secrets
    }

    pub(crate) fn new(pattern: Map, home: Option<Box<str>>) -> Stencil {
        let mut holes = Vec::new();
        pattern.values().iter().for_each(|value| find_holes(value, 1, &mut holes));
        let mut summary = Summary { has_references: false, ..pattern.summary() };
        holes.iter().for_each(|(hole, _)| summary.remove_child(hole.summary()));
        let (json, yaml) = Default::default();
        Stencil { pattern, holes: holes.into(), summary, home, json, yaml }
    }

    /// The map with `expand` applied to each hole.
    #[inline]
    pub(crate) fn fill<'a, E>(
        self: &'a Arc<Self>,
        mut expand: impl FnMut(&'a Value) -> Result<Value, E>,
    ) -> Result<Map, E> {
        let (mut fills, mut summary) = (Fills::with_capacity(self.holes.len()), self.summary);
        for (hole, depth) in &self.holes {
            let fill = expand(hole)?;
            let size = fill.summary();
            summary.add_child(Summary { depth: size.depth + depth - 1, ..size });
            fills.push(fill);
        }
        let filled = Filled { stencil: self.clone(), fills, values: OnceLock::new() };
        Ok(self.pattern.with_filled(filled, summary))
    }
}

impl Value {
    /// Whether this value of a stencil's pattern stands for the next of the fills.
    #[inline]
    pub(crate) fn is_hole(&self) -> bool {
        !matches!(self.kind, Kind::List(_) | Kind::Map(_)) && self.has_references()
    }
}

fn find_holes(value: &Value, depth: u32, holes: &mut Vec<(Value, u32)>) {
    if value.is_hole() {
        holes.push((value.clone(), depth));
    } else if value.has_references() {
        value.children().iter().for_each(|child| find_holes(child, depth + 1, holes));
    }
}

/// The values of a map that came from a stencil.
#[derive(Clone)]
pub(super) struct Filled {
    pub stencil: Arc<Stencil>,
    pub fills: Fills,
    values: OnceLock<Vec<Value>>,
}

impl Filled {
    pub(super) fn values(&self) -> &[Value] {
        self.values.get_or_init(|| {
            let mut fills = self.fills.iter();
            self.stencil.pattern.values().iter().map(|value| build(value, &mut fills)).collect()
        })
    }
}

fn build(pattern: &Value, fills: &mut std::slice::Iter<'_, Value>) -> Value {
    if pattern.is_hole() {
        return fills.next().expect("there is a fill for each hole").clone();
    }
    if !pattern.has_references() {
        return pattern.clone();
    }
    let child = |child| Ok::<_, Infallible>(build(child, fills));
    let Ok(built) = match &pattern.kind {
        Kind::Map(map) => map.expand_values(child).map(|map| Value::from(map).at(pattern.origin)),
        _ => pattern.map_children(child),
    };
    built
}

/// Where a map keeps its stencil.
#[derive(Default)]
pub(super) struct StencilSlot {
    was_used: AtomicBool,
    stencil: OnceLock<Arc<Stencil>>,
}

impl StencilSlot {
    /// `None` the first time, so that a map which only one node has costs nothing more.
    #[inline]
    pub(super) fn get(&self, make: impl FnOnce() -> Stencil) -> Option<&Arc<Stencil>> {
        if !self.was_used.load(Relaxed) {
            self.was_used.store(true, Relaxed);
            return None;
        }
        Some(self.stencil.get_or_init(|| make().into()))
    }

    /// The map is about to change.
    #[inline]
    pub(super) fn clear(&mut self) {
        if *self.was_used.get_mut() {
            *self = StencilSlot::default();
        }
    }
}

/// A map is only cloned to be changed, so the clone has no stencil.
impl Clone for StencilSlot {
    fn clone(&self) -> Self {
        StencilSlot::default()
    }
}

/// A stencil in one output format, with a gap for each hole.
pub(crate) struct Printed {
    pub text: Box<str>,
    pub gaps: Box<[Gap]>,
    /// The indentation that the text was printed at.
    pub indent: usize,
}

#[derive(Default)]
pub(crate) struct Gap {
    /// An offset into the text.
    pub at: usize,
    /// In YAML, the indentation of the hole's key or dash.
    pub indent: usize,
    pub follows_key: bool,
}

impl Printed {
    /// Writes the text through `copy`, and each of `fills` through `fill`.
    #[inline]
    pub(crate) fn write<O>(
        &self,
        out: &mut O,
        fills: &[Value],
        copy: impl Fn(&mut O, &str),
        fill: impl Fn(&mut O, &Value, &Gap),
    ) {
        let mut done = 0;
        for (gap, value) in self.gaps.iter().zip(fills) {
            copy(out, &self.text[done..gap.at]);
            fill(out, value, gap);
            done = gap.at;
        }
        copy(out, &self.text[done..]);
    }
}
