//! The input functions of the date and time types.

use super::fields::{self, Fields, Zone};
use super::tokens::{Fault, Special};
use super::{
    Clock, Date, MICROS_PER_SECOND, TimeTz, UNIX_EPOCH_DAYS, UNIX_EPOCH_MICROS, check_date, check_timestamp, join,
    split,
};
use crate::{Context, Result, Type};

/// Reads `YYYY-MM-DD[ HH:MM:SS[.ffffff]]`, which nearly all input is, without tokenizing it.
fn plain_iso(text: &str) -> Option<Fields> {
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))
    };
    let (date @ [_, _, _, _, b'-', _, _, b'-', _, _], rest) = text.as_bytes().split_first_chunk()? else { return None };
    let date = Date::new(number(&date[..4])?, number(&date[5..7])?, number(&date[8..])?);
    let time = match rest {
        [] => 0,
        [b' ' | b'T', _, _, b':', _, _, b':', _, _, fraction @ ..] => {
            let micros = match fraction {
                [] => 0,
                [b'.', digits @ ..] if digits.len() <= 6 => number(digits)? * 10i64.pow(6 - digits.len() as u32),
                _ => return None,
            };
            Clock { hour: number(&rest[1..3])?, minute: number(&rest[4..6])?, second: number(&rest[7..9])?, micros }
                .time_of_day()?
        }
        _ => return None,
    };
    (date.year > 0 && date.is_valid()).then_some(Fields { special: None, date: Some(date), time, zone: Zone::Session })
}

fn read(text: &str, ty: &str, context: &Context) -> Result<Fields> {
    plain_iso(text).map_or_else(|| fields::read(text, false, context).map_err(|fault| fault.into_error(ty, text)), Ok)
}

pub fn date(text: &str, context: &Context) -> Result<i32> {
    let fields = read(text, "date", context)?;
    match fields.special {
        Some(Special::Epoch) => Ok(UNIX_EPOCH_DAYS),
        Some(Special::Infinity) => Ok(i32::MAX),
        Some(Special::NegativeInfinity) => Ok(i32::MIN),
        None => check_date(fields.date.unwrap_or_default().to_days())
            .map_err(|_| error!(DATETIME_FIELD_OVERFLOW, "date out of range: \"{text}\"")),
    }
}

pub fn timestamp(text: &str, ty: &Type, context: &Context) -> Result<i64> {
    let zoned = matches!(ty, Type::TimestampTz);
    let fields = read(text, if zoned { "timestamp with time zone" } else { "timestamp" }, context)?;
    let local = join(fields.date.unwrap_or_default().to_days(), fields.time);
    match (fields.special, &fields.zone) {
        (Some(Special::Epoch), _) => Ok(UNIX_EPOCH_MICROS),
        (Some(Special::Infinity), _) => Ok(i64::MAX),
        (Some(Special::NegativeInfinity), _) => Ok(i64::MIN),
        _ if !zoned => check_timestamp(local),
        (_, Zone::Session) => context.zone.to_instant(local),
        (_, Zone::Offset(offset)) => check_timestamp(local - i128::from(i64::from(*offset) * MICROS_PER_SECOND)),
        (_, Zone::Named(zone) | Zone::Abbreviated(zone)) => zone.to_instant(local),
    }
    .map_err(|_| error!(DATETIME_FIELD_OVERFLOW, "timestamp out of range: \"{text}\""))
}

pub fn time(text: &str, ty: &Type, context: &Context) -> Result<TimeTz> {
    let refuse = |fault: Fault| fault.into_error(if *ty == Type::Time { "time" } else { "time with time zone" }, text);
    let Fields { date, time, zone, .. } = fields::read(text, true, context).map_err(refuse)?;
    let days = date.map_or_else(|| split(context.zone.to_local(context.transaction_start)).0, Date::to_days);
    let local = check_timestamp(join(days, time)).unwrap_or(0);
    let offset = match zone {
        Zone::Session => context.zone.offset_of_local(local),
        Zone::Offset(offset) => offset,
        // A zone whose offset changes means nothing without a date.
        Zone::Named(zone) if date.is_none() => zone.fixed_offset().ok_or_else(|| refuse(Fault::Syntax))?,
        Zone::Named(zone) | Zone::Abbreviated(zone) => zone.offset_of_local(local),
    };
    Ok(TimeTz { time, offset })
}
