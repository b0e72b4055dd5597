//! A new project, from the URL of a database.

mod source;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use scrim_catalog::{Project, ProjectOptions, Secret, obfuscate};
use serde_json::json;
pub use source::Source;

use crate::{choose_service, files, import, names};

pub const ENVIRONMENT_FILE: &str = "environment.json";
const CONFIG_FILE: &str = "project-config.json";
const IGNORE_FILE: &str = ".gitignore";

/// A client that connects to one of these does not get the service of that name.
const RESERVED_NAMES: [&str; 4] = [scrim_planner::NEUTRAL_DATABASE, "pg_catalog", "information_schema", "pg_temp"];

pub struct Created {
    pub service: String,
    pub tables: usize,
    pub relationships: usize,
    /// What was left out.
    pub notes: Vec<String>,
}

/// The project is built in a temporary folder first, so that a source which cannot be read leaves nothing behind.
pub async fn create(home: &Path, source: &Source, mut request: import::Request) -> Result<Created> {
    ensure!(!home.join(CONFIG_FILE).exists(), "{} is a project already: `scrim import` adds to it", home.display());
    let service = request.service.get_or_insert_with(|| service_name(&source.database)).clone();
    names::check_file_name("service", &service)?;
    let variable = service.to_uppercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_") + "_PASSWORD";
    let password = source.password.as_ref().map(|password| as_variable(password.expose()));

    let draft = tempfile::tempdir().context("cannot make a temporary folder")?;
    let (config, connection) =
        (draft.path().join(CONFIG_FILE), draft.path().join(format!("metadata/rdbms/{service}.json")));
    files::write_json(
        &config,
        &json!({"metadataBaseFolder": "${PROJECT_HOME}/metadata", "config": {"variables": []}}),
        false,
    )?;
    files::write_json(&connection, &source.connection(&service, &variable)?, false)?;
    let process_environment = Vec::from_iter(password.iter().map(|value| (variable.clone(), Secret::new(value))));
    let options = ProjectOptions { process_environment, ..ProjectOptions::new(draft.path()) };
    let project = Project::open(&options)?;
    if let Some(Err(problem)) = project.connection(&service) {
        anyhow::bail!("the source's URL cannot be used: {}", problem.message);
    }
    let mut import = import::propose(&project, &request).await?;
    let notes = std::mem::take(&mut import.notes);
    let drafted = [connection].into_iter().chain(import.accept()?).chain([config]);
    let drafted: Vec<_> = drafted
        .map(|file| Ok((home.join(file.strip_prefix(draft.path())?), fs::read(&file)?)))
        .collect::<Result<_>>()?;
    let project = Project::open(&options)?;
    let (_, model) = choose_service(&project, None)?;

    let environment = home.join(ENVIRONMENT_FILE);
    let mut targets = drafted.iter().map(|(file, _): &(PathBuf, _)| file).chain([&environment]);
    if let Some(file) = targets.find(|file| file.symlink_metadata().is_ok()) {
        anyhow::bail!("{} exists already, so nothing was written", file.display());
    }
    ignore_environment(&home.join(IGNORE_FILE))?;
    let variables =
        password.map(|value| json!({"name": variable, "value": value, "description": "The source's password"}));
    files::create_private(&environment, format!("{:#}\n", json!({"variables": Vec::from_iter(variables)})))?;
    drafted.iter().try_for_each(|(file, content)| files::create(file, content))?;
    Ok(Created { service, tables: model.cards().len(), relationships: model.relationships().len(), notes })
}

fn service_name(database: &str) -> String {
    let name = names::as_file_name(database.trim()).replace(['$', '%', '#'], "_");
    if RESERVED_NAMES.contains(&&*name.to_lowercase()) { name + "_db" } else { name }
}

/// A password that Hop would read as a variable, or as encoded already, is encoded.
fn as_variable(password: &str) -> String {
    let is_marked = ["${", "$[", "%%", "#{"].iter().any(|mark| password.contains(mark));
    let is_prefixed = ["Encrypted ", "AES ", "AES2 "].iter().any(|prefix| password.starts_with(prefix));
    if is_marked || is_prefixed { obfuscate(password) } else { password.to_owned() }
}

/// What the file says already is kept.
fn ignore_environment(file: &Path) -> Result<()> {
    let mut content =
        if file.exists() { fs::read(file).with_context(|| file.display().to_string())? } else { Vec::new() };
    if content.last().is_some_and(|&last| last != b'\n') {
        content.push(b'\n');
    }
    content.extend(format!("/{ENVIRONMENT_FILE}\n").bytes());
    Ok(files::replace(file, content)?)
}
