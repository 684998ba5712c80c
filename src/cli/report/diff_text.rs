//! A diff for people. It is first put into blocks, which are then printed for a terminal or as
//! Markdown, so both say the same.

use foldhash::HashMap;

use crate::cli::text::{
    BOLD, CYAN, DIM, GREEN, PLAIN, Page, RED, counted, inline, printable, shorten, some_ids,
};
use crate::error::Error;
use crate::report::diff::{Change, Diff, Difference, ItemChanges};
use crate::report::{NodeSet, UnknownGrains};
use crate::value::Value;

/// GitHub takes 65,536 characters. The rest is left for whatever a workflow adds.
const LONGEST_COMMENT: usize = 60_000;
/// Longer values get a line for each side.
const LONGEST_ARROW: usize = 72;

/// How much of each thing is shown.
#[derive(Clone, Copy)]
struct DisplayLimits {
    variants: usize,
    nodes: usize,
    lines: usize,
    characters: usize,
}

const USUAL: DisplayLimits = DisplayLimits { variants: 5, nodes: 6, lines: 24, characters: 240 };
const ALL: DisplayLimits = DisplayLimits {
    variants: usize::MAX,
    nodes: usize::MAX,
    lines: usize::MAX,
    characters: usize::MAX,
};

#[derive(Default)]
struct Block {
    /// The path that the block is about, if any. Like `sources`, `lines` and `ids`, it is text from
    /// the tree.
    subject: String,
    /// The part of the heading that is our own text.
    words: String,
    is_failure: bool,
    sources: Vec<String>,
    lines: Vec<Line>,
    ids: String,
}

enum Line {
    Arrow(String, String),
    Removed(String),
    Added(String),
    Note(String),
}

fn blocks(diff: &Diff, most: DisplayLimits) -> Vec<Block> {
    let about = |nodes: &NodeSet, words: String| Block {
        words,
        ids: some_ids(nodes, &diff.ids, most.nodes),
        ..Block::default()
    };
    let mut blocks = Vec::new();
    // What the comparison cannot show comes first, where a long comment does not cut it off.
    if !diff.settings.is_empty() {
        let limit =
            "plugins are not run and secrets are not opened, so an effect on them is not shown";
        blocks.push(Block {
            words: format!("{} changed in saltclass.yml", counted(diff.settings.len(), "setting")),
            lines: vec![Line::Note(diff.settings.join(", ")), Line::Note(limit.into())],
            ..Block::default()
        });
    }
    if let UnknownGrains { names, nodes } = &diff.unknown_grains
        && !names.is_empty()
    {
        let names =
            shorten(Vec::from_iter(names.iter().map(String::as_str)).join(", "), most.characters);
        let help =
            "help: minions that have them may see other changes; give their grains with --grains";
        let words =
            format!("grains that the tree reads are not known on {}", counted(nodes.len(), "node"));
        blocks.push(Block {
            lines: vec![Line::Note(names), Line::Note(help.into())],
            ..about(nodes, words)
        });
    }
    for (causes, words) in [
        (&diff.failed, "newly failing"),
        (&diff.still_failing, "failing as before, so not compared"),
    ] {
        blocks.extend(causes.iter().map(|(error, nodes)| Block {
            is_failure: true,
            lines: error_lines(error),
            ..about(nodes, format!("{} {words}", counted(nodes.len(), "node")))
        }));
    }
    for (nodes, words) in
        [(&diff.added, "added"), (&diff.removed, "removed"), (&diff.fixed, "no longer failing")]
    {
        blocks.extend(
            (nodes.len() > 0)
                .then(|| about(nodes, format!("{} {words}", counted(nodes.len(), "node")))),
        );
    }

    // A value built from the node's id changes in another way on every node.
    let mut variants: HashMap<&str, Vec<&Change>> = HashMap::default();
    diff.changes
        .iter()
        .for_each(|change| variants.entry(&change.difference.path).or_default().push(change));
    let mut changes: Vec<(usize, Block)> = Vec::new();
    for change in &diff.changes {
        let variants = &variants[change.difference.path.as_str()];
        let is_folded = variants.len() > most.variants;
        if is_folded && !std::ptr::eq(variants[0], change) {
            continue;
        }
        let shown = if is_folded { &variants[..] } else { &[change][..] };
        let nodes = NodeSet::union(shown.iter().map(|change| &change.nodes));
        let mut block = about(&nodes, format!("on {}", counted(nodes.len(), "node")));
        block.subject = change.difference.path.clone();
        block.sources = (change.sources.iter())
            .map(|source| format!("{}{}", source.origin, if source.is_old { " (old)" } else { "" }))
            .collect();
        for variant in shown.iter().take(most.variants) {
            if is_folded {
                block
                    .lines
                    .push(Line::Note(format!("{}:", some_ids(&variant.nodes, &diff.ids, 2))));
            }
            block.lines.extend(lines(&variant.difference, most));
        }
        if is_folded {
            let more = counted(shown.len() - most.variants, "more variant");
            block.lines.push(Line::Note(format!("… and {more}; --all shows them")));
            block.ids.clear();
        }
        changes.push((nodes.len(), block));
    }
    changes.sort_by_key(|(nodes, _)| std::cmp::Reverse(*nodes));
    blocks.extend(changes.into_iter().map(|(_, block)| block));
    blocks
}

fn error_lines(error: &Error) -> Vec<Line> {
    let hint = error.hint().into_iter().flat_map(str::lines).map(|hint| format!("help: {hint}"));
    [error.to_string()].into_iter().chain(hint).map(Line::Note).collect()
}

fn lines(difference: &Difference, most: DisplayLimits) -> Vec<Line> {
    let short = |value: &Value| shorten(inline(value), most.characters);
    let mut lines = match (&difference.items, &difference.old, &difference.new) {
        _ if difference.is_secret => vec![Line::Note("a secret has changed".into())],
        (Some(ItemChanges { added, removed }), ..) if added.len() + removed.len() > 0 => removed
            .iter()
            .map(short)
            .map(Line::Removed)
            .chain(added.iter().map(short).map(Line::Added))
            .collect(),
        (Some(_), ..) => vec![Line::Note("the same items, in another order".into())],
        (None, Some(old), Some(new)) if inline(old).len() + inline(new).len() <= LONGEST_ARROW => {
            vec![Line::Arrow(inline(old), inline(new))]
        }
        (None, old, new) => {
            let [old, new] =
                [old, new].map(|side| side.as_ref().map(value_lines).unwrap_or_default());
            // Only the part of a long text that differs is shown.
            let same_start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
            let (old, new) = (&old[same_start..], &new[same_start..]);
            let same_end =
                old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
            let cut = |lines: &[String]| {
                lines[..lines.len() - same_end]
                    .iter()
                    .map(|line| shorten(line.clone(), most.characters))
                    .collect::<Vec<_>>()
            };
            let skipped = (same_start > 1)
                .then(|| Line::Note(format!("from line {same_start} of the value:")));
            skipped
                .into_iter()
                .chain(cut(old).into_iter().map(Line::Removed))
                .chain(cut(new).into_iter().map(Line::Added))
                .collect()
        }
    };
    if lines.len() > most.lines {
        let more = counted(lines.split_off(most.lines).len(), "more line");
        lines.push(Line::Note(format!("… and {more}; --all shows them")));
    }
    lines
}

/// Formats a value on one line if it is short, and otherwise as lines of YAML.
fn value_lines(value: &Value) -> Vec<String> {
    match inline(value) {
        line if line.len() <= LONGEST_ARROW && !line.contains("\\n") => vec![line],
        _ => value.to_yaml().lines().map(str::to_owned).collect(),
    }
}

fn summary(diff: &Diff) -> String {
    let total = |causes: &[(Error, NodeSet)]| causes.iter().map(|(_, nodes)| nodes.len()).sum();
    let (changed, all) = (diff.changed.len(), counted(diff.ids.len(), "node"));
    let mut parts = vec![match changed {
        0 if !diff.has_differences() && diff.still_failing.is_empty() => {
            format!("No changes on {all}")
        }
        _ => format!("{} of {all} changed", indicatif::HumanCount(changed as u64)),
    }];
    let others = [
        (diff.added.len(), "added"),
        (diff.removed.len(), "removed"),
        (total(&diff.failed), "newly failing"),
        (total(&diff.still_failing), "still failing"),
        (diff.fixed.len(), "no longer failing"),
    ];
    let others = others.into_iter().filter(|(number, _)| *number > 0);
    parts.extend(
        others.map(|(number, words)| format!("{} {words}", indicatif::HumanCount(number as u64))),
    );
    if !diff.settings.is_empty() {
        parts.push(format!("{} changed", counted(diff.settings.len(), "setting")));
    }
    parts.join(", ") + "."
}

pub(super) fn text(diff: &Diff, shows_all: bool) -> String {
    let mut page = Page::new();
    for block in blocks(diff, if shows_all { ALL } else { USUAL }) {
        match (block.subject.is_empty(), block.is_failure) {
            (_, true) => page.put(RED.bold(), &block.words),
            (true, _) => page.put(BOLD, &block.words),
            (false, _) => {
                page.put(BOLD, &block.subject).put(PLAIN, format_args!(" {}", block.words))
            }
        };
        if !block.sources.is_empty() {
            page.put(PLAIN, ", from ").put(CYAN, block.sources.join(", "));
        }
        page.end();
        for line in &block.lines {
            page.put(PLAIN, "  ");
            match line {
                Line::Arrow(old, new) => page.put(RED, old).put(PLAIN, " → ").put(GREEN, new),
                Line::Removed(text) => page.put(RED, format_args!("- {text}")),
                Line::Added(text) => page.put(GREEN, format_args!("+ {text}")),
                Line::Note(text) => page.put(PLAIN, text),
            }
            .end();
        }
        if !block.ids.is_empty() {
            page.put(DIM, format_args!("  nodes: {}", block.ids)).end();
        }
        page.end();
    }
    page.put(BOLD, summary(diff)).end();
    page.text
}

/// Prints the diff as Markdown. Text from the tree stands only in code spans and fences, where no
/// link, mention or HTML takes effect.
pub(super) fn markdown(diff: &Diff, shows_all: bool) -> String {
    let mut out = format!("### saltclass diff\n\n{}\n", summary(diff));
    let blocks = blocks(diff, if shows_all { ALL } else { USUAL });
    let mut left_out = 0;
    for block in blocks.iter().map(markdown_block) {
        if out.len() + block.len() > LONGEST_COMMENT {
            left_out += 1;
        } else {
            out += &block;
        }
    }
    if left_out > 0 {
        out += &format!(
            "\n**Too long for a comment: {} left out.** Run `saltclass diff` to see all.\n",
            counted(left_out, "change")
        );
    }
    out
}

fn markdown_block(block: &Block) -> String {
    let mut out = match block.subject.as_str() {
        "" => format!("\n**{}**", block.words),
        path => format!("\n**{}** {}", code(path), block.words),
    };
    if !block.sources.is_empty() {
        out += &format!(", from {}", code(&block.sources.join(", ")));
    }
    if !block.ids.is_empty() {
        out += &format!(": {}", code(&block.ids));
    }
    let line = |line: &Line| match line {
        Line::Arrow(old, new) => format!("- {}\n+ {}\n", printable(old), printable(new)),
        Line::Removed(text) => format!("- {}\n", printable(text)),
        Line::Added(text) => format!("+ {}\n", printable(text)),
        Line::Note(text) => format!("# {}\n", printable(text)),
    };
    let lines: String = block.lines.iter().map(line).collect();
    if !lines.is_empty() {
        let fence = backticks(&lines, 3);
        out += &format!("\n\n{fence}diff\n{lines}{fence}");
    }
    out + "\n"
}

fn code(text: &str) -> String {
    let (text, ticks) = (printable(text), backticks(text, 1));
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// Returns a run of backticks that is longer than any in `text`.
fn backticks(text: &str, fewest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(fewest.max(longest + 1))
}
