//! Making arrays, and joining them.

use scrim_types::{Array, Dimension, Result, Value, check_size};

use super::lower_bound;
use crate::Call;
use crate::kernel::Variadic;
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.scalar("array_of(...anycompatible?) anycompatiblearray", construct).takes_nulls().internal();
    t.scalar(
        "||(anycompatiblearray, anycompatible) anycompatiblearray; array_append(anycompatiblearray, anycompatible) anycompatiblearray",
        |array: Option<&Array>, value: &Value| extend(array, &[], std::slice::from_ref(value)),
    )
    .takes_nulls();
    t.scalar(
        "||(anycompatible, anycompatiblearray) anycompatiblearray; array_prepend(anycompatible, anycompatiblearray) anycompatiblearray",
        |value: &Value, array: Option<&Array>| extend(array, std::slice::from_ref(value), &[]),
    )
    .takes_nulls();
    t.scalar(
        "||(anycompatiblearray, anycompatiblearray) anycompatiblearray; array_cat(anycompatiblearray, anycompatiblearray) anycompatiblearray",
        concatenate,
    )
    .takes_nulls();
    t.scalar("array_fill(anyelement, _int4) anyarray", |value: &Value, lengths: Option<&Array>| {
        fill(value, lengths, None)
    })
    .takes_nulls();
    t.scalar(
        "array_fill(anyelement, _int4, _int4) anyarray",
        |value: &Value, lengths: Option<&Array>, lower: Option<&Array>| fill(value, lower.and(lengths), lower),
    )
    .takes_nulls();
    t.scalar("trim_array(anyarray, int4) anyarray", trim);
}

/// `ARRAY[...]`. Arrays as items make a further dimension.
fn construct(items: Variadic, call: &Call) -> Result<Array> {
    if call.args.first() != Some(&call.returns) {
        return Ok(items.values.to_vec().into());
    }
    fn shape(item: &Value) -> &[Dimension] {
        item.as_array().map_or(&[], Array::dimensions)
    }
    let inner = shape(&items.values[0]);
    if items.values.iter().any(|item| shape(item) != inner) {
        bail!(ARRAY_SUBSCRIPT_ERROR, "multidimensional arrays must have array expressions with matching dimensions");
    }
    let elements = items.values.iter().filter_map(Value::as_array).flat_map(Array::elements).cloned().collect();
    Array::new(
        [&[Dimension { lower: 1, length: if inner.is_empty() { 0 } else { items.values.len() } }], inner].concat(),
        elements,
    )
}

fn extend(array: Option<&Array>, before: &[Value], after: &[Value]) -> Result<Array> {
    if array.is_some_and(|array| array.dimensions().len() > 1) {
        bail!(DATA_EXCEPTION, "argument must be empty or one-dimensional array");
    }
    Array::starting_at(array.map_or(1, lower_bound), [before, array.map_or(&[], Array::elements), after].concat())
}

/// An array of one dimension fewer joins the other as one more item.
fn concatenate(left: Option<&Array>, right: Option<&Array>) -> Result<Option<Array>> {
    let (Some(left), Some(right)) = (left, right) else { return Ok(left.or(right).cloned()) };
    let (outer, added, inner) = match (left.dimensions(), right.dimensions()) {
        (_, []) => return Ok(Some(left.clone())),
        ([], _) => return Ok(Some(right.clone())),
        ([outer, inner @ ..], [more, theirs @ ..]) if inner == theirs => (outer, more.length, inner),
        ([outer, inner @ ..], item) | (item, [outer, inner @ ..]) if inner == item => (outer, 1, inner),
        _ => bail!(ARRAY_SUBSCRIPT_ERROR, "cannot concatenate incompatible arrays"),
    };
    let dimensions = [&[Dimension { length: outer.length + added, ..*outer }], inner].concat();
    Array::capacity(&dimensions)?;
    Array::new(dimensions, [left.elements(), right.elements()].concat()).map(Some)
}

fn integers(array: &Array) -> Result<Vec<i64>> {
    if array.dimensions().len() > 1 {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    let values = array.elements().iter().map(Value::as_int).collect::<Option<_>>();
    values.ok_or_else(|| error!(NULL_VALUE_NOT_ALLOWED, "dimension values cannot be null"))
}

fn fill(value: &Value, lengths: Option<&Array>, lower_bounds: Option<&Array>) -> Result<Array> {
    let Some(lengths) = lengths.map(integers).transpose()? else {
        bail!(NULL_VALUE_NOT_ALLOWED, "dimension array or low bound array cannot be null");
    };
    Array::check_rank(lengths.len())?;
    let lower_bounds = lower_bounds.map_or_else(|| Ok(vec![1; lengths.len()]), integers)?;
    if lower_bounds.len() != lengths.len() {
        bail!(ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts");
    }
    // A negative length becomes one that is too large.
    let dimension = |(length, lower): (i64, i64)| Dimension { lower: lower as i32, length: length as u32 as usize };
    let dimensions: Vec<_> = lengths.into_iter().zip(lower_bounds).map(dimension).collect();
    let count = Array::capacity(&dimensions)?;
    check_size(count.saturating_mul(value.size()))?;
    Array::new(dimensions, vec![value.clone(); count])
}

fn trim(array: &Array, count: i64) -> Result<Array> {
    let outer = array.dimensions().first().copied().unwrap_or(Dimension { lower: 1, length: 0 });
    if !(0..=outer.length as i64).contains(&count) {
        bail!(ARRAY_SUBSCRIPT_ERROR, "number of elements to trim must be between 0 and {}", outer.length);
    }
    super::subscript::slice(array, &[outer.lower.into(), outer.upper() - count])
}
