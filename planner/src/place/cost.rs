//! Work that a source could do, and the gateway does sooner.

use scrim_sql::plan::Rel;

use crate::estimate::Estimate;

const MANY_ROWS: f64 = 500_000.0;
const MANY_GROUPS: f64 = 50_000.0;

/// Whether the plan builds so many groups that a source would do it in one process, in a table too large for its
/// processor's caches.
pub fn has_heavy_grouping(plan: &Rel) -> bool {
    match plan {
        // Whether the card goes to its source whole shows in a plan, so its hidden rows must not decide that.
        Rel::Barrier { card, .. } if card.hides_rows() => false,
        Rel::Limit { input, count: Some(_), .. } if can_stop_early(input) => false,
        Rel::Aggregate { input, keys, .. } if is_heavy(input, keys.iter().map(|(_, key)| key)) => true,
        _ => {
            let mut found = plan.inputs().into_iter().any(has_heavy_grouping);
            for expr in plan.exprs() {
                expr.plans(&mut |subquery| found = found || has_heavy_grouping(subquery));
            }
            found
        }
    }
}

/// Counts by the one column that has the most values, since an expression or a pair of columns may have far fewer
/// than they seem to.
fn is_heavy<'e>(input: &Rel, keys: impl Iterator<Item = &'e scrim_sql::plan::Expr>) -> bool {
    let estimate = Estimate::public(input);
    let mut counts = keys.filter(|key| key.as_column().is_some()).filter_map(|key| estimate.spread(key)?.distinct);
    estimate.rows >= MANY_ROWS && counts.any(|values| values >= MANY_GROUPS)
}

/// An index can give the first groups, unless they are sorted by a result.
fn can_stop_early(plan: &Rel) -> bool {
    match plan {
        Rel::Project { input, .. } => can_stop_early(input),
        Rel::Sort { input, keys } => Estimate::public(input).spread(&keys[0].expr).is_some(),
        _ => true,
    }
}
