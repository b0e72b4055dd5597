//! The system catalogs. They are made from what the user may see, so there is nothing to filter afterwards.

mod information_schema;
mod listing;
mod session;

use std::sync::Arc;

pub use listing::Listing;
use scrim_sql::plan::{Column, Handle, Rel};
use scrim_sql::{OutputColumn, Query, Relation, RelationName};
use scrim_types::{Batch, Result, Type, Value};
pub use session::with_session;

use crate::exec::LocalTable;
use crate::resolver::Resolver;

/// A system table: its columns, and how its rows are made for a listing and a database name.
struct Definition {
    schema: &'static str,
    name: &'static str,
    columns: &'static [(&'static str, Type)],
    rows: fn(&Listing, &str) -> Vec<Vec<Value>>,
}

fn definition(resolver: &Resolver, name: &RelationName) -> Option<&'static Definition> {
    let in_reach = |schema: &str| {
        name.schema
            .map_or_else(|| resolver.scope.settings.search_path.iter().any(|own| own == schema), |own| own == schema)
    };
    information_schema::TABLES.iter().find(|table| table.name == name.name && in_reach(table.schema))
}

pub fn has_relation(resolver: &Resolver, name: &RelationName) -> bool {
    definition(resolver, name).is_some()
}

pub fn relation(resolver: &Resolver, name: &RelationName) -> Result<Option<Relation>> {
    let Some(table) = definition(resolver, name) else { return Ok(None) };
    let rows = (table.rows)(&Listing::of(resolver), &resolver.scope.settings.database);
    let array = |(position, (_, ty)): (usize, &(&str, Type))| {
        ty.array_from(&rows.iter().map(|row| row[position].clone()).collect::<Vec<_>>())
    };
    let rows = Batch::new(table.columns.iter().enumerate().map(array).collect::<Result<_>>()?, rows.len());
    let local = LocalTable { name: format!("{}.{}", table.schema, table.name), rows };
    let plan = Rel::scan(Handle(Arc::new(local)), table.columns.iter().map(|(_, ty)| Column::fresh(ty.clone())));
    let columns = table.columns.iter().map(|(name, ty)| OutputColumn::new(*name, ty.clone())).collect();
    Ok(Some(Relation { schema: table.schema.into(), query: Query { plan, columns }, key: Vec::new() }))
}

/// The enums among the columns of the listed cards.
pub fn enum_types(resolver: &Resolver) -> Vec<Type> {
    let listing = Listing::of(resolver);
    let types = listing
        .schemas
        .iter()
        .flat_map(|schema| &schema.relations)
        .flat_map(|relation| &relation.columns)
        .map(|column| &column.ty);
    types.filter(|ty| matches!(ty, Type::Enum(_))).cloned().collect()
}

pub fn user_type(resolver: &Resolver, _schema: Option<&str>, name: &str) -> Option<Type> {
    enum_types(resolver).into_iter().find(|ty| ty.typname() == name)
}
