//! Writes files so that a reader, or a crash, finds the old content or the new and never a part.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use scrim_catalog::{Fault, Problem};
use tempfile::NamedTempFile;

/// Before the process's umask.
const SHARED: u32 = 0o666;
const PRIVATE: u32 = 0o600;

/// Fails if the file exists. Missing folders are made.
pub fn create(file: &Path, content: impl AsRef<[u8]>) -> Result<(), Problem> {
    create_with_mode(file, content.as_ref(), SHARED)
}

/// As [`create`], for a file that only its owner may read.
pub fn create_private(file: &Path, content: impl AsRef<[u8]>) -> Result<(), Problem> {
    create_with_mode(file, content.as_ref(), PRIVATE)
}

/// Creates the file, or takes its place. Its permissions stay, and so does a link that leads to it.
pub fn replace(file: &Path, content: impl AsRef<[u8]>) -> Result<(), Problem> {
    let write = || {
        let target = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
            return Err(io::Error::other("it is read-only, or not a plain file"));
        }
        let staged = stage(&target, content.as_ref(), if old.is_some() { PRIVATE } else { SHARED })?;
        old.map_or(Ok(()), |old| staged.as_file().set_permissions(old.permissions()))?;
        staged.persist(&target).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| unwritable(file, &error))
}

/// [`replace`] if the user asked for that, and else [`create`].
pub fn write(file: &Path, content: impl AsRef<[u8]>, may_replace: bool) -> Result<(), Problem> {
    if may_replace { replace(file, content) } else { create(file, content) }
}

pub fn write_json(file: &Path, content: &serde_json::Value, may_replace: bool) -> Result<(), Problem> {
    write(file, format!("{content:#}\n"), may_replace)
}

fn create_with_mode(file: &Path, content: &[u8], mode: u32) -> Result<(), Problem> {
    let created = stage(file, content, mode).and_then(|staged| Ok(staged.persist_noclobber(file)?));
    created.map(drop).map_err(|error| match file.symlink_metadata() {
        Ok(_) => Fault::error("the file exists already, and is left as it is").in_file(file),
        Err(_) => unwritable(file, &error),
    })
}

/// Beside the target, since a rename is atomic only within one file system.
fn stage(target: &Path, content: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    fs::create_dir_all(folder)?;
    let mut staged =
        tempfile::Builder::new().prefix(".scrim-").permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    staged.write_all(content)?;
    staged.as_file().sync_data()?;
    Ok(staged)
}

fn unwritable(file: &Path, error: &io::Error) -> Problem {
    Fault::error(format!("cannot write the file: {error}")).in_file(file)
}
