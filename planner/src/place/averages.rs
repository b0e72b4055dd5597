//! An average is a sum over a count. Every source computes those exactly, and they can be computed in parts.

use scrim_sql::plan::{AggregateCall, Column, ColumnId, Expr, Rel};
use scrim_types::{Result, Type};

/// `None` if the operator has no average.
pub fn as_sums(plan: &Rel) -> Result<Option<Rel>> {
    let is_average = |call: &AggregateCall| call.call.function.name == "avg" && !call.args[0].is_volatile();
    let Rel::Aggregate { input, keys, calls } = plan else { return Ok(None) };
    if !calls.iter().any(is_average) {
        return Ok(None);
    }
    let (mut items, mut parts): (Vec<_>, _) = (plan.columns().iter().map(Column::item).collect(), Vec::new());
    for (call, (_, item)) in calls.iter().zip(&mut items[keys.len()..]) {
        if !is_average(call) {
            parts.push(call.clone());
            continue;
        }
        let (result, value) = (&call.call.returns, call.args[0].clone());
        let value = if value.ty == Type::Float4 { value.cast(&Type::Float8) } else { value };
        let mut part = |name: &str| {
            let part = AggregateCall {
                id: ColumnId::fresh(),
                call: AggregateCall::named(name, vec![value.clone()])?.call,
                args: vec![value.clone()],
                ..call.clone()
            };
            let column = part.column().expr();
            parts.push(part);
            Ok::<_, scrim_types::Error>(column)
        };
        let divisor = if *result == Type::Numeric { Type::Numeric } else { Type::Float8 };
        // Of no rows the sum is null, and so is the quotient.
        *item = Expr::operator("/", part("sum")?.cast(result), part("count")?.cast(&divisor))?;
    }
    Ok(Some(input.clone().aggregate(keys.clone(), parts).project(items)))
}
