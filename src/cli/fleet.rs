//! Running over many nodes: in parallel, with a progress bar, and with each distinct error told once.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Console, Failure, Outcome};
use crate::Inventory;
use crate::error::{Error, Result};
use crate::parallel::stream_in_order;
use crate::tree::pattern;

/// A run that is over sooner shows no bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(300);

/// The ids that match `glob`, or all.
pub(super) fn select(
    inventory: &Inventory,
    glob: Option<&str>,
    console: &mut Console,
) -> Outcome<Vec<String>> {
    let nodes = inventory.tree().nodes()?;
    console.warn(&inventory.unless_strict((), nodes.warnings().cloned().collect())?.1);
    let mut ids = nodes.ids()?;
    if let Some(glob) = glob {
        let pattern = pattern(glob);
        ids.retain(|id| id == glob || pattern.matches(id));
        if ids.is_empty() {
            nodes.file(glob)?;
        }
    }
    Ok(ids)
}

/// Calls `work` for each node on all cores, and `take` with each good result in order. `take` also
/// learns whether a node has failed so far. Failed nodes are reported at the end.
pub(super) fn run<T: Send>(
    ids: Vec<String>,
    console: &mut Console,
    work: impl Fn(&str) -> Result<(T, Vec<Error>)> + Sync,
    mut take: impl FnMut(T, bool, &mut Console) -> Outcome + Send,
) -> Outcome {
    let total = ids.len();
    let progress = Progress::new(total);
    let mut failures: IndexMap<_, (Error, Vec<String>)> = IndexMap::new();
    let (mut done, shares_terminal) = (0, std::io::stdout().is_terminal());
    let outcome = stream_in_order(
        &ids,
        |id| work(id),
        |id, result| {
            progress.show(done);
            done += 1;
            match result {
                Ok((value, warnings)) => {
                    let print = || {
                        console.warn(&warnings);
                        take(value, !failures.is_empty(), console)
                    };
                    // Stepping aside redraws the bar, which is too slow to do for nothing.
                    let meets_bar = shares_terminal || !warnings.is_empty();
                    if meets_bar { progress.bar.suspend(print) } else { print() }
                }
                Err(error) => {
                    failures
                        .entry(error.identity())
                        .or_insert_with(|| (error, Vec::new()))
                        .1
                        .push(id.clone());
                    Ok(())
                }
            }
        },
    );
    progress.bar.finish_and_clear();
    for (error, ids) in failures.values() {
        console.report(error);
        console.note(&format!("  fails: {}\n", ids.join(", ")));
    }
    match failures.values().map(|(_, ids)| ids.len()).sum() {
        0 => outcome,
        failed => {
            console.note(&format!("{failed} of {total} nodes failed"));
            Err(Failure::Reported)
        }
    }
}

/// Drawn on stderr, and only if that is a terminal.
pub(super) struct Progress {
    pub bar: ProgressBar,
    started: Instant,
}

impl Progress {
    pub(super) fn new(total: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:40} {pos}/{len} nodes")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::hidden().with_style(style);
        bar.set_length(total as u64);
        Progress { bar, started: Instant::now() }
    }

    pub(super) fn show(&self, done: usize) {
        if done.is_multiple_of(16) && self.started.elapsed() > PROGRESS_DELAY {
            if self.bar.position() == 0 {
                self.bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
            }
            self.bar.set_position(done as u64);
        }
    }
}
