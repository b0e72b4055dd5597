//! `OVERLAPS`, over half-open periods whose ends may be NULL.

use std::cmp::Ordering;

use scrim_types::{Context, Result, Type, Value};

use super::arithmetic::{add, turn_clock};
use crate::kernel::Typed;
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.scalar(
        "overlaps(T, T, T, T) bool; overlaps(T, interval, T, T) bool; overlaps(T, T, T, interval) bool; \
         overlaps(T, interval, T, interval) bool for time timestamp timestamptz",
        overlaps,
    )
    .takes_nulls();
    t.scalar("overlaps(timetz, timetz, timetz, timetz) bool", overlaps).takes_nulls();
}

/// The ends in order, which puts a NULL last.
fn period(start: Typed, end: &Value, context: &Context) -> Result<(Value, Value)> {
    let zone = (*start.ty == Type::TimestampTz).then_some(&context.zone);
    let end = match (start.value, end) {
        (Value::Time(time), Value::Interval(length)) => Value::Time(turn_clock(*time, *length, 1)),
        (Value::Timestamp(at), Value::Interval(length)) => Value::Timestamp(add(*at, *length, zone)?),
        (_, Value::Interval(_)) => Value::Null,
        _ => end.clone(),
    };
    Ok(if start.ty.compare(start.value, &end).is_gt() {
        (end, start.value.clone())
    } else {
        (start.value.clone(), end)
    })
}

fn overlaps(
    start: Typed,
    end: &Value,
    other_start: Typed,
    other_end: &Value,
    context: &Context,
) -> Result<Option<bool>> {
    let (ours, theirs) = (period(start, end, context)?, period(other_start, other_end, context)?);
    let ends_known = !ours.1.is_null() && !theirs.1.is_null();
    let (first_end, second_start) = match start.ty.compare(&ours.0, &theirs.0) {
        _ if ours.0.is_null() || theirs.0.is_null() => return Ok(None),
        Ordering::Equal => return Ok(ends_known.then_some(true)),
        Ordering::Less => (&ours.1, &theirs.0),
        Ordering::Greater => (&theirs.1, &ours.0),
    };
    let starts_within = !first_end.is_null() && start.ty.compare(second_start, first_end).is_lt();
    Ok((starts_within || ends_known).then_some(starts_within))
}
