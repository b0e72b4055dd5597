//! Which cards read the same rows, as far as the files show. Every doubt is settled as "the same", which restricts more.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Policy, Roles, Subject};
use crate::model::same_name;
use crate::{Card, Connection, Definition, FileSet, JoinKind, Location, Model, NativeQuery, Server, Table, Target};

/// Rows outside the model.
#[derive(Clone, Copy, Debug)]
pub enum Origin<'a> {
    Table(&'a Table),
    Files(&'a FileSet),
}

impl<'a> Origin<'a> {
    /// `None` unless it is a sound table card.
    pub fn of(card: &'a Card) -> Option<Self> {
        match &card.definition {
            Ok(Definition::Table(table)) => Some(Self::Table(table)),
            Ok(Definition::File(table)) => Some(Self::Files(&table.files)),
            _ => None,
        }
    }

    pub fn may_be(&self, other: &Origin) -> bool {
        match (self, other) {
            (Self::Table(a), Origin::Table(b)) => {
                same_name(&a.name, &b.name)
                    && same_database(&a.connection, &b.connection)
                    && schema(a).zip(schema(b)).is_none_or(|(a, b)| same_name(a, b))
            }
            (Self::Files(a), Origin::Files(b)) => holds(a, b) || holds(b, a),
            _ => false,
        }
    }

    /// Whether SQL in a database's own dialect may read it, which is judged by its words.
    pub fn may_be_in(&self, connection: &Connection, sql: &str) -> bool {
        matches!(self, Self::Table(table) if mentions(sql, &table.name) && same_database(&table.connection, connection))
    }

    /// Files are named from `home`, so that the name is the same on every machine.
    pub fn name(&self, home: &Path) -> impl fmt::Display + use<> {
        match self {
            Self::Table(Table { connection, schema: Some(schema), name, .. }) => {
                format!("{}:{schema}.{name}", connection.name)
            }
            Self::Table(Table { connection, name, .. }) => format!("{}:{name}", connection.name),
            Self::Files(files) => {
                let path = path(files);
                let from_home = path.strip_prefix(canonical(home)).unwrap_or(&path).display();
                files.include.iter().fold(format!("file:{from_home}"), |folder, mask| format!("{folder}/{mask}"))
            }
        }
    }
}

/// Something that a card has a database run.
#[derive(Clone, Copy)]
pub enum SourceRead<'a> {
    Table(&'a Table),
    Query { connection: &'a Arc<Connection>, sql: &'a str },
    Condition { connection: &'a Arc<Connection>, sql: &'a str },
}

impl<'a> SourceRead<'a> {
    /// The cards beneath it have their own.
    pub fn of(model: &'a Model, card: &'a Card) -> Vec<Self> {
        let query = |NativeQuery { connection, sql, .. }: &'a NativeQuery| Self::Query { connection, sql };
        match &card.definition {
            Ok(Definition::Table(table)) => vec![Self::Table(table)],
            Ok(Definition::Pipeline(pipeline)) => pipeline.queries().map(query).collect(),
            Ok(Definition::Native(own)) => vec![query(own)],
            Ok(Definition::Visual(_)) => {
                Vec::from_iter(native_filter(model, card).map(|(connection, sql)| Self::Condition { connection, sql }))
            }
            Ok(Definition::File(_) | Definition::FreeSql(_) | Definition::Json(_) | Definition::Masking(_))
            | Err(_) => Vec::new(),
        }
    }

    pub fn connection(self) -> &'a Arc<Connection> {
        match self {
            Self::Table(Table { connection, .. })
            | Self::Query { connection, .. }
            | Self::Condition { connection, .. } => connection,
        }
    }
}

impl Connection {
    /// Whether the two cannot lead to one database, whatever their addresses. Otherwise only the sources can tell.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        match (&self.target, &other.target) {
            (Target::Postgres(_), Target::MySql(_) | Target::Sqlite(_))
            | (Target::MySql(_), Target::Postgres(_) | Target::Sqlite(_))
            | (Target::Sqlite(_), Target::Postgres(_) | Target::MySql(_)) => true,
            (Target::Postgres(_), Target::Postgres(_))
            | (Target::MySql(_), Target::MySql(_))
            | (Target::Sqlite(_), Target::Sqlite(_)) => false,
        }
    }
}

/// Whether the name stands in the text as a word of its own, in any letter case.
pub fn mentions(text: &str, name: &str) -> bool {
    let (text, name) = (text.to_lowercase(), name.to_lowercase());
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    // A quote inside a name is doubled in SQL.
    name.split(['"', '`']).all(|part| {
        let stands_alone = |(at, _)| !text[..at].ends_with(in_word) && !text[at + part.len()..].starts_with(in_word);
        part.is_empty() || text.match_indices(part).any(stands_alone)
    })
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn path(files: &FileSet) -> PathBuf {
    match &files.location {
        Location::Local(path) => canonical(path),
        Location::Object { bucket, key, .. } => format!("s3://{bucket}/{key}").into(),
    }
}

/// Whether `outer` may take in a file of `inner`.
fn holds(outer: &FileSet, inner: &FileSet) -> bool {
    let (folder, file) = (path(outer), path(inner));
    let is_left_out = match (&outer.include, &inner.include, file.file_name()) {
        (Some(mask), None, Some(name)) if file.is_file() => {
            regex::Regex::new(&format!("^(?:{mask})$")).is_ok_and(|mask| !mask.is_match(&name.to_string_lossy()))
        }
        _ => false,
    };
    same_file(&file, &folder) || file.starts_with(folder) && !is_left_out
}

/// In MySQL a database is a schema, and a connection reaches them all.
fn schema(table: &Table) -> Option<&str> {
    match &table.connection.target {
        Target::MySql(target) => table.schema.as_deref().or(Some(&target.server.database)).filter(|it| !it.is_empty()),
        Target::Postgres(_) => table.schema.as_deref(),
        Target::Sqlite(_) => None,
    }
}

fn same_database(a: &Connection, b: &Connection) -> bool {
    let same_server = |a: &Server, b: &Server| {
        a.addresses.iter().any(|a| b.addresses.iter().any(|b| a.port == b.port && same_name(&a.host, &b.host)))
    };
    match (&a.target, &b.target) {
        (Target::Postgres(a), Target::Postgres(b)) => {
            a.server.database == b.server.database && same_server(&a.server, &b.server)
        }
        (Target::MySql(a), Target::MySql(b)) => same_server(&a.server, &b.server),
        (Target::Sqlite(a), Target::Sqlite(b)) => a.file == b.file || same_file(&a.file, &b.file),
        (Target::Postgres(_) | Target::MySql(_) | Target::Sqlite(_), _) => !a.is_apart_from(b),
    }
}

/// Through symbolic and hard links too.
fn same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|own| Some(own) == identity(b))
}

/// Whether `card` may read the rows of the table card `restricted` by a way that its policies cannot be put on.
pub(super) fn is_read_around(restricted: &Card, model: &Model, card: &Card) -> bool {
    let Some(origin) = Origin::of(restricted) else { return false };
    match &card.definition {
        Ok(Definition::Pipeline(pipeline)) => {
            let mut files = pipeline.transforms.iter().flat_map(|transform| &transform.files);
            pipeline.queries().any(|NativeQuery { connection, sql, .. }| origin.may_be_in(connection, sql))
                || files.any(|files| origin.may_be(&Origin::Files(files)))
        }
        Ok(Definition::Native(query)) => origin.may_be_in(&query.connection, &query.sql),
        // Another card may read a file's fields under other names.
        Ok(Definition::File(table)) => !std::ptr::eq(card, restricted) && origin.may_be(&Origin::Files(&table.files)),
        Ok(Definition::Visual(_)) => native_filter(model, card).is_some_and(|(connection, filter)| {
            ["select", "table", "in"].iter().any(|word| mentions(filter, word))
                && names_table(origin, connection, filter)
        }),
        _ => false,
    }
}

/// A table's name before a dot is the alias of a table that is joined.
fn names_table(origin: Origin, connection: &Connection, filter: &str) -> bool {
    let Origin::Table(table) = origin else { return false };
    origin.may_be_in(connection, &filter.to_lowercase().replace(&format!("{}.", table.name.to_lowercase()), "_"))
}

/// The `whereClause` of a visual query that its source runs.
fn native_filter<'a>(model: &'a Model, card: &'a Card) -> Option<(&'a Arc<Connection>, &'a str)> {
    let Ok(Definition::Visual(query)) = &card.definition else { return None };
    let mut connections = query.tables.iter().map(|table| match Origin::of(model.card(table.card)) {
        Some(Origin::Table(table)) => Some(&table.connection),
        _ => None,
    });
    let (filter, first) = (query.filter.as_deref()?, connections.next()??);
    connections.all(|other| other == Some(first)).then_some((first, filter))
}

/// A source that runs a visual query's filter also joins its tables, and policies follow. That gives the same rows,
/// unless a restricted table may find no partner, or the join or the filter reads a masked column.
pub(super) fn unsound_join<'a>(policy: &'a Policy, roles: &Roles, model: &Model, card: &Card) -> Option<&'a Subject> {
    let (Ok(Definition::Visual(query)), (_, filter)) = (&card.definition, native_filter(model, card)?) else {
        return None;
    };
    query.tables.iter().enumerate().find_map(|(position, table)| {
        let restrictions = policy.restrictions(roles, model, model.card(table.card));
        let is_optional = query.joins.iter().any(|join| match join.kind {
            JoinKind::Inner => false,
            JoinKind::Left => position == join.table,
            JoinKind::Right => position < join.table,
            JoinKind::Full => position <= join.table,
        });
        let keys = || query.joins.iter().flat_map(|join| &join.on).flat_map(|pair| [&pair.left, &pair.right]);
        let is_read = |column: &str| {
            mentions(filter, column) || keys().any(|key| key.table == position && same_name(&key.column, column))
        };
        let read = restrictions.masks.iter().find(|(mask, _)| is_read(&mask.column)).map(|(mask, _)| &mask.subject);
        read.or_else(|| restrictions.subjects().next().filter(|_| is_optional))
    })
}
