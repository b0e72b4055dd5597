//! The error for a statement that would change something.

use scrim_sql::ast::{ObjectType, RangeVar};
use scrim_sql::{NodeEnum, RelationName};
use scrim_types::{Error, error};

use crate::resolver::Resolver;
use crate::system;

/// A card is read-only, and a hidden one is missing.
pub fn refusal(statement: &NodeEnum, resolver: &Resolver) -> Error {
    let named = |table: &RangeVar| vec![table.schemaname.clone(), table.relname.clone()];
    let target = match statement {
        NodeEnum::InsertStmt(statement) => statement.relation.as_ref().map(named),
        NodeEnum::UpdateStmt(statement) => statement.relation.as_ref().map(named),
        NodeEnum::DeleteStmt(statement) => statement.relation.as_ref().map(named),
        NodeEnum::MergeStmt(statement) => statement.relation.as_ref().map(named),
        NodeEnum::CopyStmt(statement) => statement.relation.as_ref().map(named),
        NodeEnum::AlterTableStmt(statement) => statement.relation.as_ref().map(named),
        NodeEnum::RenameStmt(statement) => statement.relation.as_ref().map(named),
        NodeEnum::IndexStmt(statement) => statement.relation.as_ref().map(named),
        NodeEnum::TruncateStmt(statement) => match statement.relations.first().and_then(|node| node.node.as_ref()) {
            Some(NodeEnum::RangeVar(table)) => Some(named(table)),
            _ => None,
        },
        NodeEnum::DropStmt(statement)
            if matches!(statement.remove_type(), ObjectType::ObjectTable | ObjectType::ObjectView) =>
        {
            statement.objects.first().and_then(|node| dotted_name(node.node.as_ref()?))
        }
        NodeEnum::CreateStmt(_)
        | NodeEnum::CreateTableAsStmt(_)
        | NodeEnum::ViewStmt(_)
        | NodeEnum::CreateSchemaStmt(_) => {
            return error!(INSUFFICIENT_PRIVILEGE, "permission denied to create objects: every schema is read-only");
        }
        _ => None,
    };
    let path: Vec<_> = target.iter().flatten().map(String::as_str).filter(|part| !part.is_empty()).collect();
    let Some((name, qualifiers)) = path.split_last() else { return Error::unsupported("this kind of statement") };
    let wanted = RelationName { schema: qualifiers.last().copied(), name, any_case: true, schema_any_case: true };
    match resolver.find_card(&wanted) {
        Err(error) => error,
        Ok(None) if !system::has_relation(resolver, &wanted) => {
            error!(UNDEFINED_TABLE, "relation \"{}\" does not exist", path.join("."))
        }
        Ok(_) => error!(INSUFFICIENT_PRIVILEGE, "permission denied for table {name}")
            .with_detail("Cards and catalogs are read-only."),
    }
}

fn dotted_name(node: &NodeEnum) -> Option<Vec<String>> {
    let NodeEnum::List(parts) = node else { return None };
    parts
        .items
        .iter()
        .map(|part| if let Some(NodeEnum::String(name)) = &part.node { Some(name.sval.clone()) } else { None })
        .collect()
}
