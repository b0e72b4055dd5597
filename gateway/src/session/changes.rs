//! Runs the statements that change temporary tables, `COPY FROM` among them.

use pgwire::messages::copy::CopyInResponse;
use scrim_planner::{Change, Changed, Loading, TemporaryTables, Traffic};
use scrim_types::{Result, Value, bail};

use super::Session;
use super::portal::Progress;
use super::statement::{Destination, Query};
use crate::copy::{CopyFormat, RowReader};
use crate::wire::Severity;

/// A `COPY FROM` whose data the client is to send next.
pub struct CopyIn {
    loading: Loading,
    reader: RowReader,
    rows: usize,
}

impl Session {
    pub(super) fn temporary_tables(&self) -> TemporaryTables {
        self.applied.scope.temporary_tables().clone()
    }

    pub(super) fn drop_temporary_tables(&mut self) {
        let mut tables = self.temporary_tables();
        tables.drop_all();
        self.applied.scope.set_temporary_tables(tables);
    }

    pub(super) async fn change_tables(
        &mut self,
        change: &Change,
        query: &Query,
        arguments: Vec<Value>,
    ) -> Result<Progress> {
        if let Some(command) = change.refused_when_read_only()
            && self.backend.settings().get("transaction_read_only") == "on"
        {
            bail!(READ_ONLY_SQL_TRANSACTION, "cannot execute {command} in a read-only transaction");
        }
        let traffic = Traffic::default();
        self.entry.draws_on(&query.plan, &traffic);
        if let (Some(loading), Destination::Copy(options)) =
            (change.loading(&self.temporary_tables()), &query.destination)
        {
            let (columns, is_binary) = (loading.columns(), options.format == CopyFormat::Binary);
            self.output.send(CopyInResponse::new(
                is_binary.into(),
                columns.len() as i16,
                vec![is_binary.into(); columns.len()],
            ))?;
            let context = self.engine.context(&query.plan, &self.applied.scope);
            let reader = RowReader::new((**options).clone(), columns, self.output.encoding, context);
            self.copy_in = Some(Box::new(CopyIn { loading, reader, rows: 0 }));
            return Ok(Progress::Done);
        }
        let Changed { tables, tag, notices } =
            self.engine.change(&query.plan, &self.applied.scope, arguments, &traffic).await?;
        for notice in notices.iter().filter(|_| self.applied.sends_notices) {
            self.output.report(Severity::Notice, notice, "");
        }
        self.applied.scope.set_temporary_tables(tables);
        self.done(tag)
    }

    /// The `COPY FROM` that the last statement began, if it did.
    pub fn take_copy_in(&mut self) -> Option<Box<CopyIn>> {
        self.copy_in.take()
    }

    /// Takes the client's data, or `None` at its end, when the rows become the table's.
    pub fn copy_data(&mut self, copy: &mut CopyIn, data: Option<&[u8]>) -> Result<()> {
        let (values, rows) = copy.reader.read(data)?;
        if rows > 0 {
            copy.loading.append(&values, rows)?;
            copy.rows += rows;
        }
        if data.is_none() {
            self.applied.scope.set_temporary_tables(copy.loading.tables.clone());
            self.done(format!("COPY {}", copy.rows))?;
        }
        Ok(())
    }
}
