//! What a statement does to the temporary tables, and the doing of it.

use std::sync::Arc;

use futures::TryStreamExt;
use scrim_sources::Batches;
use scrim_sql::OutputColumn;
use scrim_types::{Batch, Error, Result, Value, bail, error};

use super::{Layout, OnCommit, TemporaryTables};

/// The rows that a change takes in are those of its plan.
pub enum Change {
    Create(Creation),
    Insert(Arc<Layout>, Vec<usize>),
    /// Its rows come from the client.
    Copy(Arc<Layout>, Vec<usize>),
    /// Its plan gives the rows that stay.
    Delete(Arc<Layout>),
    Truncate(Vec<Arc<Layout>>),
    /// The tables, and the names that were missing but need not exist.
    Drop(Vec<Arc<Layout>>, Vec<String>),
}

pub struct Creation {
    pub(super) name: String,
    pub(super) columns: Vec<OutputColumn>,
    pub(super) not_null: Vec<bool>,
    pub(super) on_commit: OnCommit,
    pub(super) if_not_exists: bool,
    /// `None` for a plain `CREATE TABLE`, and false for `WITH NO DATA`.
    pub(super) with_data: Option<bool>,
}

pub struct Changed {
    pub tables: TemporaryTables,
    /// For CommandComplete.
    pub tag: String,
    pub notices: Vec<Error>,
}

impl Change {
    /// The command's name, if a read-only transaction refuses it.
    pub fn refused_when_read_only(&self) -> Option<&'static str> {
        match self {
            Self::Create(_) => Some("CREATE TABLE"),
            Self::Truncate(_) => Some("TRUNCATE TABLE"),
            Self::Drop(..) => Some("DROP TABLE"),
            Self::Insert(..) | Self::Copy(..) | Self::Delete(_) => None,
        }
    }

    /// For a `COPY FROM`.
    pub fn loading(&self, tables: &TemporaryTables) -> Option<Loading> {
        let Self::Copy(layout, positions) = self else { return None };
        Some(Loading { tables: tables.clone(), layout: layout.clone(), positions: positions.clone() })
    }

    /// `rows` is called only if they are needed.
    pub(crate) async fn apply(&self, mut tables: TemporaryTables, rows: impl FnOnce() -> Batches) -> Result<Changed> {
        let (mut notices, all) = (Vec::new(), |layout: &Layout| (0..layout.columns.len()).collect::<Vec<_>>());
        let tag = match self {
            Self::Create(Creation { name, columns, not_null, on_commit, if_not_exists, with_data }) => {
                let tag = if with_data.is_some() { "CREATE TABLE AS" } else { "CREATE TABLE" };
                if tables.layouts().any(|layout| layout.name == *name) {
                    if !if_not_exists {
                        bail!(DUPLICATE_TABLE, "relation \"{name}\" already exists");
                    }
                    notices.push(error!(DUPLICATE_TABLE, "relation \"{name}\" already exists, skipping"));
                    return Ok(Changed { tables, tag: tag.into(), notices });
                }
                let layout = tables.create(name, columns.clone(), not_null.clone(), *on_commit)?;
                match with_data {
                    Some(true) => format!("SELECT {}", tables.fill(&layout, &all(&layout), rows()).await?),
                    _ => tag.into(),
                }
            }
            Self::Insert(layout, positions) => format!("INSERT 0 {}", tables.fill(layout, positions, rows()).await?),
            Self::Copy(..) => return Err(Error::internal("COPY FROM has no rows of its own")),
            Self::Delete(layout) => {
                let before: usize =
                    std::mem::take(tables.chunks_mut(layout)?).iter().map(|chunk| chunk.rows.rows).sum();
                format!("DELETE {}", before.saturating_sub(tables.fill(layout, &all(layout), rows()).await?))
            }
            Self::Truncate(layouts) => {
                layouts.iter().try_for_each(|layout| tables.chunks_mut(layout).map(Vec::clear))?;
                "TRUNCATE TABLE".into()
            }
            Self::Drop(layouts, missing) => {
                layouts.iter().try_for_each(|layout| tables.position(layout).map(drop))?;
                tables.rearrange(|all| {
                    all.retain(|table| !layouts.iter().any(|layout| Arc::ptr_eq(layout, &table.layout)))
                });
                notices.extend(
                    missing
                        .iter()
                        .map(|name| error!(SUCCESSFUL_COMPLETION, "table \"{name}\" does not exist, skipping")),
                );
                "DROP TABLE".into()
            }
        };
        Ok(Changed { tables, tag, notices })
    }
}

impl TemporaryTables {
    /// Gives the number of rows.
    async fn fill(&mut self, layout: &Layout, positions: &[usize], mut rows: Batches) -> Result<usize> {
        let mut count = 0;
        while let Some(batch) = rows.try_next().await? {
            self.append(layout, positions, &batch)?;
            count += batch.rows;
            tokio::task::consume_budget().await;
        }
        Ok(count)
    }
}

/// A `COPY FROM` under way.
pub struct Loading {
    /// With the rows so far.
    pub tables: TemporaryTables,
    layout: Arc<Layout>,
    positions: Vec<usize>,
}

impl Loading {
    /// Those that the client sends.
    pub fn columns(&self) -> Vec<OutputColumn> {
        self.positions.iter().map(|&position| self.layout.columns[position].clone()).collect()
    }

    /// `values` has a list for each of those columns.
    pub fn append(&mut self, values: &[Vec<Value>], rows: usize) -> Result<()> {
        let arrays = self
            .positions
            .iter()
            .zip(values)
            .map(|(&position, values)| self.layout.columns[position].ty.array_from(values));
        let batch = Batch::new(arrays.collect::<Result<_>>()?, rows);
        self.tables.append(&self.layout, &self.positions, &batch)
    }
}
