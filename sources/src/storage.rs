//! Data files, on this machine or in S3-compatible storage.
//!
//! Every call blocks, and belongs on one of a runtime's blocking threads. No error names a path or a host.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::path::Path as Key;
use object_store::{ClientOptions, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use scrim_catalog::{Credentials, Location};
use scrim_types::{Error, Result, error};
use tokio::runtime::Handle;

const MAX_FILES: usize = 1_000_000;
const MAX_FOLDER_DEPTH: usize = 64;
/// An object is fetched in parts, so that no request stays open while a client dawdles.
const PART_BYTES: u64 = 8 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct DataFile {
    /// Its path, or its bucket and key.
    pub name: String,
    pub size: u64,
    pub modified: SystemTime,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Local(PathBuf),
    Object(Arc<dyn ObjectStore>, ObjectMeta),
}

impl DataFile {
    /// `None` if there is no such file.
    pub fn at(location: &Location) -> Result<Option<Self>> {
        match location {
            Location::Local(path) => found(fs::metadata(path))?
                .filter(fs::Metadata::is_file)
                .map(|facts| Self::local(path, &facts))
                .transpose(),
            Location::Object { store, bucket, key } => {
                let store = connect(store, bucket)?;
                match wait(store.head(&parse_key(key)?)) {
                    Err(object_store::Error::NotFound { .. }) => Ok(None),
                    head => Ok(Some(Self::object(&store, bucket, head.map_err(refused)?))),
                }
            }
        }
    }

    /// The files of a folder, in path order. A missing folder has none.
    pub fn within(location: &Location, recursive: bool) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        match location {
            Location::Local(path) => walk(path, recursive.then_some(MAX_FOLDER_DEPTH), &mut files)?,
            Location::Object { store, bucket, key } => {
                let (store, prefix) = (connect(store, bucket)?, parse_key(key)?);
                let objects = match recursive {
                    true => wait(futures::StreamExt::take(store.list(Some(&prefix)), MAX_FILES + 1).try_collect()),
                    false => wait(store.list_with_delimiter(Some(&prefix))).map(|listing| listing.objects),
                };
                files.extend(objects.map_err(refused)?.into_iter().map(|object| Self::object(&store, bucket, object)));
            }
        }
        if files.len() > MAX_FILES {
            return Err(too_many_files());
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    /// Makes a new file, for its owner alone. It is durable on return.
    pub fn create(location: &Location, content: Vec<u8>) -> Result<()> {
        match location {
            Location::Local(path) => create(path, &content).map_err(unwritable),
            Location::Object { store, bucket, key } => {
                wait(connect(store, bucket)?.put(&parse_key(key)?, content.into())).map(drop).map_err(refused)
            }
        }
    }

    /// It may be gone already.
    pub fn remove(&self) -> Result<()> {
        match &self.place {
            Place::Local(path) => match fs::remove_file(path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(error)),
                _ => Ok(()),
            },
            Place::Object(store, object) => wait(store.delete(&object.location)).map_err(refused),
        }
    }

    fn local(path: &Path, facts: &fs::Metadata) -> Result<Self> {
        let (name, modified) = (path.display().to_string(), facts.modified().map_err(failed)?);
        Ok(Self { name, size: facts.len(), modified, place: Place::Local(path.to_owned()) })
    }

    fn object(store: &Arc<dyn ObjectStore>, bucket: &str, object: ObjectMeta) -> Self {
        let name = format!("s3://{bucket}/{}", object.location);
        Self {
            name,
            size: object.size,
            modified: object.last_modified.into(),
            place: Place::Object(store.clone(), object),
        }
    }

    /// The folder, and the name within it.
    pub fn split_name(&self) -> (&str, &str) {
        self.name.rsplit_once('/').unwrap_or(("", &self.name))
    }

    pub fn open(&self) -> Result<Box<dyn Read>> {
        Ok(match &self.place {
            Place::Local(path) => Box::new(fs::File::open(path).map_err(failed)?),
            Place::Object(..) => Box::new(Download { file: self.clone(), offset: 0, part: Bytes::new() }),
        })
    }

    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        match &self.place {
            Place::Local(path) => {
                let (mut file, mut bytes) = (fs::File::open(path).map_err(failed)?, vec![0; range.clone().count()]);
                file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes)).map_err(failed)?;
                Ok(bytes.into())
            }
            Place::Object(store, object) => {
                // The tag keeps parts of two versions of an object from being read as one.
                let options =
                    GetOptions { range: Some(range.into()), if_match: object.e_tag.clone(), ..GetOptions::default() };
                wait(async { store.get_opts(&object.location, options).await?.bytes().await }).map_err(refused)
            }
        }
    }
}

fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let new_folders = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    // On a full disk, the part that was written would keep it full.
    file.write_all(content).and_then(|()| file.sync_all()).inspect_err(|_| _ = fs::remove_file(path))?;
    folder.ancestors().take(new_folders + 1).try_for_each(|folder| fs::File::open(folder)?.sync_all())
}

fn unwritable(error: io::Error) -> Error {
    match error.kind() {
        kind @ (io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
            error!(DISK_FULL, "a file cannot be written: {kind}")
        }
        kind => error!(IO_ERROR, "a file cannot be written: {kind}"),
    }
}

struct Download {
    file: DataFile,
    offset: u64,
    part: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.is_empty() && self.offset < self.file.size {
            let end = self.file.size.min(self.offset + PART_BYTES);
            self.part = self.file.read_range(self.offset..end).map_err(io::Error::other)?;
            self.offset = end;
        }
        (&mut self.part).reader().read(buffer)
    }
}

/// `levels` is how much deeper it may go, if it is to enter folders at all.
fn walk(folder: &Path, levels: Option<usize>, files: &mut Vec<DataFile>) -> Result<()> {
    for entry in found(fs::read_dir(folder))?.into_iter().flatten() {
        let path = entry.map_err(failed)?.path();
        match (found(fs::metadata(&path))?, levels) {
            _ if files.len() > MAX_FILES => return Err(too_many_files()),
            (Some(facts), _) if facts.is_file() => files.push(DataFile::local(&path, &facts)?),
            (Some(facts), Some(levels)) if facts.is_dir() => {
                let deeper = levels.checked_sub(1);
                let too_deep =
                    || error!(PROGRAM_LIMIT_EXCEEDED, "folders are nested more than {MAX_FOLDER_DEPTH} deep");
                walk(&path, Some(deeper.ok_or_else(too_deep)?), files)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn connect(store: &scrim_catalog::ObjectStore, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
    // The HTTP client takes the process's provider. It is an error only to set a second one.
    _ = crate::tls::provider().install_default();
    let mut builder = match &store.credentials {
        Credentials::Ambient => AmazonS3Builder::from_env(),
        Credentials::Anonymous => AmazonS3Builder::new().with_skip_signature(true),
        Credentials::Keys { id, secret, token } => {
            let builder =
                AmazonS3Builder::new().with_access_key_id(id.expose()).with_secret_access_key(secret.expose());
            token.iter().fold(builder, |builder, token| builder.with_token(token.expose()))
        }
    };
    if let Some(region) = &store.region {
        builder = builder.with_region(region);
    }
    if let Some(endpoint) = &store.endpoint {
        let in_host = || endpoint.replacen("://", &format!("://{bucket}."), 1);
        builder = builder.with_endpoint(if store.path_style { endpoint.clone() } else { in_host() });
    }
    let is_plain = store.endpoint.as_ref().is_some_and(|endpoint| endpoint.starts_with("http:"));
    let built = builder
        .with_bucket_name(bucket)
        .with_virtual_hosted_style_request(!store.path_style)
        .with_client_options(ClientOptions::new().with_allow_http(is_plain).with_timeout(REQUEST_TIME))
        .with_retry(RetryConfig { max_retries: 3, ..RetryConfig::default() })
        .build();
    Ok(Arc::new(built.map_err(|_| error!(IO_ERROR, "the settings of the object storage are not valid"))?))
}

fn wait<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

fn parse_key(key: &str) -> Result<Key> {
    Key::parse(key).map_err(|_| error!(IO_ERROR, "the name of an object is not valid"))
}

fn found<T>(outcome: io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some).map_err(failed),
    }
}

fn failed(error: io::Error) -> Error {
    error!(IO_ERROR, "a file cannot be read: {}", error.kind())
}

fn too_many_files() -> Error {
    error!(PROGRAM_LIMIT_EXCEEDED, "a folder holds more than {MAX_FILES} files")
}

fn refused(error: object_store::Error) -> Error {
    use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};
    match error {
        NotFound { .. } | Precondition { .. } => error!(IO_ERROR, "an object is missing, or changed while it was read"),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            error!(IO_ERROR, "the object storage refused the credentials")
        }
        _ => error!(IO_ERROR, "the object storage cannot be reached, or refused the request"),
    }
}
