//! Arrays.

mod build;
mod search;
mod subscript;

use scrim_types::{Array, Context, Dimension, Result, Type, Value};

use crate::call::{Rows, rows};
use crate::kernel::{Typed, wrong_type};
use crate::string::join_texts;
use crate::table::Table;

pub(crate) fn declare(t: &mut Table) {
    t.scalar("cardinality(anyarray) int4", |a: &Array| a.elements().len()).leakproof();
    t.scalar("array_ndims(anyarray) int4", |a: &Array| (!a.is_empty()).then(|| a.dimensions().len())).leakproof();
    t.scalar("array_length(anyarray, int4) int4", |a: &Array, n: i64| dimension(a, n).map(|it| it.length)).leakproof();
    t.scalar("array_lower(anyarray, int4) int4", |a: &Array, n: i64| dimension(a, n).map(|it| i64::from(it.lower)))
        .leakproof();
    t.scalar("array_upper(anyarray, int4) int4", |a: &Array, n: i64| dimension(a, n).map(Dimension::upper)).leakproof();
    t.scalar("array_dims(anyarray) text", |a: &Array| {
        (!a.is_empty())
            .then(|| a.dimensions().iter().map(|it| format!("[{}:{}]", it.lower, it.upper())).collect::<String>())
    });
    t.scalar("array_to_string(anyarray, text, text?) text", to_string).takes_nulls();
    t.set("unnest(anyarray) anyelement", |a: &Array| rows(a.elements().to_vec()));
    t.set("generate_subscripts(anyarray, int4, bool?) int4", subscripts);
    t.set("_pg_expandarray(anyarray) (x:anyelement, n:int4)", |a: &Array| {
        // It subscripts once, which gives null in an array of more dimensions.
        let elements = match a.dimensions() {
            [first, _, ..] => vec![Value::Null; first.length],
            _ => a.elements().to_vec(),
        };
        rows(elements.into_iter().zip(1..).map(|(element, n)| Value::Record(vec![element, Value::Int(n)])))
    })
    .local();
    build::declare(t);
    search::declare(t);
    subscript::declare(t);
}

fn dimension(array: &Array, number: i64) -> Option<&Dimension> {
    array.dimensions().get(usize::try_from(number - 1).ok()?)
}

/// The subscript of a list's first element.
fn lower_bound(array: &Array) -> i32 {
    array.dimensions().first().map_or(1, |dimension| dimension.lower)
}

fn element_type(array: Typed<'_>) -> Result<&Type> {
    array.ty.element_ref().ok_or_else(wrong_type)
}

fn to_string(array: Typed, separator: &str, null: Option<&str>, context: &Context) -> Result<Option<String>> {
    let (Some(values), ty) = (array.value.as_array(), element_type(array)?) else { return Ok(None) };
    let text =
        |value: &Value| if value.is_null() { null.map(|it| Ok(it.into())) } else { Some(ty.to_text(value, context)) };
    join_texts(separator, values.elements().iter().filter_map(text)).map(Some)
}

fn subscripts(array: &Array, number: i64, reverse: Option<bool>) -> Result<Rows> {
    let range = dimension(array, number).map_or(0..0, |it| i64::from(it.lower)..it.upper() + 1);
    if reverse == Some(true) { rows(range.rev()) } else { rows(range) }
}
