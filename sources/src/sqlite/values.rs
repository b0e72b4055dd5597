//! The one rule by which a stored SQLite value becomes a value of its column's type.
//!
//! SQLite enforces no types. Blank text in a column that is not text reads as null, as CSV imports leave it.
//! Any other value that does not fit is an error, never a guess. Rows that come back and comparisons that are
//! sent down both go through here.

use std::sync::LazyLock;

use rusqlite::types::{Value as Stored, ValueRef};
use scrim_types::{Context, Numeric, Type, Value, numeric_precision_scale};

pub static CONTEXT: LazyLock<Context> = LazyLock::new(Context::default);

/// `None` if the value does not fit.
pub fn read(stored: ValueRef, ty: &Type, typmod: i32) -> Option<Value> {
    let value = match (stored, ty) {
        (ValueRef::Null, _) => Value::Null,
        (ValueRef::Blob(bytes) | ValueRef::Text(bytes), Type::Bytea) => Value::Bytes(bytes.to_vec()),
        (ValueRef::Text(bytes), _) => read_text(text(bytes)?, ty)?,
        (ValueRef::Integer(number), _) if ty.is_integer() => Value::Int(number),
        (ValueRef::Integer(number @ (0 | 1)), Type::Bool) => Value::Bool(number == 1),
        (ValueRef::Integer(number), Type::Float8) => Value::Float(number as f64),
        (ValueRef::Integer(number), Type::Numeric) => Value::Numeric(number.into()),
        (ValueRef::Integer(number), Type::Text | Type::Varchar) => Value::Text(number.to_string()),
        (ValueRef::Real(number), Type::Float8) => Value::Float(number),
        (ValueRef::Real(number), Type::Numeric) => Value::Numeric(Numeric::from_f64(number)),
        (ValueRef::Real(number), Type::Int8) if number.fract() == 0.0 && number.abs() < i64::MAX as f64 => {
            Value::Int(number as i64)
        }
        (ValueRef::Real(number), Type::Text | Type::Varchar) => {
            Value::Text(Type::Float8.to_text(&Value::Float(number), &CONTEXT).ok()?)
        }
        _ => return None,
    };
    Some(match (value, numeric_precision_scale(typmod)) {
        (Value::Numeric(number), Some((_, scale))) => Value::Numeric(number.round(scale)),
        (value, _) => value,
    })
}

pub fn text(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

fn read_text(text: &str, ty: &Type) -> Option<Value> {
    match ty {
        Type::Text | Type::Varchar => Some(Value::Text(text.to_owned())),
        _ if text.trim().is_empty() => Some(Value::Null),
        // Only a date that starts with its year is sure of which part is the month.
        Type::Date | Type::Timestamp | Type::TimestampTz if !starts_with_year(text) && !text.ends_with("infinity") => {
            None
        }
        _ => ty.parse(text, -1, &CONTEXT).ok(),
    }
}

fn starts_with_year(text: &str) -> bool {
    text.split_once('-').is_some_and(|(year, _)| year.len() >= 4 && year.bytes().all(|byte| byte.is_ascii_digit()))
}

/// A stored form that [`read`] gives back as the same value.
pub fn store(value: Value, ty: &Type) -> Option<Stored> {
    Some(match value {
        Value::Null => Stored::Null,
        Value::Bool(value) => Stored::Integer(value.into()),
        Value::Int(number) => Stored::Integer(number),
        Value::Text(text) => Stored::Text(text),
        Value::Bytes(bytes) => Stored::Blob(bytes),
        value => Stored::Text(ty.to_text(&value, &CONTEXT).ok()?),
    })
}

/// A stored form that SQLite orders as PostgreSQL orders the value.
pub fn key(value: Value, ty: &Type) -> Option<Stored> {
    Some(match ty.key(&value).ok()? {
        Value::Date(days) => Stored::Integer(days.into()),
        Value::Time(micros) | Value::Timestamp(micros) => Stored::Integer(micros),
        Value::Uuid(bytes) => Stored::Blob(bytes.to_vec()),
        // SQLite has no NaN, so the bits are compared, in the order of `f64::total_cmp`.
        Value::Float(number) => {
            let bits = number.to_bits().cast_signed();
            Stored::Integer(if bits < 0 { bits ^ i64::MAX } else { bits })
        }
        key => store(key, ty)?,
    })
}
