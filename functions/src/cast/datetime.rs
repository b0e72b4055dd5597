//! Casts among dates and times. A "timestamp" here is a reading of a clock, and an "instant" has a zone.

use scrim_types::datetime::{MICROS_PER_DAY, check_timestamp, join, split};
use scrim_types::{Context, Interval, Result, TimeTz, TimeZone, Type, Value};

use super::no_cast;
use crate::kernel::Output;

#[inline]
pub(crate) fn is_finite(timestamp: i64) -> bool {
    timestamp != i64::MIN && timestamp != i64::MAX
}

/// The infinite timestamp that an infinite date stands for.
#[inline]
pub(crate) fn infinite_date(days: i64) -> Option<i64> {
    match days as i32 {
        i32::MIN => Some(i64::MIN),
        i32::MAX => Some(i64::MAX),
        _ => None,
    }
}

#[inline]
pub(crate) fn date_to_timestamp(days: i64) -> Result<i64> {
    let finite = || {
        check_timestamp(join(days, 0)).map_err(|_| error!(DATETIME_FIELD_OVERFLOW, "date out of range for timestamp"))
    };
    infinite_date(days).map_or_else(finite, Ok)
}

#[inline]
pub(crate) fn date_to_instant(days: i64, context: &Context) -> Result<i64> {
    to_instant(date_to_timestamp(days)?, &context.zone)
}

#[inline]
pub(crate) fn timestamp_to_date(timestamp: i64) -> i64 {
    if is_finite(timestamp) { split(timestamp).0 } else { timestamp.clamp(i32::MIN.into(), i32::MAX.into()) }
}

#[inline]
pub(crate) fn instant_to_date(instant: i64, context: &Context) -> i64 {
    timestamp_to_date(if is_finite(instant) { context.zone.to_local(instant) } else { instant })
}

#[inline]
pub(crate) fn to_instant(timestamp: i64, zone: &TimeZone) -> Result<i64> {
    if is_finite(timestamp) { zone.to_instant(timestamp.into()) } else { Ok(timestamp) }
}

#[inline]
pub(crate) fn to_timestamp(instant: i64, zone: &TimeZone) -> Result<i64> {
    if is_finite(instant) { check_timestamp(zone.to_local(instant).into()) } else { Ok(instant) }
}

pub(crate) fn time_at(instant: i64, zone: &TimeZone) -> TimeTz {
    TimeTz { time: split(zone.to_local(instant)).1, offset: zone.offset_at(instant) }
}

pub(super) fn convert(value: Value, from: &Type, to: &Type, context: &Context) -> Result<Value> {
    let (zone, zoned) = (&context.zone, *from == Type::TimestampTz);
    match (value, to) {
        (Value::Date(days), Type::Timestamp) => date_to_timestamp(days.into()).into_value(to),
        (Value::Date(days), Type::TimestampTz) => date_to_instant(days.into(), context).into_value(to),
        (Value::Timestamp(at), Type::Date) if zoned => instant_to_date(at, context).into_value(to),
        (Value::Timestamp(at), Type::Date) => timestamp_to_date(at).into_value(to),
        (Value::Timestamp(at), Type::Timestamp) => to_timestamp(at, zone).into_value(to),
        (Value::Timestamp(at), Type::TimestampTz) => to_instant(at, zone).into_value(to),
        (Value::Timestamp(at), Type::Time | Type::TimeTz) if !is_finite(at) => Ok(Value::Null),
        (Value::Timestamp(at), Type::Time) => Ok(Value::Time(if zoned { time_at(at, zone).time } else { split(at).1 })),
        (Value::Timestamp(at), Type::TimeTz) => Ok(time_at(at, zone).into()),
        (Value::Time(time), Type::TimeTz) => {
            let today = instant_to_date(context.transaction_start, context);
            Ok(TimeTz { time, offset: zone.offset_of_local(join(today, time) as i64) }.into())
        }
        (Value::Time(time), Type::Interval) => Ok(Interval::from_micros(time).into()),
        (Value::TimeTz(it), Type::Time) => Ok(Value::Time(it.time)),
        (Value::Interval(it), Type::Time) => Ok(Value::Time(it.micros.rem_euclid(MICROS_PER_DAY))),
        _ => Err(no_cast(from, to)),
    }
}
