//! Decides which `WITH` queries are computed once. The rest are written out at each use, where filters reach them.

use scrim_sources::SourceTable;
use scrim_sql::plan::Rel;

use crate::estimate::Estimate;

/// A table with fewer rows is as soon read again.
const MIN_ROWS: f64 = 500_000.0;

pub fn inline_cheap_queries(mut plan: Rel) -> Rel {
    let (mut uses, mut hidden) = (Vec::new(), Vec::new());
    plan.any(&mut |rel| {
        match rel {
            Rel::Shared { key, .. } => uses.push(key.clone()),
            // A shared query keeps its card from the source, which shows in a plan. Hidden rows must not decide that.
            Rel::Barrier { input, card, .. } if card.hides_rows() => {
                input.any(&mut |inner| {
                    if let Rel::Shared { key, .. } = inner {
                        hidden.push(key.clone());
                    }
                    false
                });
            }
            _ => {}
        }
        false
    });
    if uses.is_empty() {
        return plan;
    }
    plan.visit_mut(&mut |rel| {
        while let Rel::Shared { key, input } = rel {
            let is_repeated = uses.iter().filter(|other| *other == key).count() > 1;
            if input.is_volatile() || is_repeated && !hidden.contains(key) && is_costly(input) {
                break;
            }
            *rel = input.take();
        }
    });
    plan
}

fn is_costly(plan: &Rel) -> bool {
    // The working table of a recursive query has other rows in each round.
    let reads_sources_alone =
        !plan.any(&mut |rel| matches!(rel, Rel::Scan { table, .. } if table.downcast::<SourceTable>().is_none()));
    reads_sources_alone && Estimate::public(plan).largest_table >= MIN_ROWS
}
