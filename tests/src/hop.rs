//! Writes Hop projects.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::PASSWORD;
use crate::servers::LOGIN;

/// The element of each kind of card, with that of its list.
const SECTIONS: [(&str, &str); 6] = [
    ("table", "tables"),
    ("relationship", "relationships"),
    ("query", "queries"),
    ("json-source", "json-sources"),
    ("masking-source", "masking-sources"),
    ("pipeline-source", "pipeline-sources"),
];

pub struct Project(TempDir);

impl Default for Project {
    fn default() -> Self {
        // Beside the binaries, since a project that all tests share is never dropped.
        let project = Self(TempDir::new_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap());
        project.write("project-config.json", "{}");
        project
    }
}

impl Project {
    pub fn home(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let file = self.home().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        file
    }

    /// `name` is the kind, a slash and the object's name.
    pub fn metadata(&self, name: &str, content: &Value) {
        self.write(&format!("metadata/{name}.json"), format!("{content:#}"));
    }

    /// `kind` is `POSTGRESQL` or `MARIADB`, and `options` are the driver's, as in a URL.
    pub fn server(&self, name: &str, kind: &str, port: u16, database: &str, options: &str) {
        let url = format!("jdbc:{}://127.0.0.1:{port}/{database}{options}", kind.to_lowercase());
        self.metadata(
            &format!("rdbms/{name}"),
            &json!({"rdbms": {kind: {"manualUrl": url, "username": LOGIN, "password": PASSWORD}}}),
        );
    }

    /// Makes the database too.
    pub fn sqlite(&self, name: &str, sql: &str) -> rusqlite::Connection {
        self.metadata(
            &format!("rdbms/{name}"),
            &json!({"rdbms": {"SQLITE": {"databaseName": format!("${{PROJECT_HOME}}/{name}.db")}}}),
        );
        let database = rusqlite::Connection::open(self.home().join(format!("{name}.db"))).unwrap();
        database.execute_batch(&format!("PRAGMA synchronous = off; {sql}")).unwrap();
        database
    }

    /// Listed, and without row limits.
    pub fn service(&self, name: &str, cards: &[String]) {
        self.service_with(name, cards, &json!({}));
    }

    pub fn service_with(&self, name: &str, cards: &[String], settings: &Value) {
        let section = |(item, list): (&str, &str)| {
            tag(
                list,
                &cards
                    .iter()
                    .filter(|card| card.starts_with(&format!("<{item}>")))
                    .map(|card| format!("\n{card}"))
                    .collect::<String>(),
            )
        };
        self.write(&format!("{name}.hsm"), tag("source-model", &SECTIONS.map(section).concat()));
        let model = format!("${{PROJECT_HOME}}/{name}.hsm");
        let mut service = json!({"enabled": true, "allowSchemaMetadata": true, "defaultRowLimit": 0, "maxRowLimit": 0, "modelFilename": model});
        service.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        self.metadata(&format!("source-model-service/{name}"), &service);
    }

    pub fn services(&self) -> Vec<String> {
        let files = fs::read_dir(self.home().join("metadata/source-model-service")).unwrap();
        files.map(|file| file.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned()).collect()
    }
}

pub fn tag(name: &str, xml: &str) -> String {
    format!("<{name}>{xml}</{name}>")
}

pub fn text(name: &str, content: &str) -> String {
    tag(name, &content.replace('&', "&amp;").replace('<', "&lt;"))
}

/// Adds elements to a card, ahead of its own, so that they count.
pub fn with(card: &str, xml: &str) -> String {
    card.replacen('>', &format!(">{xml}"), 1)
}

pub fn hidden(card: &str) -> String {
    with(card, &text("hidden", "Y"))
}

/// Columns as words: `name`, `name:HopType`, with `*` after a column of the key and `=pattern` for a mask.
pub(crate) fn columns(item: &str, words: &str) -> String {
    let mut keys = 0;
    let column = |word: &str| {
        let (word, pattern) = word.split_once('=').unwrap_or((word, ""));
        let (name, hop_type) =
            word.trim_end_matches('*').split_once(':').unwrap_or((word.trim_end_matches('*'), "String"));
        keys += u32::from(word.ends_with('*'));
        let position = if word.ends_with('*') { keys } else { 0 };
        tag(
            item,
            &[
                text("name", name),
                text("hopType", hop_type),
                text("primaryKeyPosition", &position.to_string()),
                text("patternName", pattern),
            ]
            .concat(),
        )
    };
    tag(&format!("{item}s"), &words.split_whitespace().map(column).collect::<String>())
}

pub fn table(name: &str, connection: &str, column_words: &str) -> String {
    tag("table", &[text("name", name), text("databaseName", connection), columns("column", column_words)].concat())
}

/// `parent` is the kind, a colon and the name.
pub fn masking(name: &str, parent: &str, field_words: &str) -> String {
    let (kind, parent) = parent.split_once(':').unwrap();
    tag(
        "masking-source",
        &[
            text("name", name),
            text("parentSourceKind", kind),
            text("parentSourceName", parent),
            columns("field", field_words),
        ]
        .concat(),
    )
}

/// Each end is a table card, a dot and a column.
pub fn relationship(child: &str, parent: &str) -> String {
    let end = |side: &str, end: &str| {
        let (card, column) = end.split_once('.').unwrap();
        text(&format!("{side}TableName"), card)
            + &tag(&format!("{side}_columns"), &text(&format!("{side}_column"), column))
    };
    tag("relationship", &(end("child", child) + &end("parent", parent)))
}

pub fn free_sql(name: &str, sql: &str) -> String {
    tag("query", &[text("name", name), text("generationMode", "FREE_SQL"), text("freeSql", sql)].concat())
}

/// `select` has words such as `table.column`. A join is `KIND table left_column right_column`, to the driving table.
pub fn query(name: &str, driving: &str, joins: &[&str], select: &str, filter: &str) -> String {
    let join = |join: &&str| {
        let [kind, table, left, right] = join.split(' ').collect::<Vec<_>>()[..] else {
            panic!("a join has four words")
        };
        let keys =
            tag("left_columns", &text("left_column", left)) + &tag("right_columns", &text("right_column", right));
        tag("join", &[text("joinType", kind), text("tableName", table), keys].concat())
    };
    let column = |word: &str| {
        word.split_once('.')
            .map(|(table, column)| tag("column", &(text("tableName", table) + &text("columnName", column))))
            .unwrap()
    };
    let lists = tag("joins", &joins.iter().map(join).collect::<String>())
        + &tag("columns", &select.split_whitespace().map(column).collect::<String>());
    tag("query", &[text("name", name), text("drivingTableName", driving), text("whereClause", filter), lists].concat())
}

/// A field is `name` for a pass-through column, or `name:HopType=path`.
pub fn json(name: &str, parent: &str, document: &str, fields: &str) -> String {
    let field = |word: &str| match word.split_once(':').and_then(|(name, rest)| Some((name, rest.split_once('=')?))) {
        Some((name, (ty, path))) => {
            tag("field", &[text("name", name), text("hopType", ty), text("path", path)].concat())
        }
        None => tag("field", &(text("name", word) + &text("passThrough", "Y"))),
    };
    let (kind, parent) = parent.split_once(':').unwrap();
    let settings = [
        ("name", name),
        ("parentSourceKind", kind),
        ("parentSourceName", parent),
        ("jsonFieldName", document),
        ("ignoreMissingPath", "Y"),
        ("defaultPathLeafToNull", "Y"),
    ];
    let fields = tag("fields", &fields.split(' ').map(field).collect::<String>());
    tag("json-source", &(settings.map(|(name, value)| text(name, value)).concat() + &fields))
}
