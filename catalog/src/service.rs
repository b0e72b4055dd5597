//! Source model services: each publishes one model as a schema.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::{Files, local_path};
use crate::json::{Document, Object};
use crate::metadata::Metadata;
use crate::{Fault, Model, Problem};

const DEFAULT_ROW_LIMIT: u64 = 10_000;
const MAX_ROW_LIMIT: u64 = 100_000;
const MAX_MODEL_MEBIBYTES: u64 = 256;

#[derive(Clone, Debug)]
pub struct Service {
    /// The name of its file, which is the name of the schema.
    pub name: String,
    pub file: PathBuf,
    pub description: String,
    /// For a statement with no limit of its own. Never above `max_row_limit`.
    pub default_row_limit: Option<u64>,
    pub max_row_limit: Option<u64>,
    /// Whether cards and columns are listed. They answer queries either way.
    pub allow_schema_metadata: bool,
    pub model: Result<Arc<Model>, Problem>,
}

/// Reads services. Two that publish one file share its model.
pub(crate) struct ServiceReader<'a> {
    metadata: &'a Metadata,
    files: &'a mut Files,
    models: HashMap<PathBuf, Result<Arc<Model>, Problem>>,
}

impl<'a> ServiceReader<'a> {
    pub fn new(metadata: &'a Metadata, files: &'a mut Files) -> Self {
        Self { metadata, files, models: HashMap::new() }
    }

    /// `None` for a disabled service. One whose file is unreadable may be enabled, so it is kept, as broken.
    pub fn read(&mut self, name: &str, file: &Path) -> Option<Service> {
        let service = Document::read(self.files, file).and_then(|document| self.enabled(name, file, document.root()));
        service.unwrap_or_else(|fault| {
            Some(Service {
                name: name.to_owned(),
                file: file.to_owned(),
                description: String::new(),
                default_row_limit: Some(DEFAULT_ROW_LIMIT),
                max_row_limit: Some(MAX_ROW_LIMIT),
                allow_schema_metadata: false,
                model: Err(fault.in_file(file)),
            })
        })
    }

    fn enabled(&mut self, name: &str, file: &Path, root: Object) -> Result<Option<Service>, Fault> {
        if !root.flag("enabled")? {
            return Ok(None);
        }
        let limit = |key, default| root.count(key, default).map(|rows| (rows > 0).then_some(rows));
        let max_row_limit = limit("maxRowLimit", MAX_ROW_LIMIT)?;
        Ok(Some(Service {
            name: name.to_owned(),
            file: file.to_owned(),
            description: root.text("description")?,
            default_row_limit: limit("defaultRowLimit", DEFAULT_ROW_LIMIT)?.into_iter().chain(max_row_limit).min(),
            max_row_limit,
            allow_schema_metadata: root.flag("allowSchemaMetadata")?,
            model: model_file(root, self.metadata)
                .map_err(|fault| fault.in_file(file))
                .and_then(|path| self.model(path)),
        }))
    }

    fn model(&mut self, file: PathBuf) -> Result<Arc<Model>, Problem> {
        let mut read = |file: &PathBuf| {
            let bytes = self.files.read(file, MAX_MODEL_MEBIBYTES);
            let model = bytes.and_then(|bytes| Model::read(file, &bytes, self.metadata, self.files));
            model.map(Arc::new).map_err(|fault| fault.in_file(file))
        };
        // A policy holds on a model, however the services spell its path.
        let identity = file.canonicalize().unwrap_or_else(|_| file.clone());
        let model = self.models.entry(identity).or_insert_with(|| read(&file)).clone();
        self.files.watch(&file);
        model
    }
}

fn model_file(root: Object, metadata: &Metadata) -> Result<PathBuf, Fault> {
    const KEY: &str = "modelFilename";
    match root.resolved(KEY, &metadata.variables)?.trim() {
        "" => Err(Fault::error("no model file is named").remedy("give the path of an .hsm file")),
        name => local_path(name),
    }
    .map_err(|fault| root.blame(KEY, fault))
}
