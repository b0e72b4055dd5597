//! The error for a statement that would change something other than a temporary table.

use scrim_sql::ast::{Node, ObjectType, RangeVar};
use scrim_sql::{NodeEnum, RelationName};
use scrim_types::{Error, error};

use crate::resolver::Resolver;
use crate::system;

/// The parts of the name of a relation that a statement would change. There is at least one.
pub struct Target<'a>(Vec<&'a str>);

impl<'a> Target<'a> {
    pub fn of(table: &'a RangeVar) -> Self {
        let schema = Some(table.schemaname.as_str()).filter(|schema| !schema.is_empty());
        Self(schema.into_iter().chain([table.relname.as_str()]).collect())
    }

    pub fn name(&self) -> RelationName<'a> {
        let mut parts = self.0.iter().rev().copied();
        RelationName {
            name: parts.next().unwrap_or_default(),
            schema: parts.next(),
            any_case: true,
            schema_any_case: true,
        }
    }

    /// A card is read-only, and a hidden one is missing.
    pub fn refusal(&self, resolver: &Resolver) -> Error {
        let wanted = self.name();
        if resolver.scope.temporary.find(&wanted).is_some() {
            let hint = "A temporary table takes INSERT, COPY, DELETE, TRUNCATE and DROP TABLE.";
            return Error::unsupported("this statement on a temporary table").with_hint(hint);
        }
        match resolver.find_card(&wanted) {
            Err(error) => error,
            Ok(None) if !system::has_relation(resolver, &wanted) => {
                error!(UNDEFINED_TABLE, "relation \"{}\" does not exist", self.0.join("."))
            }
            Ok(_) => error!(INSUFFICIENT_PRIVILEGE, "permission denied for table {}", wanted.name)
                .with_detail("Cards and catalogs are read-only."),
        }
    }
}

pub fn targets(statement: &NodeEnum) -> Vec<Target<'_>> {
    fn listed(names: &[Node]) -> Vec<Target<'_>> {
        let target = names.iter().filter_map(|name| match name.node.as_ref()? {
            NodeEnum::RangeVar(table) => Some(Target::of(table)),
            NodeEnum::List(parts) => Some(Target(words(&parts.items))),
            _ => None,
        });
        target.collect()
    }
    let table = match statement {
        NodeEnum::InsertStmt(statement) => &statement.relation,
        NodeEnum::UpdateStmt(statement) => &statement.relation,
        NodeEnum::DeleteStmt(statement) => &statement.relation,
        NodeEnum::MergeStmt(statement) => &statement.relation,
        NodeEnum::CopyStmt(statement) => &statement.relation,
        NodeEnum::AlterTableStmt(statement) => &statement.relation,
        NodeEnum::RenameStmt(statement) => &statement.relation,
        NodeEnum::IndexStmt(statement) => &statement.relation,
        NodeEnum::TruncateStmt(statement) => return listed(&statement.relations),
        NodeEnum::DropStmt(statement)
            if matches!(statement.remove_type(), ObjectType::ObjectTable | ObjectType::ObjectView) =>
        {
            return listed(&statement.objects);
        }
        _ => &None,
    };
    table.iter().map(Target::of).collect()
}

pub fn refusal(statement: &NodeEnum, resolver: &Resolver) -> Error {
    use NodeEnum::{CreateSchemaStmt, CreateStmt, CreateTableAsStmt, ViewStmt};
    match targets(statement).first() {
        Some(target) => target.refusal(resolver),
        None if matches!(statement, CreateStmt(_) | CreateTableAsStmt(_) | ViewStmt(_) | CreateSchemaStmt(_)) => {
            no_creating()
        }
        None => Error::unsupported("this kind of statement"),
    }
}

pub fn no_creating() -> Error {
    error!(INSUFFICIENT_PRIVILEGE, "permission denied to create objects: every schema is read-only")
        .with_hint("A temporary table can be created.")
}

pub fn words(list: &[Node]) -> Vec<&str> {
    list.iter()
        .filter_map(|word| if let Some(NodeEnum::String(it)) = &word.node { Some(it.sval.as_str()) } else { None })
        .collect()
}
