//! The work of the secret commands, and of `rename`.
//!
//! They change files as saved, byte by byte, and never through YAML or Jinja: a parser would lose
//! comments, and would not see the branches of a template that no node takes.

mod clear;
mod draft;
mod edit;
mod files;
mod list;
mod merge;
mod messages;
mod readers;
mod rekey;
mod rename;
mod render;
mod resume;

pub(crate) use edit::{Edit, SaveSummary};
pub(crate) use list::{ListedSecret, list, pillar_paths};
pub(crate) use messages::{block_scalar, known_keys, no_recipients};
pub(crate) use rekey::{Rekey, Scope};
pub(crate) use rename::{Changes, NameEdit, Rename};
pub(crate) use render::render_file;
