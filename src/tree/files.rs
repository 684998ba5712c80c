//! Reading files and folders, with each read noted in a [`Basis`].

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use indexmap::IndexMap;

use super::Basis;
use crate::error::{Code, Error, FileId, Result};
use crate::value::Limits;

/// A text file as all stages see it: without a BOM, and with `\n` ending its lines.
pub(crate) struct Source {
    pub file: FileId,
    pub text: String,
}

impl Source {
    /// Reads `path`, which messages will call `name`.
    pub(crate) fn read(
        path: &Path,
        name: &Path,
        limits: &Limits,
        basis: &mut Basis,
    ) -> Result<Source> {
        let file = FileId::of(name);
        let bytes = read_bytes(path, limits, basis).map_err(|error| error.at(file))?;
        Source::decode(bytes, file)
    }

    pub(crate) fn decode(bytes: Vec<u8>, file: FileId) -> Result<Source> {
        let mut text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Error::new(Code::Unreadable, "the file is not UTF-8")
                .at(file.line(1 + memchr::memchr_iter(b'\n', valid).count() as u32))
                .help("it may be Latin-1 or UTF-16; save it as UTF-8")
        })?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Ok(Source { file, text })
    }
}

/// The content of a regular file within the size limit. The error does not name the file.
pub(crate) fn read_bytes(path: &Path, limits: &Limits, basis: &mut Basis) -> Result<Vec<u8>> {
    let metadata = basis.watch(path).map_err(|error| unreadable(path, &error))?;
    // Opening a FIFO would block.
    if !metadata.is_file() {
        return Err(
            Error::new(Code::Unreadable, "this is not a regular file").help("remove or rename it")
        );
    }
    limits.check_file_bytes("the file", metadata.len())?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(path)
        .and_then(|file| file.take(limits.file_bytes.saturating_add(1)).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error))?;
    limits.check_file_bytes("the file", bytes.len() as u64)?;
    Ok(bytes)
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Error {
    match fs::read_link(path) {
        Ok(target) => Error::new(
            Code::Unreadable,
            format!("cannot follow the link to {}: {error}", target.display()),
        )
        .help("mend or remove the link"),
        Err(_) => Error::new(Code::Unreadable, format!("cannot be read: {error}")),
    }
}

pub(super) const YAML_EXTENSIONS: [&str; 2] = [".yml", ".yaml"];

/// The name without `.yml` or `.yaml`, if it has one of them.
pub(crate) fn yaml_stem(name: &OsStr) -> Option<&[u8]> {
    let name = name.as_encoded_bytes();
    YAML_EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension.as_bytes()))
}

#[derive(Clone)]
pub(crate) enum Entry {
    /// Whatever is no folder. Reading it tells whether it is a regular file.
    File,
    Folder {
        is_link: bool,
    },
    /// A link that leads nowhere, and might have led to a folder.
    BrokenLink(Error),
}

/// Calls `visit` for each entry of the folder `name` of the tree, except those that start with a
/// dot. A folder that does not exist is empty.
pub(crate) fn visit_folder(
    root: &Path,
    name: &Path,
    basis: &mut Basis,
    mut visit: impl FnMut(OsString, Entry),
) -> Result<()> {
    let fail = |name: &Path, error| unreadable(&root.join(name), &error).at(FileId::of(name));
    let path = root.join(name);
    let entries = match basis.watch(&path).and_then(|_| fs::read_dir(&path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            return Ok(());
        }
        entries => entries.map_err(|error| fail(name, error))?,
    };
    for entry in entries {
        let entry = entry.map_err(|error| fail(name, error))?;
        let child = entry.file_name();
        if child.as_encoded_bytes().starts_with(b".") {
            continue;
        }
        let file_type = entry.file_type().map_err(|error| fail(name, error))?;
        let kind = if file_type.is_dir() {
            Entry::Folder { is_link: false }
        } else if !file_type.is_symlink() || yaml_stem(&child).is_some() {
            Entry::File
        } else {
            match basis.watch(&entry.path()) {
                Ok(target) if target.is_dir() => Entry::Folder { is_link: true },
                Ok(_) => Entry::File,
                Err(error) => Entry::BrokenLink(fail(&name.join(&child), error)),
            }
        };
        visit(child, kind);
    }
    Ok(())
}

pub(crate) type Listing = IndexMap<OsString, Entry, foldhash::fast::RandomState>;
