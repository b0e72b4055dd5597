//! SQL's order for each type, as a comparison of values and as keys that sort natively.

mod compare;
mod key;

use crate::{Type, Value};

/// The one NaN, which follows infinity in IEEE total order, and the one zero.
#[inline]
fn canonical(value: f64) -> f64 {
    if value.is_nan() { f64::NAN.abs() } else { value + 0.0 }
}

impl Type {
    /// The type of a part of an array or record.
    fn part(&self, index: usize) -> &Type {
        match self {
            Type::Record(fields) => fields.get(index).map(|field| &field.ty),
            _ => self.element_ref(),
        }
        .unwrap_or(&Type::Unknown)
    }
}

/// What decides between arrays whose elements are equal: rank, then lengths, then lower bounds.
fn shape(array: &crate::Array) -> impl Iterator<Item = i64> {
    let dimensions = array.dimensions();
    let lengths = dimensions.iter().map(|dimension| dimension.length as i64);
    [dimensions.len() as i64].into_iter().chain(lengths).chain(dimensions.iter().map(|it| it.lower.into()))
}

fn label_position(ty: &crate::EnumType, value: &Value) -> i32 {
    value.as_text().and_then(|label| ty.position(label)).map_or(i32::MAX, |position| position as i32)
}
