//! A class graph as SVG.
//!
//! It has a background of its own, so it reads the same on a dark page. The font is monospaced,
//! which lets a box be fitted to its name without measuring the font.

mod layout;

use std::collections::BTreeSet;

use petgraph::graph::NodeIndex;
use unicode_width::UnicodeWidthStr;

use super::Graph;
use crate::cli::text::printable;
use crate::report::graph::{Role, Vertex};
use layout::{Layout, Route, layout};

const MARGIN: f64 = 20.0;
const BOX_HEIGHT: f64 = 26.0;
const PADDING: f64 = 10.0;
/// The width of a character at 13 pixels, and below at the 11 pixels of numbers and captions.
const ADVANCE: f64 = 7.9;
const SMALL_ADVANCE: f64 = 6.7;
const CAPTION_HEIGHT: f64 = 16.0;
const ARROW: f64 = 7.0;
const INK: &str = "#1f2328";
const GREY: &str = "#57606a";
const ALARM: &str = "#cf222e";

/// Pairs of fill and outline, which are given out in turn by the first step of a class's name.
const COLOURS: [(&str, &str); 8] = [
    ("#dbeafe", "#2563eb"),
    ("#dcfce7", "#15803d"),
    ("#fef3c7", "#b45309"),
    ("#f3e8ff", "#9333ea"),
    ("#cffafe", "#0e7490"),
    ("#fce7f3", "#be185d"),
    ("#ecfccb", "#4d7c0f"),
    ("#e2e8f0", "#475569"),
];

struct Picture<'a> {
    graph: &'a Graph,
    layout: Layout,
    /// The left and right side of each column.
    columns: Vec<(f64, f64)>,
    families: Vec<&'a str>,
}

fn family(vertex: &Vertex) -> &str {
    vertex.name.split('.').next().unwrap_or_default()
}

fn number(vertex: &Vertex) -> String {
    vertex.order.or(vertex.nodes).map(|number| number.to_string()).unwrap_or_default()
}

fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(super) fn draw(graph: &Graph) -> String {
    let layout = layout(graph);
    let families: BTreeSet<&str> =
        graph.node_weights().filter(|it| it.role == Role::Class).map(family).collect();
    let picture = Picture {
        graph,
        columns: columns(graph, &layout),
        layout,
        families: families.into_iter().collect(),
    };
    let captions = captions(graph);
    let caption_width =
        captions.iter().map(|line| line.width() as f64 * SMALL_ADVANCE).fold(0.0, f64::max);
    let width = (picture.columns.last().map_or(0.0, |column| column.1).max(MARGIN + caption_width)
        + MARGIN)
        .ceil();
    let first_caption = MARGIN + picture.layout.height + 1.5 * CAPTION_HEIGHT;
    let height = first_caption + CAPTION_HEIGHT * captions.len() as f64;

    let mut out = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"'DejaVu Sans Mono', Menlo, Consolas, monospace\" font-size=\"13\" role=\"img\">\n\
         <title>Class graph</title>\n<rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"#ffffff\"/>\n"
    );
    // The edges that decide the order go on top.
    let (repeats, firsts): (Vec<_>, Vec<_>) =
        picture.layout.routes.iter().partition(|it| it.edge.is_repeat);
    out.extend(repeats.into_iter().chain(firsts).map(|route| picture.edge(route)));
    out.extend(graph.node_indices().map(|index| picture.vertex(index)));
    for (line, caption) in captions.iter().enumerate() {
        let y = first_caption + CAPTION_HEIGHT * line as f64;
        out += &format!(
            "<text x=\"{MARGIN}\" y=\"{y}\" font-size=\"11\" fill=\"{GREY}\">{caption}</text>\n"
        );
    }
    out + "</svg>\n"
}

fn captions(graph: &Graph) -> Vec<&'static str> {
    let any = |test: fn(&Vertex) -> bool| graph.node_weights().any(test);
    let lines = [
        (true, "An arrow points to a class that is included."),
        (any(|it| it.order.is_some()), "Numbers give the merge order: the higher one wins."),
        (any(|it| it.nodes.is_some()), "Numbers count the nodes that have a class."),
        (
            graph.edge_weights().any(|edge| edge.is_repeat),
            "A faint arrow names a class that is merged already.",
        ),
        (any(|it| it.role == Role::Missing), "A class with a red, dashed outline does not exist."),
    ];
    lines.into_iter().filter_map(|(applies, line)| applies.then_some(line)).collect()
}

/// Computes the sides of each column. A gap is wider the further its edges climb, so that they stay
/// apart.
fn columns(graph: &Graph, layout: &Layout) -> Vec<(f64, f64)> {
    let count = layout.places.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
    let (mut widths, mut climbs) = (vec![0.0_f64; count], vec![0.0_f64; count]);
    for (vertex, (column, _)) in graph.node_weights().zip(&layout.places) {
        let badge = match number(vertex).len() {
            0 => 0.0,
            digits => digits as f64 * SMALL_ADVANCE + PADDING,
        };
        let width = printable(&vertex.name).width() as f64 * ADVANCE + badge + 2.0 * PADDING;
        widths[*column] = widths[*column].max(width.ceil());
    }
    for route in &layout.routes {
        for (pair, column) in
            heights(route, layout).windows(2).zip(layout.places[route.ends.0.index()].0..)
        {
            climbs[column] = climbs[column].max((pair[0] - pair[1]).abs());
        }
    }
    let mut left = MARGIN;
    let column = |(width, climb): (f64, f64)| {
        let sides = (left, left + width);
        left += width + (44.0 + climb / 6.0).min(160.0).round();
        sides
    };
    widths.into_iter().zip(climbs).map(column).collect()
}

/// A route's height in each column, from its left end to its right.
fn heights(route: &Route, layout: &Layout) -> Vec<f64> {
    let end = |vertex: NodeIndex| [layout.places[vertex.index()].1];
    [&end(route.ends.0), &route.through[..], &end(route.ends.1)]
        .concat()
        .iter()
        .map(|y| y + MARGIN)
        .collect()
}

impl Picture<'_> {
    /// Returns the colours of a vertex's fill, outline and text.
    fn colours(&self, vertex: &Vertex) -> (&'static str, &'static str, &'static str) {
        let (fill, outline) =
            COLOURS[self.families.binary_search(&family(vertex)).unwrap_or(0) % COLOURS.len()];
        match vertex.role {
            Role::Node => (INK, INK, "#ffffff"),
            Role::Class => (fill, outline, INK),
            Role::Missing => ("#ffffff", ALARM, ALARM),
        }
    }

    fn vertex(&self, index: NodeIndex) -> String {
        let (vertex, (column, y)) = (&self.graph[index], self.layout.places[index.index()]);
        let ((left, right), y) = (self.columns[column], y + MARGIN);
        let (fill, outline, ink) = self.colours(vertex);
        let dashes = if vertex.role == Role::Missing { " stroke-dasharray=\"4 3\"" } else { "" };
        let (top, width, baseline) = (y - BOX_HEIGHT / 2.0, right - left, y + 4.5);
        let mut out = format!(
            "<rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{BOX_HEIGHT}\" rx=\"6\" fill=\"{fill}\" stroke=\"{outline}\"{dashes}/>\n\
             <text x=\"{}\" y=\"{baseline}\" fill=\"{ink}\">{}</text>\n",
            left + PADDING,
            escape(&vertex.name),
        );
        let number = number(vertex);
        if !number.is_empty() {
            let (x, ink) = (right - PADDING, if vertex.role == Role::Node { ink } else { outline });
            out += &format!(
                "<text x=\"{x}\" y=\"{baseline}\" text-anchor=\"end\" font-size=\"11\" font-weight=\"bold\" fill=\"{ink}\">{number}</text>\n"
            );
        }
        out
    }

    /// Draws an edge in the colour of the class that it leads to, which helps the eye across a
    /// crossing.
    fn edge(&self, route: &Route) -> String {
        let (heights, first) =
            (heights(route, &self.layout), self.layout.places[route.ends.0.index()].0);
        let (start, start_y) = (self.columns[first].1, heights[0]);
        let mut path = format!("M{start} {start_y}");
        let mut tip = (start, start_y, ARROW);
        if route.ends.0 == route.ends.1 {
            path += "c36 0 20 -26 -6 -13";
        } else {
            for (pair, column) in heights.windows(2).zip(first..) {
                let (from, to) = (self.columns[column].1, self.columns[column + 1].0);
                let (middle, y) = ((from + to - ARROW) / 2.0, pair[1]);
                path += &format!("H{from}C{middle} {} {middle} {y} {} {y}", pair[0], to - ARROW);
                tip = if route.is_reversed { tip } else { (to, y, -ARROW) };
            }
            path += if route.is_reversed { "h7" } else { "" };
        }
        let colour =
            if route.is_reversed { ALARM } else { self.colours(&self.graph[route.ends.1]).1 };
        let opacity =
            if route.edge.is_repeat && !route.is_reversed { " opacity=\"0.3\"" } else { "" };
        let (x, y, back) = tip;
        format!(
            "<g{opacity}><path d=\"{path}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"1.3\"/>\
             <path d=\"M{x} {y}l{back} -3.5v7z\" fill=\"{colour}\"/></g>\n"
        )
    }
}
