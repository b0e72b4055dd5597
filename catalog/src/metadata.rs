//! The objects in the metadata folders that models refer to by name.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::datavault::{Keys, MacroLibrary};
use crate::feed::DataCatalog;
use crate::files::{Files, local_path};
use crate::json::{Document, Object};
use crate::password::{AES_KEY, AES_KEY_FILE, SEED};
use crate::variables::Resolver;
use crate::{Configuration, Connection, Fault, Locator, ObjectStore, Pattern, Problem, Profile, Secret, Variables};

/// Everything that a model's cards can refer to.
#[derive(Debug)]
pub(crate) struct Metadata {
    pub variables: Variables,
    pub connections: Registry<Connection>,
    pub patterns: Registry<Pattern>,
    pub configurations: Registry<Configuration>,
    pub type_profiles: Registry<Profile>,
    pub catalogs: Registry<DataCatalog>,
    pub vault_configurations: Registry<Keys>,
    pub business_configurations: Registry<Keys>,
    pub macro_libraries: Registry<MacroLibrary>,
    /// S3 connections, and MinIO ones.
    stores: Arc<[Registry<ObjectStore>; 2]>,
}

impl Metadata {
    pub fn load(mut variables: Variables, folders: &[PathBuf], files: &mut Files) -> Result<Self, Problem> {
        for (name, file) in list(folders, "variable-resolver", files)? {
            let resolver =
                Document::read(files, &file).and_then(|document| Resolver::read(document.root(), &variables));
            variables.resolvers.insert(name, resolver.map_err(|fault| fault.in_file(&file)));
        }
        variables.decoder.seed = variables.secret(SEED).map_err(|fault| fault.about(SEED));
        if let Some(key) = aes_key(&variables, files).transpose() {
            variables.decoder.aes_key = key;
        }
        let connections = Registry::load("connection", "rdbms", folders, files, |name, file, root| {
            Connection::read(name, file, root, &variables)
        })?;
        let patterns = Registry::load("masking pattern", "masking-pattern", folders, files, |name, file, root| {
            Pattern::read(name, file, root, &variables, &connections)
        })?;
        let configurations =
            Registry::load("configuration", "source-model-configuration", folders, files, |_, _, root| {
                Configuration::read(|key| root.text(key))
            })?;
        let type_profiles =
            Registry::load("data type mapping", "data-type-mapping", folders, files, |_, _, root| Profile::read(root))?;
        let catalogs = Registry::load("data catalog", "data-catalog", folders, files, |_, _, root| {
            DataCatalog::read(root, &variables)
        })?;
        let mut keys =
            |kind| Registry::load("configuration", kind, folders, files, |_, file, root| Keys::of_json(file, root));
        let (vault_configurations, business_configurations) =
            (keys("data-vault-configuration")?, keys("business-vault-configuration")?);
        let macro_libraries = Registry::load("macro library", "jinja-macro-library", folders, files, |_, _, root| {
            MacroLibrary::read(root)
        })?;
        let credential_files = RefCell::new(Files::default());
        let s3 = Registry::load("S3 connection", "S3ConnectionDefinition", folders, files, |_, _, root| {
            ObjectStore::read_s3(root, &variables, &mut credential_files.borrow_mut())
        })?;
        credential_files.into_inner().into_paths().iter().for_each(|file| files.watch(file));
        let minio = Registry::load("MinIO connection", "MinioConnectionDefinition", folders, files, |_, _, root| {
            ObjectStore::read_minio(root, &variables)
        })?;
        Ok(Self {
            variables,
            connections,
            patterns,
            configurations,
            type_profiles,
            catalogs,
            vault_configurations,
            business_configurations,
            macro_libraries,
            stores: Arc::new([s3, minio]),
        })
    }

    pub fn locator(&self) -> Locator {
        Locator { variables: self.variables.clone(), stores: self.stores.clone() }
    }
}

fn aes_key(variables: &Variables, files: &mut Files) -> Result<Option<Secret>, Fault> {
    if let Some(key) = variables.secret(AES_KEY).map_err(|fault| fault.about(AES_KEY))? {
        return Ok(Some(key));
    }
    let read = |name: Option<Secret>| name.map(|name| files.read_text(&local_path(name.expose())?, 1)).transpose();
    let content = variables.secret(AES_KEY_FILE).and_then(read).map_err(|fault| fault.about(AES_KEY_FILE))?;
    Ok(content.map(|text| Secret::new(text.trim_end_matches(['\r', '\n']))))
}

/// The files of one kind, by name. References are looked up here and never joined to a path, so none can leave
/// the folder.
pub(crate) fn list(folders: &[PathBuf], kind: &str, files: &mut Files) -> Result<BTreeMap<String, PathBuf>, Problem> {
    let mut found = BTreeMap::new();
    for folder in folders.iter().map(|folder| folder.join(kind)) {
        for file in files.list(&folder).map_err(|fault| fault.in_file(&folder))? {
            let name = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
            // macOS leaves a `._name` companion beside each file that it copies to a foreign disk.
            if let Some(name) = name.filter(|name| !name.is_empty() && !name.starts_with("._")) {
                found.insert(name.to_owned(), file.clone());
            }
        }
    }
    Ok(found)
}

/// The objects of one kind, each sound or broken by itself.
#[derive(Debug)]
pub(crate) struct Registry<T> {
    noun: &'static str,
    kind: &'static str,
    entries: BTreeMap<String, Entry<T>>,
}

#[derive(Debug)]
struct Entry<T> {
    object: Result<Arc<T>, Problem>,
    is_used: AtomicBool,
}

impl<T> Registry<T> {
    fn load(
        noun: &'static str,
        kind: &'static str,
        folders: &[PathBuf],
        files: &mut Files,
        read: impl Fn(&str, &Path, Object) -> Result<T, Fault>,
    ) -> Result<Self, Problem> {
        let mut entries = BTreeMap::new();
        for (name, file) in list(folders, kind, files)? {
            let object = Document::read(files, &file).and_then(|document| read(&name, &file, document.root()));
            let object = object.map(Arc::new).map_err(|fault| fault.in_file(&file));
            entries.insert(name, Entry { object, is_used: AtomicBool::new(false) });
        }
        Ok(Self { noun, kind, entries })
    }

    pub fn get(&self, name: &str) -> Option<Result<&Arc<T>, &Problem>> {
        self.entries.get(name).map(|entry| entry.object.as_ref())
    }

    /// Follows a reference. Errors quote it as `written`, since `name` may be the value of a variable.
    pub fn require(&self, name: &str, written: &str) -> Result<Arc<T>, Fault> {
        self.entries.get(name).inspect(|entry| entry.is_used.store(true, Ordering::Relaxed));
        self.borrow(name, written)
    }

    /// The same for what is not served, so that a fault of the object is not counted as one of the project.
    pub fn borrow(&self, name: &str, written: &str) -> Result<Arc<T>, Fault> {
        let Self { noun, kind, entries } = self;
        let entry = entries.get(name).ok_or_else(|| {
            Fault::error(format!("{noun} {written:?} is not found"))
                .remedy(format!("correct the name, or add its file to the metadata folder {kind}"))
        })?;
        entry.object.clone().map_err(|cause| Fault::caused_by(format!("{noun} {written:?} cannot be used"), &cause))
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.entries.get(name).is_some_and(|entry| entry.is_used.load(Ordering::Relaxed))
    }

    /// Each object, and whether anything refers to it.
    pub fn iter(&self) -> impl Iterator<Item = (Result<&Arc<T>, &Problem>, bool)> {
        self.entries.values().map(|entry| (entry.object.as_ref(), entry.is_used.load(Ordering::Relaxed)))
    }
}
