//! Rewrites that keep a plan's answer and bring its work nearer to the scans, where a source can take it.

mod barrier;
mod filters;
mod joins;
mod limits;
mod prune;
mod sharing;
mod simplify;
mod unique;

pub use barrier::MAX_COMPARISONS;
pub use filters::{is_test_against_constant, push_filters, rejects_nulls, split};
pub use joins::equi_key;
use scrim_sql::plan::Rel;
pub use unique::{is_unique, matches_at_most_once};

/// The result has the same columns, in the same order.
pub fn optimize(plan: Rel) -> Rel {
    let columns = plan.columns();
    let plan = each_query(tidy(plan), |plan| limits::push_limits(joins::order_joins(filters::push_filters(plan))));
    prune::prune(plan, &columns)
}

/// The first passes, which move nothing. Pruning also merges the projections that would stand in the way of the rest.
pub fn tidy(plan: Rel) -> Rel {
    let columns = plan.columns();
    prune::prune(simplify::simplify(sharing::inline_cheap_queries(plan)), &columns)
}

/// Runs a pass on a plan and on the plan of each subquery.
fn each_query(plan: Rel, pass: fn(Rel) -> Rel) -> Rel {
    fn subqueries(mut plan: Rel, pass: fn(Rel) -> Rel) -> Rel {
        for expr in plan.exprs_mut() {
            expr.for_each_plan(&mut |subquery| *subquery = each_query(subquery.take(), pass));
        }
        plan.map_inputs(|input| subqueries(input, pass))
    }
    let columns = plan.columns();
    subqueries(pass(plan), pass).select(&columns)
}
