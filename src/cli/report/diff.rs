//! The command `diff`: how it finds its two sides, and its JSON.

use std::path::Path;

use super::{diff_text, object, or_null, place, with_progress};
use crate::cli::options::Format;
use crate::cli::{Console, Failure, Options, Outcome};
use crate::error::{Code, Error, quoted};
use crate::report::NodeSet;
use crate::report::diff::{Change, Diff, Difference, ListGrouping, Side, diff};
use crate::tree::{Repository, is_tree};
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// A git revision or a folder; or A..B, or A...B for what B has changed since it left A
    old: String,
    /// A git revision or a folder [default: the working tree]
    new: Option<String>,
    /// Exit with 1 if there are differences
    #[arg(long)]
    exit_code: bool,
    /// Leave nothing out of the text: every node, list item and variant of a change
    #[arg(long)]
    all: bool,
    /// Do not compare this path, such as __saltclass__; may be repeated
    #[arg(long, value_name = "a:b")]
    ignore: Vec<String>,
}

/// A side of the diff that is not opened yet.
enum SideName {
    Folder(std::path::PathBuf),
    /// A revision as it was typed, and its commit's id.
    Revision(String, String),
}

pub(super) fn run(args: Args, options: &Options, console: &mut Console) -> Outcome {
    let format = options.format(&[Format::Text, Format::Json, Format::Yaml, Format::Markdown])?;
    let sides = Sides { options, repository: Repository::around(&options.path_in_repository()) };
    let (old, new) = sides.named(&args)?;
    let (old, new) = (sides.open(old, console)?, sides.open(new, console)?);
    if old.is_none() && new.is_none() {
        let message = format!(
            "neither side has a saltclass tree at {}",
            options.path_in_repository().display()
        );
        return Err(Error::new(Code::NoTree, message)
            .with_hint("name the tree with --path")
            .into());
    }
    let lists = if matches!(format, Format::Text | Format::Markdown) {
        ListGrouping::ByItems
    } else {
        ListGrouping::Whole
    };
    let diff = with_progress(|progress| {
        diff(old.as_ref(), new.as_ref(), &options.request(), &args.ignore, lists, progress)
    })?;
    let printed = console.print(match format {
        Format::Text => diff_text::text(&diff, args.all),
        Format::Markdown => diff_text::markdown(&diff, args.all),
        _ => format.document(&data(&diff)),
    });
    // A node that fails on both sides has not been compared, which must not pass for "no changes".
    let has_errors = !diff.failed.is_empty() || !diff.still_failing.is_empty();
    if has_errors || args.exit_code && diff.has_differences() {
        Err(Failure::Reported)
    } else {
        printed
    }
}

struct Sides<'a> {
    options: &'a Options,
    /// The repository around the tree. An error here matters only if a side is a revision.
    repository: Result<Repository, Error>,
}

impl Sides<'_> {
    fn named(&self, args: &Args) -> Outcome<(SideName, SideName)> {
        let range = args
            .old
            .split_once("..")
            .filter(|_| args.new.is_none() && !Path::new(&args.old).exists());
        if let (Some((old, new)), Ok(repository)) = (range, &self.repository)
            && let (since_fork, new) = new.strip_prefix('.').map_or((false, new), |new| (true, new))
            && let [old, new] = [old, new].map(|name| if name.is_empty() { "HEAD" } else { name })
            && let (Some(old_id), Some(new_id)) =
                (repository.revision(old), repository.revision(new))
        {
            let old_id = if since_fork { repository.merge_base(&old_id, &new_id)? } else { old_id };
            return Ok((
                SideName::Revision(old.into(), old_id),
                SideName::Revision(new.into(), new_id),
            ));
        }
        let new = args.new.as_deref().map_or_else(
            || Ok(SideName::Folder(self.options.path_in_repository())),
            |new| self.side(new),
        );
        Ok((self.side(&args.old)?, new?))
    }

    fn side(&self, name: &str) -> Outcome<SideName> {
        let revision =
            self.repository.as_ref().ok().and_then(|repository| repository.revision(name));
        let complaint = match (revision, &self.repository) {
            (Some(_), _) if is_tree(name.as_ref()) => {
                format!("is both a revision and a folder; write `./{name}` or `{name}^0`")
            }
            (Some(id), _) => return Ok(SideName::Revision(name.into(), id)),
            (None, _) if Path::new(name).is_dir() => return Ok(SideName::Folder(name.into())),
            (None, Ok(_)) => {
                "is neither a git revision nor a folder; in a shallow clone, fetch it first".into()
            }
            (None, Err(error)) => {
                format!("is no folder, and revisions cannot be read here ({error})")
            }
        };
        Err(Failure::Usage(format!("{} {complaint}", quoted(name))))
    }

    /// Opens a side, or returns `None` if the revision has no tree.
    fn open(&self, side: SideName, console: &Console) -> Outcome<Option<Side>> {
        let (name, id) = match side {
            SideName::Folder(path) => {
                let inventory = self.options.builder(&path)?.open()?;
                return Ok(Some(Side { name: path.display().to_string(), inventory }));
            }
            SideName::Revision(name, id) => (name, id),
        };
        let repository = self.repository.clone()?;
        let mut builder = self.options.builder(&self.options.path_in_repository())?;
        builder.location.commit = Some((repository, id));
        match builder.open() {
            Ok(inventory) => Ok(Some(Side { name, inventory })),
            Err(error) if error.kind() == Code::NoTree => {
                console.note(&format!("note: the tree does not exist in {}", quoted(&name)));
                Ok(None)
            }
            Err(error) => Err(error.context(format_args!("in {}", quoted(&name))).into()),
        }
    }
}

fn data(diff: &Diff) -> Value {
    let ids = |nodes: &NodeSet| nodes.ids(&diff.ids).collect::<Value>();
    let all_of =
        |causes: &[(Error, NodeSet)]| ids(&NodeSet::union(causes.iter().map(|(_, nodes)| nodes)));
    let change = |change: &Change| {
        let Difference { path, old, new, items, is_secret, .. } = &change.difference;
        let kind = match (old, new) {
            (None, _) => "added",
            (_, None) => "removed",
            _ => "changed",
        };
        let sources = change.sources.iter().map(|source| {
            object(
                place(source.origin)
                    .into_iter()
                    .chain([("side", if source.is_old { "old" } else { "new" }.into())]),
            )
        });
        let fields = [
            ("path", path.as_str().into()),
            ("old", or_null(old.clone())),
            ("new", or_null(new.clone())),
            ("nodes", ids(&change.nodes)),
            ("kind", kind.into()),
            ("secret", (*is_secret).into()),
            ("from", sources.collect()),
        ];
        let items = items.iter().flat_map(|items| {
            [
                ("items_added", items.added.clone().into()),
                ("items_removed", items.removed.clone().into()),
            ]
        });
        object(fields.into_iter().chain(items))
    };
    let error = |(error, nodes): &(Error, NodeSet)| {
        let about = [("message", error.message().into()), ("nodes", ids(nodes))];
        object(
            [("code", error.code().into())].into_iter().chain(place(error.origin())).chain(about),
        )
    };
    object([
        ("changes", diff.changes.iter().map(change).collect()),
        ("added", ids(&diff.added)),
        ("removed", ids(&diff.removed)),
        ("failed", all_of(&diff.failed)),
        ("fixed", ids(&diff.fixed)),
        ("still_failing", all_of(&diff.still_failing)),
        ("settings", diff.settings.iter().map(String::as_str).collect()),
        ("unknown_grains", diff.unknown_grains.names.iter().map(String::as_str).collect()),
        ("errors", diff.failed.iter().chain(&diff.still_failing).map(error).collect()),
    ])
}
