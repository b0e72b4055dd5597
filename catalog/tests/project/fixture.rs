//! Writes projects, and the XML of their cards.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use scrim_catalog::{Model, Project, ProjectOptions, Secret};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A project with a SQLite connection `db`, a pattern `token`, and a service `shop` over `shop.hsm`.
pub struct Fixture {
    pub options: ProjectOptions,
    _folder: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let fixture =
            Self { options: ProjectOptions { home: folder.path().into(), ..Default::default() }, _folder: folder };
        fixture.write("project-config.json", "{}");
        fixture.metadata("rdbms/db", json!({"rdbms": {"SQLITE": {"databaseName": "shop.db"}}}));
        fixture.metadata("masking-pattern/token", json!({"prefix": "t-", "storage": "MEMORY"}));
        fixture.metadata(
            "source-model-service/shop",
            json!({"enabled": true, "modelFilename": "${PROJECT_HOME}/shop.hsm"}),
        );
        fixture
    }

    /// Sets a variable of the process's environment.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.options.process_environment.push((name.into(), Secret::new(value)));
        self
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.options.home.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        file
    }

    pub fn metadata(&self, name: &str, content: Value) {
        self.write(&format!("metadata/{name}.json"), format!("{content:#}"));
    }

    pub fn open(&self) -> Project {
        Project::open(&self.options).unwrap()
    }

    /// Writes the model, one card to a line, and reads it back.
    pub fn model(&self, cards: &[String]) -> Arc<Model> {
        let section = |list: &str, item: &str| {
            let items = cards.iter().filter(|card| card.starts_with(&format!("<{item}>")));
            tag(list, &items.map(|card| format!("\n{card}")).collect::<String>())
        };
        let sections = [
            section("tables", "table"),
            section("relationships", "relationship"),
            section("queries", "query"),
            section("json-sources", "json-source"),
            section("masking-sources", "masking-source"),
            section("pipeline-sources", "pipeline-source"),
        ];
        self.write("shop.hsm", tag("source-model", &sections.concat()));
        self.open().service("shop").unwrap().model.clone().unwrap()
    }

    /// What `check` reports, a problem to a line.
    pub fn report(&self) -> String {
        self.open().check().iter().map(|problem| format!("{}: {}\n", problem.severity, problem.message)).collect()
    }
}

pub fn tag(name: &str, content: &str) -> String {
    format!("<{name}>{content}</{name}>")
}

/// `a=1 b=2` as `<a>1</a><b>2</b>`.
pub fn tags(pairs: &str) -> String {
    pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap()).map(|(name, text)| tag(name, text)).collect()
}

pub fn list(name: &str, item: &str, items: &[&str]) -> String {
    tag(name, &items.iter().map(|pairs| tag(item, &tags(pairs))).collect::<String>())
}

/// A table on `db` with the columns `id` (its key), `owner` and `Email`. What `extra` sets comes first, and so counts.
pub fn table(name: &str, extra: &str) -> String {
    let columns = ["name=id hopType=5 primaryKeyPosition=1", "name=owner hopType=5", "name=Email hopType=2 length=80"];
    tag("table", &[extra, &tag("name", name), &tags("databaseName=db"), &list("columns", "column", &columns)].concat())
}

pub fn masking(settings: &str, fields: &[&str]) -> String {
    tag("masking-source", &(tags(settings) + &list("fields", "field", fields)))
}

pub fn json_card(settings: &str, fields: &[&str]) -> String {
    tag("json-source", &(tags(settings) + &list("fields", "field", fields)))
}

pub fn query(settings: &str, extra: &str, columns: &[&str]) -> String {
    tag("query", &(tags(settings) + extra + &list("columns", "column", columns)))
}

/// Why the card of this name cannot be served.
pub fn failure(model: &Model, name: &str) -> String {
    model.model_names().exact(name).unwrap().definition.as_ref().unwrap_err().to_string()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
