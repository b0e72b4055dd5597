//! `sum(CASE WHEN paid THEN amount ELSE 0 END)` is a sum with a filter. A source that would change the scale of such a
//! `CASE` computes that exactly.

use scrim_functions::Comparison;
use scrim_sql::plan::{AggregateCall, Column, ColumnId, Expr, Op, Rel};
use scrim_types::{Context, Result, Type, Value};

/// The new aggregate, and the old one's columns in terms of it.
pub struct Filtered {
    pub aggregate: Rel,
    pub items: Vec<(ColumnId, Expr)>,
}

/// `None` if the operator has no such sum.
pub fn as_filtered(plan: &Rel) -> Result<Option<Filtered>> {
    let Rel::Aggregate { input, keys, calls } = plan else { return Ok(None) };
    if !calls.iter().any(|call| branches(call).is_some()) {
        return Ok(None);
    }
    let (mut items, mut parts): (Vec<_>, _) = (plan.columns().iter().map(Column::item).collect(), Vec::new());
    for (call, (_, item)) in calls.iter().zip(&mut items[keys.len()..]) {
        let Some([condition, amount, otherwise]) = branches(call) else {
            parts.push(call.clone());
            continue;
        };
        let sum =
            AggregateCall { filter: Some(condition.clone()), ..AggregateCall::named("sum", vec![amount.clone()])? };
        let unmatched = Some(condition.clone().true_test().negated());
        let others = AggregateCall { filter: unmatched, ..AggregateCall::named("count", Vec::new())? };
        let has_others = others.column().expr().compare(Comparison::Gt, Expr::int8(0));
        *item = sum.column().expr().coalesce(Expr::when(has_others, otherwise.clone(), Expr::null(Type::Numeric)));
        parts.extend([sum, others]);
    }
    Ok(Some(Filtered { aggregate: input.clone().aggregate(keys.clone(), parts), items }))
}

fn branches(call: &AggregateCall) -> Option<&[Expr; 3]> {
    let is_plain_sum = call.call.function.name == "sum" && !call.distinct && call.filter.is_none();
    let case = call.args.first().filter(|case| is_plain_sum && case.op == Op::Case && case.ty == Type::Numeric)?;
    let branches @ [condition, amount, otherwise] = case.args.as_array()?;
    // A zero with decimals would add them to the sum.
    let adds_nothing = match otherwise.as_literal()? {
        Value::Null => true,
        zero => Type::Numeric.to_text(zero, &Context::default()).is_ok_and(|text| text == "0"),
    };
    (adds_nothing && amount.as_column().is_some() && !condition.is_volatile()).then_some(branches)
}
