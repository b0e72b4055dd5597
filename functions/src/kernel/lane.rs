//! Parameters that a closure can take straight from Arrow arrays.

use std::borrow::Cow;

use arrow::array::{AsArray, BinaryViewArray, StringViewArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use scrim_types::{Collation, Context, Interval, Numeric, Result, Type, Value, Vector};

use super::{Arg, Collated, wrong_type};

/// The arguments of a batch that have yet to be taken.
pub(crate) struct Lanes<'a> {
    pub returns: &'a Type,
    pub collation: &'a Collation,
    pub context: &'a Context,
    pub vectors: &'a [Vector],
}

/// One argument's data. Masking the row number sends every row of a constant to its only element, with no branch.
pub(crate) struct Column<T> {
    data: T,
    mask: usize,
}

impl<'a> Lanes<'a> {
    fn next<T>(&mut self, read: impl FnOnce(&'a arrow::array::ArrayRef) -> Option<T>) -> Option<Column<T>> {
        let vector = self.vectors.split_off_first()?;
        Some(Column { data: read(&vector.array)?, mask: if vector.constant { 0 } else { usize::MAX } })
    }
}

pub(crate) trait Lane: Arg {
    type Column<'a>;

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<Self::Column<'a>>;

    /// Reads a row that is not NULL.
    fn get<'a>(column: &Self::Column<'a>, row: usize) -> Result<Self::Of<'a>>;
}

fn widen<'a, Narrow: Copy, Wide: Clone + From<Narrow>>(values: &[Narrow]) -> Cow<'a, [Wide]> {
    values.iter().map(|&value| Wide::from(value)).collect()
}

/// Narrow integers are widened first, so that one loop serves every pair of widths.
impl Lane for i64 {
    type Column<'a> = Column<Cow<'a, [i64]>>;

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<Self::Column<'a>> {
        lanes.next(|array| match array.data_type() {
            DataType::Int16 => Some(widen(array.as_primitive::<Int16Type>().values())),
            DataType::Int32 => Some(widen(array.as_primitive::<Int32Type>().values())),
            _ => Some(Cow::Borrowed(&array.as_primitive_opt::<Int64Type>()?.values()[..])),
        })
    }

    #[inline(always)]
    fn get<'a>(column: &Self::Column<'a>, row: usize) -> Result<Self::Of<'a>> {
        Ok(column.data[row & column.mask])
    }
}

impl Lane for f64 {
    type Column<'a> = Column<Cow<'a, [f64]>>;

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<Self::Column<'a>> {
        lanes.next(|array| match array.data_type() {
            DataType::Float32 => Some(widen(array.as_primitive::<Float32Type>().values())),
            _ => Some(Cow::Borrowed(&array.as_primitive_opt::<Float64Type>()?.values()[..])),
        })
    }

    #[inline(always)]
    fn get<'a>(column: &Self::Column<'a>, row: usize) -> Result<Self::Of<'a>> {
        Ok(column.data[row & column.mask])
    }
}

impl Lane for &str {
    type Column<'a> = Column<&'a StringViewArray>;

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<Self::Column<'a>> {
        lanes.next(|array| array.as_string_view_opt())
    }

    #[inline(always)]
    fn get<'a>(column: &Self::Column<'a>, row: usize) -> Result<Self::Of<'a>> {
        Ok(column.data.value(row & column.mask))
    }
}

impl Lane for Collated<'_> {
    type Column<'a> = (Column<&'a StringViewArray>, &'a Collation);

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<Self::Column<'a>> {
        Some((<&str>::column(lanes)?, lanes.collation))
    }

    #[inline(always)]
    fn get<'a>((column, collation): &Self::Column<'a>, row: usize) -> Result<Self::Of<'a>> {
        Ok(Collated { text: <&str>::get(column, row)?, collation })
    }
}

impl Lane for Numeric {
    type Column<'a> = Column<&'a BinaryViewArray>;

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<Self::Column<'a>> {
        lanes.next(|array| array.as_binary_view_opt())
    }

    #[inline(always)]
    fn get<'a>(column: &Self::Column<'a>, row: usize) -> Result<Self::Of<'a>> {
        Numeric::read(column.data, row & column.mask)
    }
}

impl Lane for Interval {
    type Column<'a> = Column<&'a BinaryViewArray>;

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<Self::Column<'a>> {
        lanes.next(|array| array.as_binary_view_opt())
    }

    #[inline]
    fn get<'a>(column: &Self::Column<'a>, row: usize) -> Result<Self::Of<'a>> {
        match Type::Interval.decode(column.data.value(row & column.mask))? {
            Value::Interval(interval) => Ok(interval),
            _ => Err(wrong_type()),
        }
    }
}

impl Lane for &Context {
    type Column<'a> = &'a Context;

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<&'a Context> {
        Some(lanes.context)
    }

    #[inline(always)]
    fn get<'a>(context: &Self::Column<'a>, _: usize) -> Result<Self::Of<'a>> {
        Ok(context)
    }
}

/// An argument that some overloads lack.
impl<T: Lane> Lane for Option<T> {
    type Column<'a> = Option<T::Column<'a>>;

    fn column<'a>(lanes: &mut Lanes<'a>) -> Option<Self::Column<'a>> {
        Some(T::column(lanes))
    }

    #[inline(always)]
    fn get<'a>(column: &Self::Column<'a>, row: usize) -> Result<Self::Of<'a>> {
        column.as_ref().map(|column| T::get(column, row)).transpose()
    }
}
