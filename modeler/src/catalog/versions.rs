//! Tagged copies of the feeds. Nothing here changes or removes one that exists.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ring::digest;
use scrim_catalog::{Card, Definition, FeedRecord, read_json_object, staleness};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::group::Group;
use super::{Catalog, Records, VERSIONS_FOLDER, user_name};
use crate::{files, names};

const INDEX: &str = "versions.json";
/// A snapshot's folder has the time before it.
const MAX_TAG_BYTES: usize = 200;

pub struct TagRequest {
    pub tag: String,
    pub description: String,
    /// Without one, every card's feed is copied.
    pub group: Option<String>,
}

/// An entry of the index.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub tag: String,
    snapshot_id: String,
    pub created_at: Option<String>,
    pub created_by: Option<String>,
    pub description: Option<String>,
    pub record_count: Option<u64>,
    content_hash: Option<String>,
    scope: Option<Scope>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope {
    resource_definition_group: Option<String>,
}

impl Version {
    pub fn group(&self) -> Option<&str> {
        self.scope.as_ref()?.resource_definition_group.as_deref().filter(|name| !name.trim().is_empty())
    }
}

impl Catalog<'_> {
    /// The oldest first.
    pub fn versions(&self) -> Result<Vec<Version>> {
        let entries = self.index()?.remove("versions").filter(|list| !list.is_null()).unwrap_or(json!([]));
        serde_json::from_value(entries)
            .with_context(|| format!("{} is not a list of versions", self.in_versions(INDEX).display()))
    }

    pub fn version(&self, tag: &str) -> Result<Version> {
        let versions = self.versions()?;
        match Vec::from_iter(versions.iter().filter(|version| version.tag.trim() == tag.trim()))[..] {
            [version] => Ok(version.clone()),
            [] => bail!(
                "there is no version {tag:?}; the catalog has {:?}",
                Vec::from_iter(versions.iter().map(|it| &it.tag))
            ),
            _ => bail!("{} has the tag {tag:?} more than once", self.in_versions(INDEX).display()),
        }
    }

    /// Also gives a warning if the files are not those that were tagged.
    pub fn records(&self, version: &Version) -> Result<(Records, Option<String>)> {
        let Version { tag, snapshot_id, content_hash, .. } = version;
        names::check_file_name(&format!("the snapshot of version {tag:?},"), snapshot_id)?;
        let root = self.in_versions("snapshots").join(snapshot_id).join("records");
        ensure!(root.is_dir(), "version {tag:?} has lost its folder {}", root.display());
        let records = Records::under(&root)?;
        let hash = content_hash_of(&contents(&root, &records.sound)?);
        let is_edited = content_hash.as_ref().is_some_and(|tagged| *tagged != hash);
        Ok((records, is_edited.then(|| format!("the files of version {tag} do not match its contentHash"))))
    }

    /// Gives the version, and what its user should know of it.
    pub fn tag(&self, request: &TagRequest) -> Result<(Version, Vec<String>)> {
        let tag = request.tag.trim();
        names::check_file_name("tag", tag)?;
        ensure!(tag.len() <= MAX_TAG_BYTES, "tag {tag:?} is longer than {MAX_TAG_BYTES} bytes");
        let (records, warnings) = self.feeds_to_tag(request.group.as_deref())?;
        let contents = contents(&self.folder, &records)?;

        // Two commands that tag at once would each write an index that lacks the other's entry.
        let (folder, snapshots) = (self.in_versions(""), self.in_versions("snapshots"));
        let lock =
            fs::create_dir_all(&snapshots).and_then(|()| File::open(&folder)).and_then(|it| it.lock().map(|()| it));
        let _lock = lock.with_context(|| format!("cannot write in {}", folder.display()))?;
        ensure!(
            self.versions()?.iter().all(|it| it.tag.trim() != tag),
            "version {tag:?} exists already, and is never changed"
        );

        let created_at = jiff::Timestamp::now().to_string();
        let snapshot_id = format!("{}-{}", created_at.replace(':', "").replace('.', "-"), slug(tag));
        let entry = json!({
            "tag": tag, "snapshotId": snapshot_id, "createdAt": created_at, "createdBy": user_name(),
            "description": request.description, "recordCount": records.len(), "contentHash": content_hash_of(&contents),
            "scope": {
                "resourceDefinitionGroup": request.group, "namespaces": [self.namespace()],
                "recordKeys": Vec::from_iter(records.iter().map(FeedRecord::key)),
            },
        });
        // The index comes last, so a version that is listed is whole.
        let (snapshot, mut manifest) = (snapshots.join(snapshot_id), entry.clone());
        contents.iter().try_for_each(|(path, content)| files::create(&snapshot.join("records").join(path), content))?;
        manifest["recordRelativePaths"] = contents.into_iter().map(|(path, _)| path).collect();
        files::write_json(&snapshot.join("manifest.json"), &manifest, false)?;
        let mut index = self.index()?;
        let earlier = index.get("versions").and_then(Value::as_array).cloned().unwrap_or_default();
        index.insert("versions".to_owned(), earlier.into_iter().chain([entry.clone()]).collect());
        index.entry("schemaVersion").or_insert(1.into());
        files::write_json(&self.in_versions(INDEX), &index.into(), true)?;
        Ok((serde_json::from_value(entry)?, warnings))
    }

    /// Those that have a feed, or should.
    pub(super) fn cards(&self) -> impl Iterator<Item = &Card> {
        self.models.iter().flat_map(|(_, model)| model.cards())
    }

    fn feeds_to_tag(&self, group: Option<&str>) -> Result<(Vec<FeedRecord>, Vec<String>)> {
        let (names, mut warnings): (BTreeSet<_>, _) =
            match group.map(|name| Group::read(self.project, name)).transpose()? {
                Some(group) => (group.feeds.into_keys().collect(), group.warnings),
                None => (self.cards().map(|card| card.feed_name.clone()).collect(), Vec::new()),
            };
        ensure!(!names.is_empty(), "there is no feed to tag");
        let mut records = self.working_feeds()?;
        records.retain(|record| names.contains(&record.name));
        let missing: Vec<_> = names.iter().filter(|&name| !records.iter().any(|record| record.name == *name)).collect();
        if let Some(first) = missing.first() {
            bail!("feed {first:?} is not published ({} in all): run `scrim catalog publish`", missing.len());
        }
        for card in
            self.cards().filter(|card| !card.columns.is_empty() && !matches!(card.definition, Ok(Definition::File(_))))
        {
            let record = records.iter().find(|record| record.name == card.feed_name);
            warnings
                .extend(record.and_then(|it| staleness(card, &card.columns, &it.columns())).map(|stale| stale.message));
        }
        Ok((records, warnings))
    }

    fn in_versions(&self, name: &str) -> PathBuf {
        self.folder.join(VERSIONS_FOLDER).join(name)
    }

    fn index(&self) -> Result<Map<String, Value>> {
        let file = self.in_versions(INDEX);
        Ok(if file.exists() { read_json_object(&file)? } else { Map::new() })
    }
}

/// The path from `root` and the bytes of each, in the order of the paths.
fn contents(root: &Path, records: &[FeedRecord]) -> Result<Vec<(String, Vec<u8>)>> {
    let read = |record: &FeedRecord| {
        let content = fs::read(&record.file).with_context(|| format!("cannot read {}", record.file.display()))?;
        Ok((record.file.strip_prefix(root)?.to_string_lossy().into_owned(), content))
    };
    let mut contents = records.iter().map(read).collect::<Result<Vec<_>>>()?;
    contents.sort();
    Ok(contents)
}

fn content_hash_of(contents: &[(String, Vec<u8>)]) -> String {
    let mut hash = digest::Context::new(&digest::SHA256);
    for (path, content) in contents {
        hash.update(path.as_bytes());
        hash.update(content);
    }
    format!("sha256:{}", hex::encode(hash.finish()))
}

fn slug(tag: &str) -> String {
    let runs =
        tag.split(|it: char| !it.is_ascii_alphanumeric() && !matches!(it, '.' | '_')).filter(|run| !run.is_empty());
    Some(Vec::from_iter(runs).join("-").to_lowercase()).filter(|slug| !slug.is_empty()).unwrap_or("untagged".into())
}
