//! The standard's views of schemas, tables and columns.

use scrim_sql::OutputColumn;
use scrim_types::Type::{Int4, Name, Varchar};
use scrim_types::{Type, Value, character_length, numeric_precision_scale};

use super::listing::{Relation, Schema};
use super::{Definition, Listing};

const SCHEMA: &str = "information_schema";

pub(super) static TABLES: [Definition; 3] = [
    Definition {
        schema: SCHEMA,
        name: "schemata",
        columns: &[("catalog_name", Name), ("schema_name", Name)],
        rows: schemata,
    },
    Definition {
        schema: SCHEMA,
        name: "tables",
        columns: &[
            ("table_catalog", Name),
            ("table_schema", Name),
            ("table_name", Name),
            ("table_type", Varchar),
            ("is_insertable_into", Varchar),
        ],
        rows: tables,
    },
    Definition {
        schema: SCHEMA,
        name: "columns",
        columns: &[
            ("table_catalog", Name),
            ("table_schema", Name),
            ("table_name", Name),
            ("column_name", Name),
            ("ordinal_position", Int4),
            ("column_default", Varchar),
            ("is_nullable", Varchar),
            ("data_type", Varchar),
            ("character_maximum_length", Int4),
            ("numeric_precision", Int4),
            ("numeric_scale", Int4),
            ("udt_name", Name),
        ],
        rows: columns,
    },
];

fn schemata(listing: &Listing, database: &str) -> Vec<Vec<Value>> {
    listing
        .schemas
        .iter()
        .map(|schema| schema.name.as_str())
        .chain([SCHEMA])
        .map(|name| vec![database.into(), name.into()])
        .collect()
}

/// Each relation, with the three parts of its name.
fn relations<'a>(listing: &'a Listing, database: &'a str) -> impl Iterator<Item = ([Value; 3], &'a Relation)> {
    let of_schema = move |schema: &'a Schema| {
        schema
            .relations
            .iter()
            .map(move |relation| ([database, &schema.name, &relation.name].map(Value::from), relation))
    };
    listing.schemas.iter().flat_map(of_schema)
}

fn tables(listing: &Listing, database: &str) -> Vec<Vec<Value>> {
    let row = |(name, relation): ([Value; 3], &Relation)| {
        name.into_iter().chain([if relation.is_table { "BASE TABLE" } else { "VIEW" }, "NO"].map(Value::from)).collect()
    };
    relations(listing, database).map(row).collect()
}

fn columns(listing: &Listing, database: &str) -> Vec<Vec<Value>> {
    let rows = relations(listing, database).flat_map(|(name, relation)| {
        relation
            .columns
            .iter()
            .zip(1..)
            .map(move |(column, position)| [&name[..], &describe(column, position)].concat())
    });
    rows.collect()
}

fn describe(column: &OutputColumn, position: i32) -> [Value; 9] {
    let data_type = match &column.ty {
        Type::Array(_) => "ARRAY".to_owned(),
        Type::Enum(_) => "USER-DEFINED".to_owned(),
        ty => ty.to_string(),
    };
    let (precision, scale) = match &column.ty {
        ty if ty.is_integer() => (Some(i32::from(ty.length()) * 8), Some(0)),
        Type::Float4 => (Some(24), None),
        Type::Float8 => (Some(53), None),
        Type::Numeric => numeric_precision_scale(column.typmod).unzip(),
        _ => (None, None),
    };
    let length = character_length(column.typmod).filter(|_| matches!(column.ty, Type::Varchar | Type::Bpchar));
    let udt_name = column.ty.typname().into_owned();
    [
        column.name.as_str().into(),
        position.into(),
        Value::Null,
        "YES".into(),
        data_type.into(),
        length.into(),
        precision.into(),
        scale.into(),
        udt_name.into(),
    ]
}
