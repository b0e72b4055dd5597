//! Brings a source's tables into a model, and later brings the model up to date.
//!
//! Three things are compared: the source, the model, and the `baseline` of the last import. What changed at the
//! source since then is taken over, unless the modeller changed the same thing. `table` does that for one card,
//! `cards` for the tables that have none, and `links` for the foreign keys.

pub(crate) mod baseline;
mod cards;
mod links;
mod table;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use baseline::{Baseline, Seen};
use scrim_catalog::{Card, Column, Connection, Definition, Model, Project};
use scrim_sources::{Schema, SchemaTable};
use serde_json::json;

use crate::document::{Document, Node, is_xml_character};
use crate::{Proposal, choose_service, columns, names};

#[derive(Default)]
pub struct Request {
    /// One that does not exist is made, with a new model.
    pub service: Option<String>,
    pub connection: Option<String>,
    /// Is read in place of one of the project's.
    pub new_connection: Option<Arc<Connection>>,
    pub schemas: Vec<String>,
    /// Names, perhaps after a schema and a dot, in which `*` stands for any text.
    pub tables: Vec<String>,
    /// Goes before the names of new cards.
    pub prefix: String,
    /// Also brings in the tables, columns and foreign keys that the model leaves out.
    pub all: bool,
}

/// A table of the source, and what the model has of it.
struct Entry<'a> {
    table: &'a SchemaTable,
    columns: Vec<Column>,
    seen: Option<&'a Seen>,
    is_asked_for: bool,
    cards: Vec<&'a Card>,
    /// The name of the card that it is about to get.
    new_card: Option<String>,
}

pub async fn propose(project: &Project, request: &Request) -> Result<Proposal> {
    let new_service = new_service(project, request)?;
    let model = new_service.is_none().then(|| choose_service(project, request.service.as_deref())).transpose()?;
    let model = model.map(|(_, model)| model);
    let connection = connection(project, model, request)?;
    let (file, mut document) = match (model, &new_service) {
        (Some(model), _) => (model.file().to_owned(), Document::read(model.file())?),
        (None, name) => new_model(project, name.as_deref().unwrap_or_default(), connection)?,
    };
    let baseline = if model.is_some() { Baseline::read(&file)? } else { Baseline::default() };
    let own: Vec<_> = model.iter().flat_map(|model| model.cards()).filter_map(|card| on(card, connection)).collect();
    let in_any_database = !request.schemas.is_empty() || own.iter().any(|(_, table)| table.schema.is_some());
    let schema = Schema::read(connection, in_any_database).await?;

    let mut proposal = Proposal::default();
    let entry = |table| Entry::new(table, baseline.get(&connection.name, table));
    let mut entries: Vec<_> = schema.tables.iter().map(entry).collect();
    for (card, table) in own {
        match schema.position(table.schema.as_deref(), &table.name) {
            Some(position) => entries[position].cards.push(card),
            None => {
                proposal.notes.push(format!("{}: its table is gone from the source, and the card is kept", card.name))
            }
        }
    }
    cards::select(&mut entries, request, connection)?;
    cards::name(&mut entries, model, request, &mut proposal);
    ensure!(
        model.is_some() || entries.iter().any(|entry| entry.new_card.is_some()),
        "the source has no table to import"
    );

    for (model, entry) in model.into_iter().flat_map(|model| entries.iter().map(move |entry| (model, entry))) {
        for card in entry.cards.iter().filter(|_| entry.is_asked_for) {
            table::Update { model, card, entry, root: &mut document.root, proposal: &mut proposal }.run(request.all)?;
        }
    }
    let links = links::find(&entries, &schema);
    cards::add(&mut document.root, &entries, &links, model, connection, &mut proposal)?;
    let foreign_keys = links::add(&mut document.root, &entries, &links, model, request.all, &mut proposal);

    let mut baseline = baseline.clone();
    for (entry, keys) in entries.iter().zip(foreign_keys).filter(|(entry, _)| entry.is_asked_for && entry.has_card()) {
        baseline.set(&connection.name, entry.table, Seen::new(&entry.columns, keys));
    }
    if !proposal.changes.is_empty() {
        proposal.write_model(&file, document);
    }
    proposal.write_json(Baseline::file(&file), serde_json::to_value(baseline)?, true);
    if let Some(name) = new_service {
        let model = names::literal(&name).with_context(|| format!("Hop cannot hold the name {name:?}"))?;
        let model = format!("${{PROJECT_HOME}}/models/{model}.hsm");
        let service = json!({"name": name, "enabled": true, "modelFilename": model, "allowSchemaMetadata": true});
        proposal.write_json(project.new_metadata_folder(SERVICES)?.join(format!("{name}.json")), service, false);
        proposal.is_new = true;
    }
    Ok(proposal)
}

const SERVICES: &str = "source-model-service";

impl<'a> Entry<'a> {
    fn new(table: &'a SchemaTable, seen: Option<&'a Seen>) -> Self {
        let can_be_written =
            |column: &Column| !column.name.trim().is_empty() && column.name.chars().all(is_xml_character);
        let columns = table.columns.iter().map(columns::imported).filter(can_be_written).collect();
        Self { table, columns, seen, is_asked_for: false, cards: Vec::new(), new_card: None }
    }

    fn has_card(&self) -> bool {
        self.new_card.is_some() || !self.cards.is_empty()
    }

    fn qualified_name(&self) -> String {
        format!("{}.{}", self.table.schema, self.table.name)
    }
}

fn on<'a>(card: &'a Card, connection: &Connection) -> Option<(&'a Card, &'a scrim_catalog::Table)> {
    match &card.definition {
        Ok(Definition::Table(table)) if table.connection.name == connection.name => Some((card, table)),
        _ => None,
    }
}

/// The name of the service to make, if the one that is meant does not exist.
fn new_service(project: &Project, request: &Request) -> Result<Option<String>> {
    let name = match (&request.service, &crate::source_services(project)[..]) {
        (Some(name), _) if project.service(name).is_none() => name.clone(),
        (None, []) => connection(project, None, request)?.name.clone(),
        _ => return Ok(None),
    };
    names::check_file_name("service", &name)?;
    let services = project.metadata_files(SERVICES)?;
    if let Some(file) =
        services.iter().find_map(|(own, file)| (own.to_lowercase() == name.to_lowercase()).then_some(file))
    {
        bail!("{} is a service of that name, but disabled or spelt in another case", file.display());
    }
    Ok(Some(name))
}

fn new_model(project: &Project, name: &str, connection: &Connection) -> Result<(PathBuf, Document)> {
    let file = project.home().join(format!("models/{name}.hsm"));
    ensure!(!file.exists(), "{} exists already, and no enabled service {name:?} serves it", file.display());
    let configuration = Node::new("configuration").with("defaultDatabase", written(&connection.name)?);
    let root = Node::new("source-model").with("name", name).with_flag("name_sync_with_filename", true);
    Ok((file, Document::new(root.with_all([configuration, Node::new("tables"), Node::new("relationships")]))))
}

fn written(name: &str) -> Result<String> {
    names::literal(name).with_context(|| format!("a model cannot hold the name {name:?}"))
}

/// The one that is named, or else the only one that the model uses, or that the project has.
fn connection<'a>(project: &'a Project, model: Option<&Model>, request: &'a Request) -> Result<&'a Arc<Connection>> {
    if let Some(connection) = &request.new_connection {
        return Ok(connection);
    }
    let known: Vec<_> = project.metadata_files("rdbms")?.into_keys().collect();
    let used = model.iter().flat_map(|model| model.cards()).filter_map(|card| match &card.definition {
        Ok(Definition::Table(table)) => Some(table.connection.name.clone()),
        _ => None,
    });
    let used = Vec::from_iter(used.collect::<BTreeSet<_>>());
    let name = match (&request.connection, &used[..], &known[..]) {
        (Some(name), ..) | (None, [name], _) | (None, [], [name]) => name,
        _ => bail!("choose among the connections {known:?} with --connection"),
    };
    let found =
        project.connection(name).with_context(|| format!("there is no connection {name:?}; the project has {known:?}"));
    Ok(found?.map_err(Clone::clone)?)
}
