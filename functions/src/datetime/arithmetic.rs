//! Adding, subtracting and stepping.

use scrim_types::datetime::{
    Date, MICROS_PER_DAY, MICROS_PER_SECOND, check_date, check_timestamp, days_in_month, join, split,
    timestamp_overflow,
};
use scrim_types::{Context, Interval, Result, TimeTz, TimeZone, Value};

use crate::call::Rows;
use crate::cast::datetime::{
    date_to_instant, date_to_timestamp, infinite_date, instant_to_date, is_finite, to_instant,
};
use crate::table::Table;

pub(super) fn declare(t: &mut Table) {
    type I = Interval;
    t.kernel("+(date, int4) date", add_days);
    t.scalar("+(int4, date) date", |n: i64, date: i64| add_days(date, n));
    t.kernel("-(date, int4) date", |date: i64, n: i64| add_days(date, -n));
    t.kernel("-(date, date) int4", days_between);
    t.kernel("+(date, interval) timestamp", |date: i64, by: I| add(date_to_timestamp(date)?, by, None));
    t.scalar("+(interval, date) timestamp", |by: I, date: i64| add(date_to_timestamp(date)?, by, None));
    t.kernel("-(date, interval) timestamp", |date: i64, by: I| add(date_to_timestamp(date)?, by.negated()?, None));
    t.scalar("+(date, time) timestamp; timestamp(date, time) timestamp", on_day);
    t.scalar("+(time, date) timestamp", |time: i64, date: i64| on_day(date, time));
    t.scalar("+(date, timetz) timestamptz; timestamptz(date, timetz) timestamptz", on_day_in_zone);
    t.scalar("timestamptz(date, time) timestamptz", |date: i64, time: i64, c: &Context| {
        to_instant(on_day(date, time)?, &c.zone)
    });
    t.scalar("+(timetz, date) timestamptz", |time: TimeTz, date: i64| on_day_in_zone(date, time));

    t.kernel("+(timestamp, interval) timestamp", |at: i64, by: I| add(at, by, None));
    t.scalar("+(interval, timestamp) timestamp", |by: I, at: i64| add(at, by, None));
    t.kernel("-(timestamp, interval) timestamp", |at: i64, by: I| add(at, by.negated()?, None));
    t.kernel("+(timestamptz, interval) timestamptz", |at: i64, by: I, c: &Context| add(at, by, Some(&c.zone)));
    t.scalar("+(interval, timestamptz) timestamptz", |by: I, at: i64, c: &Context| add(at, by, Some(&c.zone)));
    t.kernel("-(timestamptz, interval) timestamptz", |at: i64, by: I, c: &Context| {
        add(at, by.negated()?, Some(&c.zone))
    });
    t.kernel("-(T, T) interval for timestamp timestamptz", elapsed);

    t.scalar("+(time, interval) time", |time: i64, by: I| turn_clock(time, by, 1));
    t.scalar("+(interval, time) time", |by: I, time: i64| turn_clock(time, by, 1));
    t.scalar("-(time, interval) time", |time: i64, by: I| turn_clock(time, by, -1));
    t.scalar("-(time, time) interval", |a: i64, b: i64| I::from_micros(a - b));
    t.scalar("+(timetz, interval) timetz", |it: TimeTz, by: I| TimeTz { time: turn_clock(it.time, by, 1), ..it });
    t.scalar("+(interval, timetz) timetz", |by: I, it: TimeTz| TimeTz { time: turn_clock(it.time, by, 1), ..it });
    t.scalar("-(timetz, interval) timetz", |it: TimeTz, by: I| TimeTz { time: turn_clock(it.time, by, -1), ..it });

    t.scalar("+(interval, interval) interval", I::plus);
    t.scalar("-(interval, interval) interval", I::minus);
    t.scalar("-(interval) interval", I::negated);
    t.scalar("*(interval, float8) interval", I::times);
    t.kernel("*(float8, interval) interval", |factor: f64, it: I| it.times(factor));
    t.scalar("/(interval, float8) interval", I::divided_by);
    t.scalar("justify_hours(interval) interval", I::justify_hours);
    t.scalar("justify_days(interval) interval", I::justify_days);
    t.scalar("justify_interval(interval) interval", I::justify);

    t.scalar("age(timestamp, timestamp) interval", |to: i64, from: i64| age(to, from, None));
    t.scalar("age(timestamptz, timestamptz) interval", |to: i64, from: i64, c: &Context| age(to, from, Some(&c.zone)));
    t.scalar("age(timestamp) interval", |from: i64, c: &Context| age(date_to_timestamp(today(c))?, from, None)).local();
    t.scalar("age(timestamptz) interval", |from: i64, c: &Context| {
        age(date_to_instant(today(c), c)?, from, Some(&c.zone))
    })
    .local();
    t.set("generate_series(timestamp, timestamp, interval) timestamp", |from: i64, to: i64, step: I| {
        series(from, to, step, None)
    });
    t.set(
        "generate_series(timestamptz, timestamptz, interval) timestamptz",
        |from: i64, to: i64, step: I, c: &Context| series(from, to, step, Some(c.zone.clone())),
    );
}

fn today(context: &Context) -> i64 {
    instant_to_date(context.transaction_start, context)
}

fn add_days(date: i64, days: i64) -> Result<i64> {
    if infinite_date(date).is_some() { Ok(date) } else { check_date(date + days).map(i64::from) }
}

fn days_between(later: i64, earlier: i64) -> Result<i64> {
    if infinite_date(later).or(infinite_date(earlier)).is_some() {
        bail!(DATETIME_FIELD_OVERFLOW, "cannot subtract infinite dates");
    }
    Ok(later - earlier)
}

fn on_day(date: i64, time: i64) -> Result<i64> {
    infinite_date(date).map_or_else(|| check_timestamp(join(date, time)), Ok)
}

fn on_day_in_zone(date: i64, time: TimeTz) -> Result<i64> {
    on_day(date, time.time - i64::from(time.offset) * MICROS_PER_SECOND)
}

pub(super) fn turn_clock(time: i64, by: Interval, direction: i64) -> i64 {
    (time + direction * (by.micros % MICROS_PER_DAY)).rem_euclid(MICROS_PER_DAY)
}

/// Adds months, then days, then time. In a zone, the first two move the local calendar and keep the local clock.
#[inline]
pub(super) fn add(mut at: i64, by: Interval, zone: Option<&TimeZone>) -> Result<i64> {
    if !is_finite(at) {
        return Ok(at);
    }
    let move_day = |at: i64, to: &dyn Fn(i64) -> i64| {
        let (days, time) = split(zone.map_or(at, |zone| zone.to_local(at)));
        let local = join(to(days), time);
        zone.map_or_else(|| check_timestamp(local), |zone| zone.to_instant(local))
    };
    if by.months != 0 {
        at = move_day(at, &|days| {
            let date = Date::from_days(days);
            let months = date.year * 12 + date.month - 1 + i64::from(by.months);
            let (year, month) = (months.div_euclid(12), months.rem_euclid(12) + 1);
            Date::new(year, month, date.day.min(days_in_month(year, month))).to_days()
        })?;
    }
    if by.days != 0 {
        at = move_day(at, &|days| days + i64::from(by.days))?;
    }
    check_timestamp(i128::from(at) + i128::from(by.micros))
}

fn elapsed(later: i64, earlier: i64) -> Result<Interval> {
    if !is_finite(later) || !is_finite(earlier) {
        bail!(DATETIME_FIELD_OVERFLOW, "cannot subtract infinite timestamps");
    }
    let micros = later.checked_sub(earlier).ok_or_else(Interval::overflow)?;
    Ok(Interval { months: 0, days: (micros / MICROS_PER_DAY) as i32, micros: micros % MICROS_PER_DAY })
}

/// Subtracts field by field. A borrowed month is as long as the earlier date's.
fn age(to: i64, from: i64, zone: Option<&TimeZone>) -> Result<Interval> {
    if !is_finite(to) || !is_finite(from) {
        return Err(timestamp_overflow());
    }
    if to < from {
        return age(from, to, zone)?.negated();
    }
    let [(late, late_time), (early, early_time)] =
        [to, from].map(|at| split(zone.map_or(at, |zone| zone.to_local(at))));
    let (late, early) = (Date::from_days(late), Date::from_days(early));
    let (borrowed, micros) = split(late_time - early_time);
    let (mut months, mut days) =
        ((late.year - early.year) * 12 + late.month - early.month, late.day - early.day + borrowed);
    while days < 0 {
        (months, days) = (months - 1, days + days_in_month(early.year, early.month));
    }
    Interval::new(months, days, micros.into())
}

fn series(from: i64, to: i64, step: Interval, zone: Option<TimeZone>) -> Result<Rows> {
    crate::math::check_step(step.span() == 0)?;
    let past_the_end = step.span().cmp(&0);
    let values = std::iter::successors(Some(Ok(from)), move |last: &Result<i64>| {
        Some(add(*last.as_ref().ok()?, step, zone.as_ref()))
    });
    let within = values.take_while(move |at| at.as_ref().map_or(true, |at| at.cmp(&to) != past_the_end));
    Ok(Box::new(within.map(|at| at.map(Value::Timestamp))))
}
