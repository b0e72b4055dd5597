//! Joins of a few rows to a window query, or to a card that is fenced off. A source computes either whole, since it
//! moves no join's keys beneath a window or a fence. So the gateway runs the few rows first, and sends their keys along
//! as a filter, which does get there.

use scrim_sources::removes_as_it_scans;
use scrim_sql::plan::{ColumnId, Expr, JoinKind, Op, Rel};

use crate::estimate::Estimate;
use crate::optimize::{equi_key, is_test_against_constant};

const FEW_ROWS: f64 = 1000.0;
const MANY_ROWS: f64 = 10_000.0;

/// Where the plan `is_secret`, its shape alone decides, since the choice shows in `EXPLAIN`.
pub fn has_lookup_that_would_scan(plan: &Rel, is_secret: bool) -> bool {
    let is_secret = is_secret || plan.hides_rows();
    let is_here = match plan {
        Rel::Join { kind: JoinKind::Left, lateral: false, left, right, on } => narrows(left, right, on, is_secret),
        Rel::Join { kind: JoinKind::Inner, lateral: false, left, right, on } => {
            narrows(left, right, on, is_secret) || narrows(right, left, on, is_secret)
        }
        _ => false,
    };
    is_here || plan.inputs().into_iter().any(|input| has_lookup_that_would_scan(input, is_secret))
}

fn narrows(few: &Rel, many: &Rel, on: &[Expr], is_secret: bool) -> bool {
    let is_fenced = |rel: &Rel| matches!(rel, Rel::Barrier { input, card, .. } if card.hides_rows() && !card.is_sealed && !removes_as_it_scans(input));
    let has_fence = !is_secret && many.any(&mut |rel| is_fenced(rel));
    if !has_fence && !many.any(&mut |rel| matches!(rel, Rel::Window { .. })) {
        return false;
    }
    let sides = (few.column_set(), many.column_set());
    let mut keys = on.iter().filter_map(|term| plain_column(equi_key(term, &sides.0, &sides.1)?.1));
    let is_filtered =
        |rel: &Rel| matches!(rel, Rel::Filter { predicates, .. } if predicates.iter().any(is_test_against_constant));
    keys.any(|key| has_fence || is_open_partition(many, key, false))
        && few.any(&mut |rel| is_filtered(rel))
        && (is_secret || Estimate::public(few).rows <= FEW_ROWS && Estimate::public(many).largest_table >= MANY_ROWS)
}

/// Whether the column partitions a window, and reaches its table with no filter of its own.
fn is_open_partition(plan: &Rel, column: ColumnId, met_window: bool) -> bool {
    let is_it = |expr: &Expr| plain_column(expr) == Some(column);
    match plan {
        Rel::Scan { .. } => met_window,
        Rel::Project { input, items } => {
            let source = items.iter().find(|(id, _)| *id == column).and_then(|(_, expr)| plain_column(expr));
            source.is_some_and(|source| is_open_partition(input, source, met_window))
        }
        Rel::Window { input, partition, .. } => partition.iter().any(is_it) && is_open_partition(input, column, true),
        Rel::Filter { predicates, .. }
            if predicates.iter().any(|it| is_test_against_constant(it) && is_it(&it.args[0])) =>
        {
            false
        }
        Rel::Union { columns, inputs } => columns
            .iter()
            .position(|own| own.id == column)
            .is_some_and(|at| inputs.iter().any(|input| is_open_partition(input, input.columns()[at].id, met_window))),
        Rel::Filter { .. } | Rel::Join { .. } | Rel::Sort { .. } | Rel::Barrier { .. } => {
            let holder = plan.inputs().into_iter().find(|input| input.column_set().contains(&column));
            holder.is_some_and(|input| is_open_partition(input, column, met_window))
        }
        _ => false,
    }
}

fn plain_column(expr: &Expr) -> Option<ColumnId> {
    match &expr.op {
        Op::Cast(_) => plain_column(&expr.args[0]),
        _ => expr.as_column(),
    }
}
