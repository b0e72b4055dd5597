//! Reading a table. A plan holds only a [`TableScan`], and finds the rows in the scope that it runs under.

use std::sync::Arc;

use arrow::array::Int64Array;
use futures::{StreamExt, TryStreamExt, stream};
use scrim_sources::Batches;
use scrim_sql::plan::{Column, Handle, Rel, Table};
use scrim_sql::{Query, quote_name};
use scrim_types::{Batch, Result, Type, error};

use super::access::Reach;
use super::contents::fields_of;
use super::object::Object;
use super::storage::{Fields, blocking};
use super::tables::Tables;

const READS_AT_ONCE: usize = 3;

/// The position after its last column has the number of the row.
#[derive(Debug)]
pub struct TableScan {
    pub(super) oid: u32,
    pub(super) columns: Fields,
    /// As SQL writes it, with its schema.
    pub name: String,
    /// When it was planned.
    pub rows: usize,
    /// The positions of the columns that have the collation `C`.
    pub in_c: Vec<usize>,
}

impl Table for TableScan {}

impl TableScan {
    pub fn of(plan: &Rel) -> Option<&Self> {
        if let Rel::Scan { table, .. } = plan { table.downcast() } else { None }
    }

    pub(super) fn query(reach: &Reach, table: &Object) -> Query {
        let schema = if table.is_temporary() { "pg_temp" } else { reach.schema_name(table) };
        let scan = Self {
            oid: table.oid,
            columns: fields_of(table),
            name: format!("{}.{}", quote_name(schema), quote_name(&table.name)),
            rows: reach.tables.get(table.oid).map_or(0, |entry| entry.contents.rows()),
            in_c: (0..table.columns.len()).filter(|&position| table.columns[position].is_in_c).collect(),
        };
        let columns = table.columns.iter().map(|column| Column::fresh(column.ty.clone()));
        Query { plan: Rel::scan(Handle(Arc::new(scan)), columns), columns: table.outputs() }
    }

    /// The plan gives the returned column after the query's own.
    pub(super) fn numbered(reach: &Reach, table: &Object) -> (Query, Column) {
        let (mut query, row) = (Self::query(reach, table), Column::fresh(Type::Int8));
        if let Rel::Scan { columns, .. } = &mut query.plan {
            columns.push((columns.len(), row.clone()));
        }
        (query, row)
    }

    pub fn run(&self, tables: &Tables, positions: &[usize]) -> Result<Batches> {
        let entry = tables.require(self.oid, &self.name)?;
        if !entry.object.is_populated {
            let name = &entry.object.name;
            let empty = error!(OBJECT_NOT_IN_PREREQUISITE_STATE, "materialized view \"{name}\" has not been populated");
            return Err(empty.with_hint("Use the REFRESH MATERIALIZED VIEW command."));
        }
        let fields: Fields = positions.iter().filter_map(|&position| self.columns.get(position).cloned()).collect();
        let number_at = positions.iter().position(|&position| position == self.columns.len());
        let numbered = move |mut batch: Batch, first: usize| {
            if let Some(at) = number_at {
                let numbers = Int64Array::from_iter_values(first as i64..(first + batch.rows) as i64);
                batch.columns.insert(at, Arc::new(numbers));
            }
            batch
        };
        let (mut reads, mut held, mut first) = (Vec::new(), Vec::new(), 0);
        for file in &entry.contents.files {
            let (storage, file, fields, rows) = (tables.storage()?.clone(), file.clone(), fields.clone(), file.rows);
            reads.push(blocking(move || {
                let (mut start, mut batches) = (0, Vec::new());
                for batch in storage.read(&file, &fields)? {
                    let rows = batch.rows;
                    batches.push(file.remaining(numbered(batch, first + start), start));
                    start += rows;
                }
                Ok(stream::iter(batches))
            }));
            first += rows;
        }
        for chunk in &entry.contents.chunks {
            held.push(Ok(numbered(chunk.read(&fields), first)));
            first += chunk.rows.rows;
        }
        Ok(stream::iter(reads).buffered(READS_AT_ONCE).try_flatten().chain(stream::iter(held)).boxed())
    }
}
