//! Runs a card's own operator over each batch.

use futures::{StreamExt, TryStreamExt, stream};
use scrim_sources::Batches;
use scrim_sql::plan::{Column, Expr, Extended, Extender, Extension, Handle, Rel};
use scrim_types::Result;

use super::program::Program;
use super::{BATCH_ROWS, Execution};

pub fn run(
    execution: &Execution,
    input: &Rel,
    args: &[Expr],
    extender: &Handle<dyn Extender>,
    columns: &[(usize, Column)],
) -> Result<Batches> {
    let extension = extender.0.clone().start(columns.iter().map(|(position, _)| *position).collect());
    let next = |(mut rows, args, mut extension): (Batches, Vec<Program>, Box<dyn Extension>)| async move {
        let Some(mut batch) = rows.try_next().await? else { return Ok(None) };
        let Extended { origins, columns } = extension.extend(Program::project(&args, &batch)?).await?;
        if let Some(origins) = origins {
            batch = batch.take(&origins.into_iter().map(Some).collect::<Vec<_>>())?;
        }
        batch.columns.extend(columns);
        Ok::<_, scrim_types::Error>(Some((stream::iter(batch.chunks(BATCH_ROWS).map(Ok)), (rows, args, extension))))
    };
    Ok(stream::try_unfold((execution.stream(input)?, execution.compile(args, &input.columns())?, extension), next)
        .try_flatten()
        .boxed())
}
