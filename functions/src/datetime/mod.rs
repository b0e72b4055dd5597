//! Dates, times and intervals. An `i64` holds a date, time or timestamp as `Value` does.

mod arithmetic;
mod construct;
mod extract;
mod overlaps;
mod truncate;

use scrim_types::datetime::{MICROS_PER_DAY, MICROS_PER_SECOND, now, split};
use scrim_types::{Context, Interval, IntervalStyle, Result, TimeTz, TimeZone};

use crate::cast::datetime::{infinite_date, instant_to_date, is_finite, time_at, to_instant, to_timestamp};
use crate::table::Table;

pub(crate) fn declare(t: &mut Table) {
    t.scalar("now/transaction_timestamp() timestamptz", |c: &Context| c.transaction_start).local();
    t.scalar("statement_timestamp() timestamptz", |c: &Context| c.statement_start).local();
    t.scalar("clock_timestamp() timestamptz", now).volatile();
    t.scalar("timeofday() text", |c: &Context| {
        crate::formatting::instant_to_char(now(), "Dy Mon DD HH24:MI:SS.US YYYY TZ", c)
    })
    .volatile();
    t.scalar("current_date() date", |c: &Context| instant_to_date(c.transaction_start, c)).internal();
    t.scalar("localtimestamp() timestamp", |c: &Context| c.zone.to_local(c.transaction_start)).internal();
    t.scalar("localtime() time", |c: &Context| split(c.zone.to_local(c.transaction_start)).1).internal();
    t.scalar("current_time() timetz", |c: &Context| time_at(c.transaction_start, &c.zone)).internal();

    t.scalar("isfinite(date) bool", |days: i64| infinite_date(days).is_none()).leakproof();
    t.scalar("isfinite(T) bool for timestamp timestamptz", is_finite).leakproof();
    t.scalar("isfinite(interval) bool", |_: Interval| true).leakproof();

    t.kernel("timezone(text, timestamp) timestamptz", |zone: &str, at: i64| in_zone(zone, at, to_instant));
    t.kernel("timezone(text, timestamptz) timestamp", |zone: &str, at: i64| in_zone(zone, at, to_timestamp));
    t.scalar("timezone(interval, timestamp) timestamptz", |offset: Interval, at: i64| {
        at_offset(offset, at, to_instant)
    });
    t.scalar("timezone(interval, timestamptz) timestamp", |offset: Interval, at: i64| {
        at_offset(offset, at, to_timestamp)
    });
    t.scalar("timezone(text, timetz) timetz", |zone: &str, time: TimeTz, c: &Context| {
        Ok(moved(time, named_zone(zone)?.offset_at(c.transaction_start)))
    });
    t.scalar("timezone(interval, timetz) timetz", |offset: Interval, time: TimeTz| {
        Ok(moved(time, seconds_east(offset)?))
    });

    arithmetic::declare(t);
    construct::declare(t);
    extract::declare(t);
    overlaps::declare(t);
    truncate::declare(t);
}

/// Remembers the last zone, since a query names the same one in every row.
fn named_zone(name: &str) -> Result<TimeZone> {
    thread_local! {
        static LAST: std::cell::RefCell<Option<(String, TimeZone)>> = const { std::cell::RefCell::new(None) };
    }
    LAST.with_borrow_mut(|last| match last {
        Some((known, zone)) if known == name => Ok(zone.clone()),
        _ => Ok(last.insert((name.into(), TimeZone::lookup(name)?)).1.clone()),
    })
}

type Conversion = fn(i64, &TimeZone) -> Result<i64>;

fn in_zone(name: &str, at: i64, convert: Conversion) -> Result<i64> {
    if is_finite(at) { convert(at, &named_zone(name)?) } else { Ok(at) }
}

fn at_offset(offset: Interval, at: i64, convert: Conversion) -> Result<i64> {
    if is_finite(at) { convert(at, &TimeZone::fixed(seconds_east(offset)?)) } else { Ok(at) }
}

fn seconds_east(offset: Interval) -> Result<i32> {
    if offset.months != 0 || offset.days != 0 {
        let text = offset.to_text(IntervalStyle::Postgres);
        bail!(INVALID_PARAMETER_VALUE, "interval time zone \"{text}\" must not include months or days");
    }
    let seconds = i32::try_from(offset.micros / MICROS_PER_SECOND).ok();
    seconds.filter(|&seconds| seconds != i32::MIN).ok_or_else(Interval::overflow)
}

fn moved(time: TimeTz, offset: i32) -> TimeTz {
    let shift = (i64::from(offset) - i64::from(time.offset)) * MICROS_PER_SECOND;
    TimeTz { time: (time.time + shift).rem_euclid(MICROS_PER_DAY), offset }
}
