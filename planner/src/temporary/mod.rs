//! A connection's temporary tables, held in memory.
//!
//! [`TemporaryTables`] is a value that is cheap to copy, and a change makes a new one. A transaction undoes its
//! changes by going back to an older copy, and a running query keeps the copy that it began with. A plan holds only
//! a table's [`Layout`], and finds the rows in the scope that it runs under.

mod change;
mod rows;
mod statement;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

pub use change::{Change, Changed, Loading};
use rows::Chunk;
use scrim_sql::plan::{Column, Handle, Rel, Table};
use scrim_sql::{OutputColumn, Query, Relation, RelationName};
use scrim_types::{Batch, Error, Result, bail};
pub use statement::plan_change;

use crate::system::TEMPORARY_SCHEMA;

/// No card or catalog has one of these, and there are no more tables than OIDs.
const OIDS: std::ops::Range<u32> = 15_000..16_000;

#[derive(Debug)]
pub struct Layout {
    pub oid: u32,
    pub name: String,
    pub columns: Vec<OutputColumn>,
    pub not_null: Vec<bool>,
    on_commit: OnCommit,
}

impl Table for Layout {}

#[derive(Clone, Copy, Debug, PartialEq)]
enum OnCommit {
    Keep,
    DeleteRows,
    Drop,
}

#[derive(Clone, Debug)]
struct Stored {
    layout: Arc<Layout>,
    chunks: Arc<Vec<Arc<Chunk>>>,
}

#[derive(Clone, Debug, Default)]
pub struct TemporaryTables {
    tables: Arc<Vec<Stored>>,
    /// Tells this set of layouts from every other in the process. It is 0 for the empty set.
    pub(crate) version: u64,
    /// What the rows of this copy and of all its relatives occupy.
    bytes: Arc<AtomicUsize>,
}

pub fn is_temporary_schema(name: &str) -> bool {
    name == "pg_temp" || name == TEMPORARY_SCHEMA
}

impl Layout {
    pub fn relation(self: &Arc<Self>) -> Relation {
        let plan = Rel::scan(Handle(self.clone()), self.columns.iter().map(|column| Column::fresh(column.ty.clone())));
        Relation {
            schema: TEMPORARY_SCHEMA.into(),
            query: Query { plan, columns: self.columns.clone() },
            key: Vec::new(),
        }
    }
}

impl TemporaryTables {
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    pub(crate) fn layouts(&self) -> impl Iterator<Item = &Arc<Layout>> {
        self.tables.iter().map(|table| &table.layout)
    }

    pub(crate) fn find(&self, name: &RelationName) -> Option<&Arc<Layout>> {
        self.layouts().find(|layout| layout.name == name.name && name.schema.is_none_or(is_temporary_schema))
    }

    fn position(&self, layout: &Layout) -> Result<usize> {
        let found = self.layouts().position(|own| std::ptr::eq(&**own, layout));
        found.ok_or_else(|| {
            Error::new(scrim_types::SqlState::UNDEFINED_TABLE, format!("relation \"{}\" does not exist", layout.name))
        })
    }

    pub(crate) fn batches(&self, layout: &Layout) -> Result<impl Iterator<Item = &Batch>> {
        Ok(self.tables[self.position(layout)?].chunks.iter().map(|chunk| &chunk.rows))
    }

    fn create(
        &mut self,
        name: &str,
        mut columns: Vec<OutputColumn>,
        not_null: Vec<bool>,
        on_commit: OnCommit,
    ) -> Result<Arc<Layout>> {
        let Some(oid) = OIDS.into_iter().find(|&oid| self.layouts().all(|layout| layout.oid != oid)) else {
            bail!(PROGRAM_LIMIT_EXCEEDED, "a connection is limited to {} temporary tables", OIDS.len());
        };
        columns.iter_mut().zip(1..=i16::MAX).for_each(|(column, number)| column.origin = Some((oid, number)));
        let layout = Arc::new(Layout { oid, name: name.to_owned(), columns, not_null, on_commit });
        self.rearrange(|tables| tables.push(Stored { layout: layout.clone(), chunks: Arc::default() }));
        Ok(layout)
    }

    fn rearrange(&mut self, change: impl FnOnce(&mut Vec<Stored>)) {
        static VERSIONS: AtomicU64 = AtomicU64::new(1);
        change(Arc::make_mut(&mut self.tables));
        self.version = if self.is_empty() { 0 } else { VERSIONS.fetch_add(1, Ordering::Relaxed) };
    }

    fn chunks_mut(&mut self, layout: &Layout) -> Result<&mut Vec<Arc<Chunk>>> {
        let position = self.position(layout)?;
        Ok(Arc::make_mut(&mut Arc::make_mut(&mut self.tables)[position].chunks))
    }

    pub fn drop_all(&mut self) {
        self.rearrange(Vec::clear);
    }

    /// Does what each table's `ON COMMIT` asks.
    pub fn commit(&mut self) {
        if self.layouts().any(|layout| layout.on_commit == OnCommit::Drop) {
            self.rearrange(|tables| tables.retain(|table| table.layout.on_commit != OnCommit::Drop));
        }
        let is_to_empty = |table: &Stored| table.layout.on_commit == OnCommit::DeleteRows && !table.chunks.is_empty();
        if self.tables.iter().any(is_to_empty) {
            let tables = Arc::make_mut(&mut self.tables).iter_mut();
            tables.filter(|table| is_to_empty(table)).for_each(|table| table.chunks = Arc::default());
        }
    }
}
