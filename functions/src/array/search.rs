//! Looking for elements.

use scrim_types::{Array, Result, Type, Value, check_size};

use super::{element_type, lower_bound};
use crate::kernel::Typed;
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.scalar("@>(anyarray, anyarray) bool", |a: Typed, b: &Array| Ok(b.elements().iter().all(membership(a)?)));
    t.scalar("<@(anyarray, anyarray) bool", |a: &Array, b: Typed| Ok(a.elements().iter().all(membership(b)?)));
    t.scalar("&&(anyarray, anyarray) bool", |a: Typed, b: &Array| Ok(b.elements().iter().any(membership(a)?)));
    t.scalar("array_position(anycompatiblearray, anycompatible) int4", |a: &Array, it: Typed| {
        Ok(positions(a, it)?.next())
    })
    .takes_nulls();
    t.scalar("array_position(anycompatiblearray, anycompatible, int4) int4", position_from).takes_nulls();
    t.scalar("array_positions(anycompatiblearray, anycompatible) _int4", |a: &Array, it: Typed| {
        Ok(Array::from_iter(positions(a, it)?))
    })
    .takes_nulls();
    t.scalar("array_remove(anycompatiblearray, anycompatible) anycompatiblearray", remove).takes_nulls();
    t.scalar("array_replace(anycompatiblearray, anycompatible, anycompatible) anycompatiblearray", replace)
        .takes_nulls();
    t.scalar("width_bucket(anycompatible, anycompatiblearray) int4", width_bucket);
}

fn comparable(ty: &Type) -> Result<&Type> {
    if !ty.is_ordered() {
        bail!(UNDEFINED_FUNCTION, "could not identify an equality operator for type {ty}");
    }
    Ok(ty)
}

/// A test for being among the elements, which NULL never passes.
fn membership(array: Typed<'_>) -> Result<impl Fn(&Value) -> bool> {
    let ty = comparable(element_type(array)?)?;
    let mut sorted: Vec<_> = array.value.as_array().map_or(&[][..], Array::elements).iter().collect();
    sorted.sort_by(|a, b| ty.compare(a, b));
    Ok(move |value: &Value| !value.is_null() && sorted.binary_search_by(|element| ty.compare(element, value)).is_ok())
}

/// A test for being the sought value, which may be NULL.
fn is(sought: Typed<'_>) -> Result<impl Fn(&Value) -> bool> {
    let ty = comparable(sought.ty)?;
    Ok(move |value: &Value| ty.compare(value, sought.value).is_eq())
}

fn list<'a>(array: &'a Array, action: &str) -> Result<&'a [Value]> {
    if array.dimensions().len() > 1 {
        bail!(FEATURE_NOT_SUPPORTED, "{action} multidimensional arrays is not supported");
    }
    Ok(array.elements())
}

fn positions(array: &Array, sought: Typed) -> Result<impl Iterator<Item = i64>> {
    let (elements, is_sought) = (list(array, "searching for elements in")?, is(sought)?);
    Ok(elements
        .iter()
        .zip(i64::from(lower_bound(array))..)
        .filter(move |(element, _)| is_sought(element))
        .map(|(_, at)| at))
}

fn position_from(array: &Array, sought: Typed, start: Option<i64>) -> Result<Option<i64>> {
    let mut positions = positions(array, sought)?.peekable();
    match start {
        Some(start) => Ok(positions.find(|&at| at >= start)),
        None if array.is_empty() || (sought.value.is_null() && positions.peek().is_none()) => Ok(None),
        None => bail!(NULL_VALUE_NOT_ALLOWED, "initial position must not be null"),
    }
}

fn remove(array: &Array, unwanted: Typed) -> Result<Array> {
    let (elements, is_unwanted) = (list(array, "removing elements from")?, is(unwanted)?);
    Array::starting_at(lower_bound(array), elements.iter().filter(|element| !is_unwanted(element)).cloned().collect())
}

fn replace(array: &Array, old: Typed, new: &Value) -> Result<Array> {
    let is_old = is(old)?;
    let elements = array.elements().iter().map(|element| if is_old(element) { new } else { element });
    check_size(elements.clone().map(Value::size).sum())?;
    Array::new(array.dimensions().to_vec(), elements.cloned().collect())
}

fn width_bucket(operand: Typed, thresholds: &Array) -> Result<usize> {
    if thresholds.dimensions().len() > 1 {
        bail!(ARRAY_SUBSCRIPT_ERROR, "thresholds must be one-dimensional array");
    }
    if thresholds.elements().iter().any(Value::is_null) {
        bail!(NULL_VALUE_NOT_ALLOWED, "thresholds array must not contain NULLs");
    }
    // Spelled out, so that thresholds which are not in order give PostgreSQL's answer too.
    let (ty, mut range) = (comparable(operand.ty)?, 0..thresholds.elements().len());
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        let below = ty.compare(operand.value, &thresholds.elements()[middle]).is_lt();
        range = if below { range.start..middle } else { middle + 1..range.end };
    }
    Ok(range.start)
}
