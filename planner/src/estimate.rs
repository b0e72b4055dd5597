//! Rough row counts, from the sources' statistics.
//!
//! They choose the side of a join to hold in memory, and whether to use several cores. They are data about hidden
//! rows too, so nothing that `EXPLAIN` shows may depend on them.

use scrim_functions::Comparison;
use scrim_sources::SourceTable;
use scrim_sql::plan::{Expr, Op, Rel};

use crate::exec::KeyedTable;
use crate::place::Fragment;

const UNKNOWN_ROWS: f64 = 1000.0;

pub fn estimate_rows(plan: &Rel) -> f64 {
    let inputs = || plan.inputs().into_iter().map(estimate_rows);
    let largest = || inputs().fold(1.0, f64::max);
    match plan {
        Rel::Scan { table, .. } => {
            let of_source = table.downcast::<SourceTable>().and_then(|table| table.rows);
            let held = KeyedTable::of(plan).map(|table| table.rows() as f64);
            Fragment::of(plan).map(|fragment| fragment.rows).or(of_source).or(held).unwrap_or(UNKNOWN_ROWS)
        }
        Rel::Values { rows, .. } => rows.len() as f64,
        Rel::Filter { predicates, .. } => largest() * predicates.iter().map(selectivity).product::<f64>(),
        Rel::Join { on, .. } if on.is_empty() => inputs().product(),
        Rel::Aggregate { keys, .. } if keys.is_empty() => 1.0,
        Rel::Aggregate { .. } => largest() / 10.0,
        Rel::Limit { count: Some(count), .. } => largest()
            .min(count.as_literal().and_then(|count| count.as_int()).map_or(UNKNOWN_ROWS, |count| count as f64)),
        Rel::Union { .. } => inputs().sum(),
        Rel::Expand { .. } => largest() * 10.0,
        Rel::Extend { extender, .. } => largest() * extender.expansion(),
        Rel::Apply(apply) => estimate_rows(&apply.input),
        _ => largest(),
    }
}

fn selectivity(predicate: &Expr) -> f64 {
    match predicate.op {
        Op::Compare(Comparison::Eq) | Op::Quantified { all: false, .. } | Op::IsNull => 0.05,
        Op::Compare(Comparison::NotEq) | Op::Not => 0.9,
        _ => 0.4,
    }
}
