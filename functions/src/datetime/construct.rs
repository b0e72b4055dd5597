//! Dates and times from numbers.

use scrim_types::datetime::{
    Clock, Date, UNIX_EPOCH_MICROS, check_date, check_timestamp, join, parse_offset, timestamp_overflow,
};
use scrim_types::{Context, Interval, Result, TimeZone};

use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.scalar("make_date(year:int4, month:int4, day:int4) date", date);
    t.scalar("make_time(hour:int4, min:int4, sec:float8) time", time);
    t.scalar(
        "make_timestamp(year:int4, month:int4, mday:int4, hour:int4, min:int4, sec:float8) timestamp",
        |y: i64, m: i64, d: i64, h: i64, min: i64, s: f64| check_timestamp(join(date(y, m, d)?, time(h, min, s)?)),
    );
    t.scalar(
        "make_timestamptz(year:int4, month:int4, mday:int4, hour:int4, min:int4, sec:float8, timezone:text?) timestamptz",
        |y: i64, m: i64, d: i64, h: i64, min: i64, s: f64, name: Option<&str>, context: &Context| {
            let local = check_timestamp(join(date(y, m, d)?, time(h, min, s)?))?;
            name.map_or_else(|| Ok(context.zone.clone()), zone)?.to_instant(local.into())
        },
    );
    t.scalar(
        "make_interval(years:int4=0, months:int4=0, weeks:int4=0, days:int4=0, hours:int4=0, mins:int4=0, secs:float8=0) interval",
        interval,
    );
    t.scalar("to_timestamp(float8) timestamptz", from_unix);
}

/// A negative year is BC.
fn date(year: i64, month: i64, day: i64) -> Result<i64> {
    let date = Date::new(year + i64::from(year < 0), month, day);
    if year == 0 || !date.is_valid() {
        bail!(DATETIME_FIELD_OVERFLOW, "date field value out of range: {year}-{month:02}-{day:02}");
    }
    check_date(date.to_days()).map(i64::from)
}

fn time(hour: i64, minute: i64, seconds: f64) -> Result<i64> {
    let micros = (seconds * 1e6).round_ties_even();
    let clock = Clock { hour, minute, second: micros as i64 / 1_000_000, micros: micros as i64 % 1_000_000 };
    let time = clock.time_of_day().filter(|_| (0.0..=60e6).contains(&micros));
    time.ok_or_else(|| {
        error!(DATETIME_FIELD_OVERFLOW, "time field value out of range: {hour}:{minute:02}:{seconds:02}")
    })
}

/// Unlike in `AT TIME ZONE`, a bare offset counts eastward.
fn zone(name: &str) -> Result<TimeZone> {
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        bail!(INVALID_PARAMETER_VALUE, "invalid input syntax for type numeric time zone: \"{name}\"");
    }
    parse_offset(name)?.map_or_else(|| super::named_zone(name), |offset| Ok(TimeZone::fixed(offset)))
}

fn interval(
    years: i64,
    months: i64,
    weeks: i64,
    days: i64,
    hours: i64,
    minutes: i64,
    seconds: f64,
) -> Result<Interval> {
    if !seconds.is_finite() {
        return Err(Interval::overflow());
    }
    let micros =
        (i128::from(hours * 60 + minutes) * 60_000_000).saturating_add((seconds * 1e6).round_ties_even() as i128);
    Interval::new(years * 12 + months, weeks * 7 + days, micros)
}

fn from_unix(seconds: f64) -> Result<i64> {
    match seconds {
        _ if seconds.is_nan() => Err(timestamp_overflow()),
        _ if seconds.is_infinite() => Ok(seconds as i64),
        _ => check_timestamp(((seconds + UNIX_EPOCH_MICROS as f64 / 1e6) * 1e6).round_ties_even() as i128),
    }
}
