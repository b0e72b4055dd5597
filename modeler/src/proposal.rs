//! What a command would change, for its user to accept.

use std::path::{Path, PathBuf};

use scrim_catalog::Problem;
use serde_json::Value;

use crate::document::Document;
use crate::files;

#[derive(Default)]
pub struct Proposal {
    /// What accepting it does, a line each.
    pub changes: Vec<String>,
    /// What was found and is left as it is.
    pub notes: Vec<String>,
    /// What could not be done. The rest is sound without it.
    pub failures: Vec<String>,
    /// It replaces no file.
    pub is_new: bool,
    /// A file comes after those that it refers to, so a running server finds a sound project at every step.
    writes: Vec<(PathBuf, Write)>,
}

enum Write {
    Json {
        content: Value,
        may_replace: bool,
    },
    Model(Document),
    Bytes(Vec<u8>),
    /// If it is new, only its owner may read it.
    Private(Value),
}

impl Proposal {
    pub(crate) fn write_json(&mut self, file: PathBuf, content: Value, may_replace: bool) {
        self.writes.push((file, Write::Json { content, may_replace }));
    }

    pub(crate) fn write_model(&mut self, file: &Path, document: Document) {
        self.writes.push((file.to_owned(), Write::Model(document)));
    }

    pub(crate) fn write_bytes(&mut self, file: PathBuf, content: Vec<u8>) {
        self.writes.push((file, Write::Bytes(content)));
    }

    pub(crate) fn write_private(&mut self, file: PathBuf, content: Value) {
        self.writes.push((file, Write::Private(content)));
    }

    pub(crate) fn followed_by(mut self, later: Self) -> Self {
        self.is_new = later.is_new && self.writes.iter().all(|(file, _)| !file.exists());
        self.changes.extend(later.changes);
        self.notes.extend(later.notes);
        self.failures.extend(later.failures);
        self.writes.extend(later.writes);
        self
    }

    /// Gives the files that it wrote.
    pub fn accept(self) -> Result<Vec<PathBuf>, Problem> {
        let write = |(file, write): (PathBuf, Write)| {
            match write {
                Write::Json { content, may_replace } => files::write_json(&file, &content, may_replace)?,
                Write::Bytes(content) => files::replace(&file, content)?,
                Write::Private(content) if file.exists() => files::write_json(&file, &content, true)?,
                Write::Private(content) => files::create_private(&file, format!("{content:#}\n"))?,
                Write::Model(document) => document.save(&file)?,
            }
            Ok(file)
        };
        self.writes.into_iter().map(write).collect()
    }
}
