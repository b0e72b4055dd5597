//! `extract` and `date_part`, which differ only in the type of the result.

use scrim_types::datetime::{
    Clock, Date, JULIAN_EPOCH, MICROS_PER_DAY, MICROS_PER_MINUTE, MICROS_PER_SECOND, UNIX_EPOCH_DAYS,
    UNIX_EPOCH_MICROS, Unit, join, split, weekday,
};
use scrim_types::{Context, Error, Interval, Numeric, Result, TimeTz, TimeZone, Type};

use crate::cast::datetime::{date_to_timestamp, infinite_date, is_finite};
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    t.kernel("extract(text, date) numeric", of_date);
    t.kernel("extract(text, timestamp) numeric", |name: &str, at: i64| of_timestamp(name, at, None));
    t.kernel("extract(text, timestamptz) numeric", |name: &str, at: i64, c: &Context| {
        of_timestamp(name, at, Some(&c.zone))
    });
    t.scalar("extract(text, time) numeric", |name: &str, time: i64| of_time(name, time, None));
    t.scalar("extract(text, timetz) numeric", |name: &str, it: TimeTz| of_time(name, it.time, Some(it.offset)));
    t.kernel("extract(text, interval) numeric", of_interval);

    t.kernel("date_part(text, date) float8", |name: &str, date: i64| {
        float(of_timestamp(name, date_to_timestamp(date)?, None))
    });
    t.kernel("date_part(text, timestamp) float8", |name: &str, at: i64| float(of_timestamp(name, at, None)));
    t.kernel("date_part(text, timestamptz) float8", |name: &str, at: i64, c: &Context| {
        float(of_timestamp(name, at, Some(&c.zone)))
    });
    t.scalar("date_part(text, time) float8", |name: &str, time: i64| float(of_time(name, time, None)));
    t.scalar("date_part(text, timetz) float8", |name: &str, it: TimeTz| float(of_time(name, it.time, Some(it.offset))));
    t.scalar("date_part(text, interval) float8", |name: &str, it: Interval| float(of_interval(name, it)));
}

type Extracted = Result<Option<Numeric>>;

fn float(extracted: Extracted) -> Result<Option<f64>> {
    Ok(extracted?.map(|number| number.to_f64()))
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Unit(Unit),
    Epoch,
    Julian,
    Weekday,
    IsoWeekday,
    DayOfYear,
    IsoYear,
}

pub(super) fn unrecognized(name: &str, ty: &Type) -> Error {
    error!(INVALID_PARAMETER_VALUE, "unit \"{}\" not recognized for type {ty}", name.to_ascii_lowercase())
}

pub(super) fn unsupported(name: &str, ty: &Type) -> Error {
    error!(FEATURE_NOT_SUPPORTED, "unit \"{}\" not supported for type {ty}", name.to_ascii_lowercase())
}

/// Reads a name in any letter case, without allocating.
#[inline]
pub(super) fn in_any_case<T>(name: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    read(name).or_else(|| {
        let mut buffer = [0; 16];
        let word = &mut buffer[..name.floor_char_boundary(16)];
        word.copy_from_slice(&name.as_bytes()[..word.len()]);
        word.make_ascii_lowercase();
        read(std::str::from_utf8(word).ok()?)
    })
}

#[inline]
fn part(name: &str, ty: &Type) -> Result<Part> {
    let read = |word: &str| match word {
        "epoch" => Some(Part::Epoch),
        "dow" => Some(Part::Weekday),
        "isodow" => Some(Part::IsoWeekday),
        "doy" => Some(Part::DayOfYear),
        "isoyear" => Some(Part::IsoYear),
        "j" | "jd" | "julian" => Some(Part::Julian),
        "mm" => Some(Part::Unit(Unit::Minute)),
        _ => Unit::parse(word).map(Part::Unit),
    };
    in_any_case(name, read).ok_or_else(|| unrecognized(name, ty))
}

#[inline]
fn calendar_part(part: Part, days: i64) -> Option<Numeric> {
    let date = Date::from_days(days);
    // There is no year, century or millennium 0.
    let ordinal = |year: i64, span: i64| (year - 1).div_euclid(span) + i64::from(year > 0);
    Some(Numeric::from(match part {
        Part::Unit(Unit::Day) => date.day,
        Part::Unit(Unit::Week) => date.iso_week().1,
        Part::Unit(Unit::Month) => date.month,
        Part::Unit(Unit::Quarter) => (date.month + 2) / 3,
        Part::Unit(Unit::Year) => ordinal(date.year, 1),
        Part::Unit(Unit::Decade) => date.year.div_euclid(10),
        Part::Unit(Unit::Century) => ordinal(date.year, 100),
        Part::Unit(Unit::Millennium) => ordinal(date.year, 1000),
        Part::IsoYear => ordinal(date.iso_week().0, 1),
        Part::Weekday => weekday(days),
        Part::IsoWeekday => weekday(days - 1) + 1,
        Part::DayOfYear => date.day_of_year(),
        Part::Julian => days + JULIAN_EPOCH,
        Part::Epoch => (days - i64::from(UNIX_EPOCH_DAYS)) * 86_400,
        Part::Unit(_) => return None,
    }))
}

#[inline]
fn clock_part(part: Part, time: i64, offset: Option<i32>) -> Option<Numeric> {
    let (Part::Unit(unit), within_minute) = (part, i128::from(time % MICROS_PER_MINUTE)) else { return None };
    Some(match unit {
        Unit::Microsecond => Numeric::new(within_minute, 0),
        Unit::Millisecond => Numeric::new(within_minute, 3),
        Unit::Second => Numeric::new(within_minute, 6),
        Unit::Minute => Clock::from_micros(time).minute.into(),
        Unit::Hour => Clock::from_micros(time).hour.into(),
        Unit::Timezone => i64::from(offset?).into(),
        Unit::TimezoneHour => i64::from(offset? / 3600).into(),
        Unit::TimezoneMinute => i64::from(offset? / 60 % 60).into(),
        _ => return None,
    })
}

/// Parts that only grow are infinite too. Those that go round have no value.
fn of_infinity(part: Part, negative: bool) -> Option<Numeric> {
    let grows = matches!(
        part,
        Part::Unit(Unit::Year | Unit::Decade | Unit::Century | Unit::Millennium)
            | Part::Julian
            | Part::IsoYear
            | Part::Epoch
    );
    grows.then_some(if negative { Numeric::NEG_INFINITY } else { Numeric::INFINITY })
}

fn of_date(name: &str, days: i64) -> Extracted {
    let part = part(name, &Type::Date)?;
    let value = calendar_part(part, days).ok_or_else(|| unsupported(name, &Type::Date))?;
    Ok(if infinite_date(days).is_some() { of_infinity(part, days < 0) } else { Some(value) })
}

fn of_timestamp(name: &str, at: i64, zone: Option<&TimeZone>) -> Extracted {
    let ty = if zone.is_some() { &Type::TimestampTz } else { &Type::Timestamp };
    let part = part(name, ty)?;
    if !is_finite(at) {
        return Ok(of_infinity(part, at < 0));
    }
    let offset = zone.map(|zone| zone.offset_at(at));
    let (days, time) = split(at.saturating_add(i64::from(offset.unwrap_or(0)) * MICROS_PER_SECOND));
    Ok(Some(match part {
        Part::Epoch => Numeric::new(i128::from(at) - i128::from(UNIX_EPOCH_MICROS), 6),
        Part::Julian => Numeric::from(time).div(&MICROS_PER_DAY.into())?.add(&(days + JULIAN_EPOCH).into())?,
        _ => {
            clock_part(part, time, offset).or_else(|| calendar_part(part, days)).ok_or_else(|| unsupported(name, ty))?
        }
    }))
}

fn of_time(name: &str, time: i64, offset: Option<i32>) -> Extracted {
    let ty = if offset.is_some() { &Type::TimeTz } else { &Type::Time };
    Ok(Some(match part(name, ty)? {
        Part::Epoch => Numeric::new((time - i64::from(offset.unwrap_or(0)) * MICROS_PER_SECOND).into(), 6),
        part => clock_part(part, time, offset).ok_or_else(|| unsupported(name, ty))?,
    }))
}

fn of_interval(name: &str, interval: Interval) -> Extracted {
    let (years, months, days) =
        (i64::from(interval.months / 12), i64::from(interval.months % 12), i64::from(interval.days));
    Ok(Some(match part(name, &Type::Interval)? {
        // A year counts as 365.25 days here.
        Part::Epoch => Numeric::new(join(years * 1461, 0) / 4 + join(months * 30 + days, interval.micros), 6),
        Part::Unit(Unit::Day) => days.into(),
        Part::Unit(Unit::Month) => months.into(),
        Part::Unit(Unit::Quarter) => (months / 3 + 1).into(),
        Part::Unit(Unit::Year) => years.into(),
        Part::Unit(Unit::Decade) => (years / 10).into(),
        Part::Unit(Unit::Century) => (years / 100).into(),
        Part::Unit(Unit::Millennium) => (years / 1000).into(),
        part => clock_part(part, interval.micros, None).ok_or_else(|| unsupported(name, &Type::Interval))?,
    }))
}
