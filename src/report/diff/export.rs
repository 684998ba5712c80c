//! Copies parts of a revision into a temporary folder.
//!
//! `git archive` would leave out submodules and `export-ignore`d files, and a checkout runs hooks and
//! filters. Here links are followed within the revision's listing, so that one which leads elsewhere
//! in the repository gives that place as it was then. They are created last, so nothing is ever
//! written through one.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use super::filtered::{self, Filtered, PLACEHOLDER};
use super::git::{Git, Mode, failure, records};
use crate::error::{Error, Result};

/// As on Linux.
const MOST_LINKS_FOLLOWED: usize = 40;

/// All paths are those that the files would have in the working tree.
pub(super) struct Export<'a> {
    top: &'a Path,
    /// Holds the copy, and beside it what git needs to write.
    scratch: &'a Path,
    /// The repository, then each submodule opened so far.
    modules: Vec<Module>,
    entries: BTreeMap<PathBuf, Entry>,
    filtered: BTreeMap<PathBuf, Filtered>,
    chosen: BTreeSet<PathBuf>,
    /// Each link to create, and where it leads on disk.
    links: BTreeMap<PathBuf, PathBuf>,
}

struct Module {
    git: Git,
    folder: PathBuf,
    commit: String,
}

#[derive(Clone)]
enum Entry {
    File { module: usize, id: String },
    Link(PathBuf),
    Submodule { module: usize, commit: String },
}

impl<'a> Export<'a> {
    /// `top` is the working tree, and `scratch` an empty folder.
    pub(super) fn new(top: &'a Path, commit: &str, scratch: &'a Path) -> Result<Self> {
        let (modules, entries, filtered, chosen, links) = Default::default();
        let mut export = Export { top, scratch, modules, entries, filtered, chosen, links };
        export.list(Module {
            git: Git::at(top),
            folder: top.to_owned(),
            commit: commit.to_owned(),
        })?;
        Ok(export)
    }

    fn list(&mut self, module: Module) -> Result<()> {
        let (index, listed) = (self.modules.len(), module.git.entries(&module.commit)?);
        let (links, others): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|it| it.1 == Mode::Link);
        let ids: Vec<&str> = links.iter().map(|(_, _, id)| id.as_str()).collect();
        module.git.read_blobs(&ids, |link, content| {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes)?;
            let entry = Entry::Link(OsString::from_vec(bytes).into());
            self.entries.insert(module.folder.join(&links[link].0), entry);
            Ok(())
        })?;
        let files = others.iter().filter(|it| it.1 == Mode::File).map(|it| it.0.as_path());
        let Module { git, folder, commit } = &module;
        let git_index = self.scratch.join("index");
        self.filtered.extend(filtered::among(files, git, commit, folder, &git_index)?);
        self.entries.extend(others.into_iter().map(|(path, mode, id)| {
            let entry = match mode {
                Mode::Submodule => Entry::Submodule { module: index, commit: id },
                _ => Entry::File { module: index, id },
            };
            (module.folder.join(path), entry)
        }));
        self.modules.push(module);
        Ok(())
    }

    /// If there is a submodule at `path`, lists its files in its place.
    fn open_submodule(&mut self, path: &Path) -> Result<()> {
        let Some(Entry::Submodule { module, commit }) = self.entries.get(path).cloned() else {
            return Ok(());
        };
        let parent = &self.modules[module];
        // A submodule that has since moved or gone is still kept by its parent.
        let git_dirs = [Some(path.join(".git")), parent.kept_submodule(path)];
        let git_dirs: Vec<_> = git_dirs.into_iter().flatten().filter(|it| it.exists()).collect();
        let name = path.strip_prefix(self.top).unwrap_or(path).display();
        let mut candidates =
            git_dirs.iter().map(|git_dir| parent.git.with_git_dir(git_dir.clone()));
        let git = candidates.find(|git| git.object(&format!("{commit}^{{tree}}")).is_some());
        let git = git.ok_or_else(|| match git_dirs.is_empty() {
            true => failure(format!("the submodule {name} is not initialised"))
                .help("run `git submodule update --init --recursive`"),
            false => failure(format!("the submodule {name} does not have the commit {commit}"))
                .help("run `git fetch` in it, with `--unshallow` if it is a shallow clone"),
        })?;
        self.entries.remove(path);
        self.list(Module { git, folder: path.to_owned(), commit })
    }

    fn below(&self, path: &Path) -> impl Iterator<Item = &PathBuf> {
        let from_here = self.entries.range(path.to_owned()..).map(|(entry, _)| entry);
        from_here.take_while(move |entry| entry.starts_with(path))
    }

    /// Whether the revision has a file or folder here.
    pub(super) fn has(&self, path: &Path) -> bool {
        path.starts_with(self.top) && self.below(path).next().is_some()
    }

    /// Where an absolute path leads, by the revision's links inside the repository and by those on
    /// disk outside it. `None` for a loop.
    pub(super) fn follow(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let mut path = path.to_owned();
        'links: for _ in 0..MOST_LINKS_FOLLOWED {
            let (mut here, mut steps) = (PathBuf::new(), path.components());
            while let Some(step) = steps.next() {
                match step {
                    Component::ParentDir => _ = here.pop(),
                    step => here.push(step),
                }
                self.open_submodule(&here)?;
                let link = match self.entries.get(&here) {
                    Some(Entry::Link(link)) => Some(link.clone()),
                    _ if here.starts_with(self.top) => None,
                    _ => fs::read_link(&here).ok(),
                };
                if let Some(link) = link {
                    path = here.with_file_name("").join(link).join(steps.as_path());
                    continue 'links;
                }
            }
            return Ok(Some(here));
        }
        Ok(None)
    }

    /// Chooses all at and below `path`, and all that its links lead to. A submodule that cannot be
    /// read is an error where `is_needed` says so, and is otherwise left out.
    pub(super) fn choose(&mut self, path: &Path, is_needed: impl Fn(&Path) -> bool) -> Result<()> {
        let mut pending = vec![(path.to_owned(), false)];
        while let Some((folder, must_read)) = pending.pop() {
            let fresh: Vec<_> =
                self.below(&folder).filter(|it| !self.chosen.contains(*it)).cloned().collect();
            for path in fresh {
                let must_read = must_read || is_needed(&path);
                let outcome = match self.entries.get(&path) {
                    Some(Entry::Submodule { .. }) => {
                        self.open_submodule(&path).map(|()| Some(path))
                    }
                    Some(Entry::Link(_)) => self.choose_link(path),
                    Some(Entry::File { .. }) => Ok(self.chosen.insert(path)).map(|_| None),
                    // A submodule that a link has opened meanwhile.
                    None => Ok(Some(path)),
                };
                match outcome {
                    Ok(next) => pending.extend(next.map(|next| (next, must_read))),
                    Err(error) if must_read => return Err(error),
                    Err(_) => {}
                }
            }
        }
        Ok(())
    }

    /// Gives the link's target, if that has to be copied too.
    fn choose_link(&mut self, link: PathBuf) -> Result<Option<PathBuf>> {
        let target = self.follow(&link)?.unwrap_or_else(|| link.clone());
        let is_copied = self.has(&target);
        // What git never knew of, such as an ignored folder, has one version only.
        let is_on_disk =
            !target.starts_with(self.top) || !is_copied && self.tracked(&target).is_empty();
        let on_disk = if is_on_disk { target.clone() } else { self.copy_of(&target) };
        self.links.insert(link.clone(), on_disk);
        self.chosen.insert(link);
        Ok(is_copied.then_some(target))
    }

    /// The files at or below `path` that git tracks today, in whichever submodule that is.
    pub(super) fn tracked(&self, path: &Path) -> BTreeSet<PathBuf> {
        let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(self.top);
        let rest = path.strip_prefix(folder).unwrap_or(path);
        let files = Git::at(folder).tracked(rest).unwrap_or_default();
        files.into_iter().map(|file| folder.join(file)).collect()
    }

    /// Makes a file of the working tree part of the copy.
    pub(super) fn borrow(&mut self, file: PathBuf) {
        self.links.insert(file.clone(), file);
    }

    pub(super) fn copy_of(&self, path: &Path) -> PathBuf {
        self.scratch
            .join("copy")
            .join(path.strip_prefix(self.top).expect("only the repository is copied"))
    }

    /// Fails if a file at or below `path` is withheld.
    pub(super) fn require(&self, path: &Path) -> Result<()> {
        self.below(path).try_for_each(|file| match self.filtered.get(file) {
            Some(Filtered::Withheld(refusal)) => Err(refusal.clone()),
            _ => Ok(()),
        })
    }

    /// The content of a file of the revision.
    pub(super) fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let Some(path) = self.follow(path)? else { return Ok(bytes) };
        if self.filtered.contains_key(&path) {
            self.require(&path)?;
            return Ok(fs::read(&path).unwrap_or_default());
        }
        if let Some(Entry::File { module, id }) = self.entries.get(&path) {
            let git = &self.modules[*module].git;
            git.read_blobs(&[id], |_, content| content.read_to_end(&mut bytes).map(drop))?;
        }
        Ok(bytes)
    }

    /// Writes what was chosen. Gives each withheld file's place in the copy, and the reason.
    pub(super) fn write(self) -> Result<BTreeMap<PathBuf, Error>> {
        let paths = self.chosen.iter().chain(self.links.keys());
        for folder in paths.filter_map(|path| path.parent()).collect::<BTreeSet<_>>() {
            fs::create_dir_all(self.copy_of(folder)).map_err(cannot_write)?;
        }
        for (index, module) in self.modules.iter().enumerate() {
            let own = self.chosen.iter().filter_map(|path| match &self.entries[path] {
                _ if self.filtered.contains_key(path) => None,
                Entry::File { module, id } if *module == index => Some((path, id.as_str())),
                _ => None,
            });
            let (paths, ids): (Vec<_>, Vec<_>) = own.unzip();
            module.git.read_blobs(&ids, |file, content| {
                io::copy(content, &mut File::create_new(self.copy_of(paths[file]))?).map(drop)
            })?;
        }
        let mut withheld = BTreeMap::new();
        for (path, state) in self.filtered.iter().filter(|(path, _)| self.chosen.contains(*path)) {
            let copy = self.copy_of(path);
            match state {
                Filtered::Unchanged => symlink(path, copy).map_err(cannot_write)?,
                Filtered::Withheld(refusal) => {
                    File::create_new(&copy)
                        .and_then(|mut file| file.write_all(PLACEHOLDER))
                        .map_err(cannot_write)?;
                    withheld.insert(copy, refusal.clone());
                }
            }
        }
        for (link, target) in &self.links {
            symlink(target, self.copy_of(link)).map_err(cannot_write)?;
        }
        Ok(withheld)
    }
}

impl Module {
    /// Where this repository keeps the submodule that its commit has at `path`.
    fn kept_submodule(&self, path: &Path) -> Option<PathBuf> {
        let path = path.strip_prefix(&self.folder).ok()?.to_str()?;
        let file = format!("{}:.gitmodules", self.commit);
        let settings = self.git.output(&["config", "-z", "--list", "--blob", &file]).ok()?;
        let name = records(&settings).find_map(|setting| {
            let (key, value) = str::from_utf8(setting).ok()?.split_once('\n')?;
            key.strip_prefix("submodule.")?.strip_suffix(".path").filter(|_| value == path)
        })?;
        let is_plain =
            Path::new(name).components().all(|step| matches!(step, Component::Normal(_)));
        is_plain.then_some(self.git.folder("--git-common-dir").ok()?.join("modules").join(name))
    }
}

pub(super) fn cannot_write(error: io::Error) -> Error {
    failure(format!("cannot copy the revision to a temporary folder: {error}"))
        .help("TMPDIR says where that is")
}
