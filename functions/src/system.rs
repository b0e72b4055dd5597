//! Functions that the host answers, and those of the small types.

use scrim_types::{Array, EnumType, Error, Numeric, Result, Rounding, SqlState, Type, Value, is_space};

use crate::kernel::{Typed, wrong_type};
use crate::table::Table;

const UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

pub(crate) fn declare(t: &mut Table) {
    t.session("version() text");
    t.session("current_database/current_schema/current_user/session_user() name");
    t.session("current_schemas(bool) _name");
    t.session("current_setting(text, bool?) text");
    t.session("set_config(text, text, bool) text").takes_nulls().volatile();
    t.session("pg_backend_pid() int4");

    t.scalar("gen_random_uuid() uuid", random_uuid).volatile();
    t.scalar("pg_size_pretty(int8) text", |bytes: i64| size_pretty(bytes.into()));
    t.scalar("pg_size_pretty(numeric) text", size_pretty);
    t.scalar("pg_size_bytes(text) int8", size_bytes);
    t.scalar(
        "int2send(int2) bytea; int4send(int4) bytea; int8send(int8) bytea; float4send(float4) bytea; \
         float8send(float8) bytea; numeric_send(numeric) bytea; uuid_send(uuid) bytea",
        |it: Typed| {
            let mut bytes = Vec::new();
            it.ty.encode(it.value, &mut bytes).map(|()| bytes)
        },
    );
    t.scalar("booleq(bool, bool) bool", |a: bool, b: bool| a == b).leakproof();
    t.scalar("boolne(bool, bool) bool", |a: bool, b: bool| a != b).leakproof();

    t.scalar("enum_first(anyenum) anyenum", |it: Typed| Ok(enum_type(it)?.labels.first().cloned())).takes_nulls();
    t.scalar("enum_last(anyenum) anyenum", |it: Typed| Ok(enum_type(it)?.labels.last().cloned())).takes_nulls();
    t.scalar("enum_range(anyenum) anyarray", |it: Typed| enum_range(Typed { value: &Value::Null, ..it }, &Value::Null))
        .takes_nulls();
    t.scalar("enum_range(anyenum, anyenum) anyarray", enum_range).takes_nulls();
}

fn random_uuid() -> Value {
    let mut bytes: [u8; 16] = rand::random();
    // Version 4, variant 1.
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    Value::Uuid(bytes)
}

/// Uses the largest unit of which there are at least ten.
fn size_pretty(bytes: Numeric) -> Result<String> {
    if bytes.abs().compare(&10_240.into()).is_lt() {
        return Ok(format!("{bytes} bytes"));
    }
    let (mut halves, mut units) = (bytes.div_to(&512.into(), 0, Rounding::TowardZero)?, &UNITS[1..]);
    while units.len() > 1 && halves.abs().compare(&20_479.into()).is_ge() {
        (halves, units) = (halves.div_to(&1024.into(), 0, Rounding::TowardZero)?, &units[1..]);
    }
    Ok(format!("{} {}", halves.div_to(&2.into(), 0, Rounding::Nearest)?, units[0]))
}

fn size_bytes(text: &str) -> Result<i64> {
    let invalid = || error!(INVALID_PARAMETER_VALUE, "invalid size: \"{text}\"");
    let trimmed = text.trim_matches(is_space);
    let (number, unit) = trimmed.split_at(trimmed.trim_end_matches(|it: char| it.is_ascii_alphabetic()).len());
    let number: Numeric = number
        .parse()
        .map_err(|error: Error| if error.state == SqlState::NUMERIC_VALUE_OUT_OF_RANGE { error } else { invalid() })?;
    let power = if unit.is_empty() { Some(0) } else { UNITS.iter().position(|known| known.eq_ignore_ascii_case(unit)) };
    let bytes = number.mul(&Numeric::from(1 << (10 * power.ok_or_else(invalid)?)))?;
    bytes.to_i64().ok_or_else(|| Error::out_of_range(Type::Int8))
}

fn enum_type(argument: Typed<'_>) -> Result<&EnumType> {
    if let Type::Enum(ty) = argument.ty { Ok(ty) } else { Err(wrong_type()) }
}

fn enum_range(from: Typed, to: &Value) -> Result<Array> {
    let ty = enum_type(from)?;
    let position = |bound: &Value| bound.as_text().and_then(|label| ty.position(label));
    let labels = ty.labels.iter().take(position(to).map_or(usize::MAX, |last| last + 1));
    Ok(labels.skip(position(from.value).unwrap_or(0)).map(String::as_str).collect())
}
