//! A private temporary folder that is gone however the run ends.
//!
//! A signal runs no destructor, and a handler cannot catch every signal. So another process waits
//! for this one to end, and then removes the folder.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub(crate) struct Scratch {
    folder: TempDir,
    /// A shell that removes the folder when its input closes, which happens even if we are killed.
    sweeper: Child,
}

impl Scratch {
    /// Creates a folder in `place` whose name starts with `prefix`.
    pub(crate) fn new(place: &Path, prefix: &str) -> io::Result<Scratch> {
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(place)?;
        let sweeper = Command::new("/bin/sh")
            .args(["-c", r#"trap '' HUP INT TERM; read -r _; command -p rm -rf -- "$1""#, "sh"])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Scratch { folder, sweeper })
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A line wakes the sweeper. Closing its input would not, if a forked child holds that open
        // too.
        if let Some(input) = &mut self.sweeper.stdin {
            input.write_all(b"\n").ok();
        }
        // Dropping `folder` afterwards removes whatever is left.
        self.sweeper.wait().ok();
    }
}
