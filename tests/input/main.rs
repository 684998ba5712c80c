//! Hostile input, and files as people really save them.

#[path = "../common/mod.rs"]
mod common;

mod absence;
mod bombs;
mod filesystem;
mod saved;
