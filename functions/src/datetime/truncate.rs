//! `date_trunc` and `date_bin`.

use scrim_types::datetime::{
    Date, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Unit, check_timestamp, join, split, weekday,
};
use scrim_types::{Context, Interval, Result, TimeZone, Type};

use super::extract::{in_any_case, unrecognized, unsupported};
use crate::cast::datetime::is_finite;
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.kernel("date_trunc(text, timestamp) timestamp", |unit: &str, at: i64| truncate(unit, at, None));
    t.kernel("date_trunc(text, timestamptz) timestamptz", |unit: &str, at: i64, c: &Context| {
        truncate(unit, at, Some(&c.zone))
    });
    t.scalar("date_trunc(text, timestamptz, text) timestamptz", |unit: &str, at: i64, zone: &str| {
        match is_finite(at) {
            true => truncate(unit, at, Some(&super::named_zone(zone)?)),
            false => Ok(at),
        }
    });
    t.scalar("date_trunc(text, interval) interval", truncate_interval);
    t.kernel("date_bin(interval, T, T) T for timestamp timestamptz", bin);
}

/// The length of a unit that is shorter than a day.
fn micros_in(unit: Unit) -> Option<i64> {
    [1, 1000, MICROS_PER_SECOND, MICROS_PER_MINUTE, MICROS_PER_HOUR].get(unit as usize).copied()
}

fn truncate(name: &str, at: i64, zone: Option<&TimeZone>) -> Result<i64> {
    if !is_finite(at) {
        return Ok(at);
    }
    let ty = if zone.is_some() { &Type::TimestampTz } else { &Type::Timestamp };
    let unit = in_any_case(name, Unit::parse).ok_or_else(|| unrecognized(name, ty))?;
    let (days, time) = split(zone.map_or(at, |zone| zone.to_local(at)));
    if let Some(step) = micros_in(unit) {
        // The offset stays as it is, which keeps a repeated hour apart from its twin.
        return check_timestamp((at - time % step).into());
    }
    let Date { year, month, .. } = Date::from_days(days);
    let start_of_year = |year| Date::new(year, 1, 1).to_days();
    let first_day = match unit {
        Unit::Day => days,
        Unit::Week => days - weekday(days - 1),
        Unit::Month => Date::new(year, month, 1).to_days(),
        Unit::Quarter => Date::new(year, month - (month - 1) % 3, 1).to_days(),
        Unit::Year => start_of_year(year),
        Unit::Decade => start_of_year(year - year.rem_euclid(10)),
        Unit::Century => start_of_year(year - (year - 1).rem_euclid(100)),
        Unit::Millennium => start_of_year(year - (year - 1).rem_euclid(1000)),
        _ => return Err(unsupported(name, ty)),
    };
    zone.map_or_else(|| check_timestamp(join(first_day, 0)), |zone| zone.to_instant(join(first_day, 0)))
}

fn truncate_interval(name: &str, interval: Interval) -> Result<Interval> {
    let months = match in_any_case(name, Unit::parse).ok_or_else(|| unrecognized(name, &Type::Interval))? {
        unit if let Some(step) = micros_in(unit) => {
            return Ok(Interval { micros: interval.micros / step * step, ..interval });
        }
        Unit::Day => return Ok(Interval { micros: 0, ..interval }),
        Unit::Month => 1,
        Unit::Quarter => 3,
        Unit::Year => 12,
        Unit::Decade => 120,
        Unit::Century => 1200,
        Unit::Millennium => 12_000,
        _ => return Err(unsupported(name, &Type::Interval)),
    };
    Ok(Interval { months: interval.months / months * months, ..Interval::default() })
}

fn bin(stride: Interval, at: i64, origin: i64) -> Result<i64> {
    if !is_finite(at) {
        return Ok(at);
    }
    if !is_finite(origin) {
        bail!(DATETIME_FIELD_OVERFLOW, "origin out of range");
    }
    if stride.months != 0 {
        bail!(FEATURE_NOT_SUPPORTED, "timestamps cannot be binned into intervals containing months or years");
    }
    let stride = i64::try_from(stride.span()).map_err(|_| Interval::overflow())?;
    if stride <= 0 {
        bail!(DATETIME_FIELD_OVERFLOW, "stride must be greater than zero");
    }
    let past_edge = at.checked_sub(origin).ok_or_else(Interval::overflow)?.rem_euclid(stride);
    check_timestamp(i128::from(at) - i128::from(past_edge))
}
