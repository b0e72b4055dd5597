//! Interval input: PostgreSQL's own syntax, the SQL standard's and ISO 8601's.

use super::tokens::{Fault, Parsed, Shape, Token, clock, fraction, leading_field, leading_integer, tokenize};
use super::{Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, Unit};
use crate::ty::interval_mask::{self, DAY, HOUR, MINUTE, MONTH, SECOND, YEAR};
use crate::{IntervalStyle, Result};

impl Interval {
    /// The fields in `typmod` decide what a number without a unit means.
    pub fn parse(text: &str, typmod: i32, style: IntervalStyle) -> Result<Interval> {
        let lower = text.to_ascii_lowercase();
        let sum = match tokenize(&lower).and_then(|tokens| with_units(&tokens, interval_mask::of(typmod), style)) {
            Err(Fault::Syntax) => iso_8601(text),
            other => other,
        };
        let sum = sum.map_err(|fault| fault.into_error("interval", text))?;
        Interval::new(i64::from(sum.years) * 12 + i64::from(sum.months), sum.days.into(), sum.micros.into())
    }
}

#[derive(Default)]
struct Sum {
    years: i32,
    months: i32,
    days: i32,
    micros: i64,
}

fn add_scaled(field: &mut i32, count: i64, scale: i32) -> Option<()> {
    *field = field.checked_add(i32::try_from(count).ok()?.checked_mul(scale)?)?;
    Some(())
}

impl Sum {
    fn add(&mut self, whole: i64, fraction: f64, unit: Unit) -> Parsed<()> {
        match unit {
            Unit::Microsecond => self.add_micros(whole, fraction, 1),
            Unit::Millisecond => self.add_micros(whole, fraction, 1000),
            Unit::Second => self.add_micros(whole, fraction, MICROS_PER_SECOND),
            Unit::Minute => self.add_micros(whole, fraction, MICROS_PER_MINUTE),
            Unit::Hour => self.add_micros(whole, fraction, MICROS_PER_HOUR),
            Unit::Day => add_scaled(&mut self.days, whole, 1).and_then(|()| self.add_days(fraction)),
            Unit::Week => add_scaled(&mut self.days, whole, 7).and_then(|()| self.add_days(fraction * 7.0)),
            Unit::Month => add_scaled(&mut self.months, whole, 1).and_then(|()| self.add_days(fraction * 30.0)),
            Unit::Year => self.add_years(whole, fraction, 1),
            Unit::Decade => self.add_years(whole, fraction, 10),
            Unit::Century => self.add_years(whole, fraction, 100),
            Unit::Millennium => self.add_years(whole, fraction, 1000),
            Unit::Quarter | Unit::Timezone | Unit::TimezoneHour | Unit::TimezoneMinute => return Err(Fault::Syntax),
        }
        .ok_or(Fault::FieldRange)
    }

    fn add_micros(&mut self, whole: i64, fraction: f64, scale: i64) -> Option<()> {
        let extra = fraction * scale as f64;
        // An exact half goes toward zero.
        let extra = if extra.fract().abs() > 0.5 { extra.round() } else { extra.trunc() };
        self.micros = self.micros.checked_add(whole.checked_mul(scale)?)?.checked_add(extra as i64)?;
        Some(())
    }

    fn add_days(&mut self, days: f64) -> Option<()> {
        add_scaled(&mut self.days, days as i64, 1)?;
        self.add_micros(0, days.fract(), MICROS_PER_DAY)
    }

    fn add_years(&mut self, whole: i64, fraction: f64, scale: i32) -> Option<()> {
        add_scaled(&mut self.years, whole, scale)?;
        add_scaled(&mut self.months, (fraction * f64::from(scale) * 12.0).round_ties_even() as i64, 1)
    }

    fn negated(self) -> Option<Sum> {
        let (years, months) = (self.years.checked_neg()?, self.months.checked_neg()?);
        Some(Sum { years, months, days: self.days.checked_neg()?, micros: self.micros.checked_neg()? })
    }
}

const fn bit(unit: Unit) -> u32 {
    1 << unit as u32
}
const ALL_SECONDS: u32 = bit(Unit::Second) | bit(Unit::Millisecond) | bit(Unit::Microsecond);

fn clock_micros(text: &str, mask: i32) -> Parsed<i64> {
    let clock = clock(text, mask == MINUTE | SECOND)?;
    let rest = clock.minute * MICROS_PER_MINUTE + clock.second * MICROS_PER_SECOND + clock.micros;
    clock.hour.checked_mul(MICROS_PER_HOUR).and_then(|hours| hours.checked_add(rest)).ok_or(Fault::FieldRange)
}

/// Reads from right to left, so that each unit is met before its number.
fn with_units(tokens: &[Token], mask: i32, style: IntervalStyle) -> Parsed<Sum> {
    // In the SQL standard, a leading minus that is the only sign covers every field.
    let all_negative = style == IntervalStyle::SqlStandard
        && tokens.first().is_some_and(|first| first.text.starts_with('-'))
        && !tokens[1..].iter().any(|token| token.text.starts_with(['+', '-']));
    let mut unit = Some(match interval_mask::last(mask) {
        YEAR => Unit::Year,
        MONTH => Unit::Month,
        DAY => Unit::Day,
        HOUR => Unit::Hour,
        MINUTE => Unit::Minute,
        _ => Unit::Second,
    });
    let (mut sum, mut seen, mut ago) = (Sum::default(), 0, false);
    for Token { shape, text } in tokens.iter().rev() {
        let negative = text.starts_with('-');
        let time = match shape {
            Shape::Clock => Some(clock_micros(text, mask)?),
            Shape::Signed if text.contains(':') => clock_micros(&text[1..], mask).ok(),
            _ => None,
        };
        let given = if let Some(micros) = time {
            sum.micros = if negative || all_negative { -micros } else { micros };
            unit = Some(Unit::Day);
            ALL_SECONDS | bit(Unit::Minute) | bit(Unit::Hour)
        } else if *shape == Shape::Word {
            ago |= text == "ago";
            unit = if text == "ago" { None } else { Some(Unit::parse(text).ok_or(Fault::Syntax)?) };
            0
        } else {
            let (mut whole, rest) = leading_integer(text)?;
            let mut part = 0.0;
            if let Some(months) = rest.strip_prefix('-') {
                let (months @ 0..12, rest) = leading_field(months)? else { return Err(Fault::FieldRange) };
                if !rest.is_empty() {
                    return Err(Fault::Syntax);
                }
                let years = whole.checked_mul(12);
                whole = years
                    .and_then(|it| it.checked_add(if negative { -months } else { months }))
                    .ok_or(Fault::FieldRange)?;
                unit = Some(Unit::Month);
            } else {
                part = fraction(rest)?;
            }
            let whole = if all_negative && whole > 0 { -whole } else { whole };
            let this = unit.ok_or(Fault::Syntax)?;
            sum.add(whole, if negative || all_negative { -part } else { part }, this)?;
            if this == Unit::Hour {
                unit = Some(Unit::Day);
            }
            if this == Unit::Second && part != 0.0 { ALL_SECONDS } else { bit(this) }
        };
        if seen & given != 0 {
            return Err(Fault::Syntax);
        }
        seen |= given;
    }
    match seen {
        0 => Err(Fault::Syntax),
        _ if ago => sum.negated().ok_or(Fault::FieldRange),
        _ => Ok(sum),
    }
}

fn iso_8601(text: &str) -> Parsed<Sum> {
    let body = text.strip_prefix('P').filter(|body| !body.is_empty()).ok_or(Fault::Syntax)?;
    let (date, time) = body.split_once('T').unwrap_or((body, ""));
    let mut sum = Sum::default();
    let date_units = [('Y', Unit::Year), ('M', Unit::Month), ('D', Unit::Day), ('W', Unit::Week)];
    iso_half(date, &date_units, '-', &mut sum)?;
    iso_half(time, &[('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)], ':', &mut sum)?;
    Ok(sum)
}

/// The date or the time half: numbers with designators, three separated numbers, or those three run together.
fn iso_half(text: &str, units: &[(char, Unit)], separator: char, sum: &mut Sum) -> Parsed<()> {
    let (mut rest, mut position, mut designated) = (text, 0, false);
    while !rest.is_empty() {
        let (whole, part, after) = iso_number(rest)?;
        let digits = rest.trim_start_matches('-').bytes().take_while(u8::is_ascii_digit).count();
        let designator = units.iter().find(|(letter, _)| position == 0 && after.starts_with(*letter));
        if let Some(&(_, unit)) = designator {
            sum.add(whole, part, unit)?;
            (rest, designated) = (&after[1..], true);
        } else if designated || position > 2 {
            return Err(Fault::Syntax);
        } else if position == 0 && after.is_empty() && digits == if separator == '-' { 8 } else { 6 } {
            sum.add(whole / 10_000, 0.0, units[0].1)?;
            sum.add(whole / 100 % 100, 0.0, units[1].1)?;
            sum.add(whole % 100, 0.0, units[2].1)?;
            return sum.add(0, part, if separator == '-' { Unit::Day } else { Unit::Microsecond });
        } else {
            sum.add(whole, part, units[position].1)?;
            position += 1;
            if after.is_empty() {
                break;
            }
            rest = after.strip_prefix(separator).filter(|rest| !rest.is_empty()).ok_or(Fault::Syntax)?;
        }
    }
    Ok(())
}

fn iso_number(text: &str) -> Parsed<(i64, f64, &str)> {
    let digits = |from: usize| from + text[from..].bytes().take_while(|it| it.is_ascii_digit() || *it == b'.').count();
    let mut end = digits(usize::from(text.starts_with('-')));
    if text[end..].starts_with(['e', 'E']) {
        end = digits(end + 1 + usize::from(text[end + 1..].starts_with(['+', '-'])));
    }
    match text[..end].parse::<f64>().map_err(|_| Fault::Syntax)? {
        value if value.abs() <= 1e15 => Ok((value as i64, value.fract(), &text[end..])),
        _ => Err(Fault::FieldRange),
    }
}
