//! Adds rows to a temporary table, within the connection's limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use scrim_types::{Batch, Builder, Reader, Result, Value, bail, error};

use super::{Layout, TemporaryTables};

/// For all of a connection's tables, with the rows that its savepoints and cursors still hold.
const MAX_BYTES: usize = 256 << 20;
/// Chunks with fewer rows are merged, so that many small inserts cost no more than a large one.
const FULL_CHUNK_ROWS: usize = 1024;

/// Rows that count against the limit for as long as anything holds them.
#[derive(Debug)]
pub struct Chunk {
    pub rows: Batch,
    account: Arc<AtomicUsize>,
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.account.fetch_sub(self.rows.size(), Ordering::Relaxed);
    }
}

impl TemporaryTables {
    /// The columns of `rows` are those of the table at `positions`. The others are null.
    pub(super) fn append(&mut self, layout: &Layout, positions: &[usize], rows: &Batch) -> Result<()> {
        let account = self.bytes.clone();
        let chunks = self.chunks_mut(layout)?;
        let (mut builders, mut count) = (Builders::new(layout), rows.rows);
        let mut kept = chunks.len();
        while kept > 0 && chunks[kept - 1].rows.rows <= count.min(FULL_CHUNK_ROWS) {
            kept -= 1;
            count += chunks[kept].rows.rows;
        }
        let all: Vec<_> = (0..layout.columns.len()).collect();
        chunks.drain(kept..).try_for_each(|merged| builders.copy(&all, &merged.rows))?;
        builders.copy(positions, rows)?;

        let rows = Batch::new(builders.columns.iter_mut().map(Builder::finish).collect(), count);
        // Rows without columns take no memory, but their number must be bounded too.
        let used = account.fetch_add(rows.size(), Ordering::Relaxed) + rows.size() + chunks.len() * FULL_CHUNK_ROWS;
        chunks.push(Arc::new(Chunk { rows, account }));
        if used > MAX_BYTES {
            let full = error!(CONFIGURATION_LIMIT_EXCEEDED, "temporary tables are limited to {} MB", MAX_BYTES >> 20);
            return Err(full.with_hint("Drop the ones that are no longer needed."));
        }
        Ok(())
    }
}

/// Values are copied one by one, which checks each and lets go of the larger buffers that they lay in.
struct Builders<'a> {
    layout: &'a Layout,
    columns: Vec<Builder>,
}

impl<'a> Builders<'a> {
    fn new(layout: &'a Layout) -> Self {
        Self { layout, columns: layout.columns.iter().map(|column| Builder::new(&column.ty, 0)).collect() }
    }

    fn copy(&mut self, positions: &[usize], rows: &Batch) -> Result<()> {
        let Layout { name: table, columns, not_null, .. } = self.layout;
        let mut bytes = 0;
        for (position, (column, builder)) in columns.iter().zip(&mut self.columns).enumerate() {
            let given = positions.iter().position(|&own| own == position);
            let reader = given.map(|index| Reader::new(&column.ty, &rows.columns[index])).transpose()?;
            for row in 0..rows.rows {
                let value = reader.as_ref().map_or(Ok(Value::Null), |reader| reader.value(row))?;
                let value = column.ty.fit(value, column.typmod, false)?;
                if value.is_null() && not_null[position] {
                    let name = &column.name;
                    bail!(
                        NOT_NULL_VIOLATION,
                        "null value in column \"{name}\" of relation \"{table}\" violates not-null constraint"
                    );
                }
                // Padding and repeated values can make a copy far larger than what it is made from.
                bytes += value.size() - size_of::<Value>();
                scrim_types::check_size(bytes)?;
                builder.push(&value)?;
            }
        }
        Ok(())
    }
}
