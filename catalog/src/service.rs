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
const KEYS: &str = "name description enabled modelFilename defaultRowLimit maxRowLimit allowSchemaMetadata";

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

impl Service {
    /// Unlisted, and with the default limits.
    pub(crate) fn new(name: &str, file: &Path, model: Result<Arc<Model>, Problem>) -> Self {
        Self {
            name: name.to_owned(),
            file: file.to_owned(),
            description: String::new(),
            default_row_limit: Some(DEFAULT_ROW_LIMIT),
            max_row_limit: Some(MAX_ROW_LIMIT),
            allow_schema_metadata: false,
            model,
        }
    }

    /// `None` is the default, and 0 is no limit.
    pub(crate) fn with_row_limits(self, default: Option<u64>, max: Option<u64>) -> Self {
        let limit = |rows: Option<u64>, usual| Some(rows.unwrap_or(usual)).filter(|&rows| rows > 0);
        let max_row_limit = limit(max, MAX_ROW_LIMIT);
        let default_row_limit = limit(default, DEFAULT_ROW_LIMIT).into_iter().chain(max_row_limit).min();
        Self { default_row_limit, max_row_limit, ..self }
    }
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
        service.unwrap_or_else(|fault| Some(Service::new(name, file, Err(fault.in_file(file)))))
    }

    fn enabled(&mut self, name: &str, file: &Path, root: Object) -> Result<Option<Service>, Fault> {
        if !root.flag("enabled")? {
            return Ok(None);
        }
        root.check_keys(KEYS)?;
        let limits = (root.count("defaultRowLimit", DEFAULT_ROW_LIMIT)?, root.count("maxRowLimit", MAX_ROW_LIMIT)?);
        let path = model_file(root, self.metadata).map_err(|fault| fault.in_file(file));
        Ok(Some(Service {
            description: root.text("description")?,
            allow_schema_metadata: root.flag("allowSchemaMetadata")?,
            ..Service::new(name, file, path.and_then(|path| self.model(path)))
                .with_row_limits(Some(limits.0), Some(limits.1))
        }))
    }

    fn model(&mut self, file: PathBuf) -> Result<Arc<Model>, Problem> {
        // A policy holds on a model, however the services spell its path.
        let identity = file.canonicalize().unwrap_or_else(|_| file.clone());
        let model = self.models.entry(identity).or_insert_with(|| read_model(&file, self.metadata, self.files)).clone();
        self.files.watch(&file);
        model
    }
}

pub(crate) fn read_model(file: &Path, metadata: &Metadata, files: &mut Files) -> Result<Arc<Model>, Problem> {
    let model = files.read(file, MAX_MODEL_MEBIBYTES).and_then(|bytes| Model::read(file, &bytes, metadata, files));
    model.map(Arc::new).map_err(|fault| fault.in_file(file))
}

fn model_file(root: Object, metadata: &Metadata) -> Result<PathBuf, Fault> {
    const KEY: &str = "modelFilename";
    match root.resolved(KEY, &metadata.variables)?.trim() {
        "" => Err(Fault::error("no model file is named").remedy("give the path of an .hsm file")),
        name => local_path(name),
    }
    .map_err(|fault| root.blame(KEY, fault))
}
