//! Reads a date by a `SimpleDateFormat` mask.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset};
use scrim_types::datetime::{self, Date, MICROS_PER_DAY, MICROS_PER_SECOND, UNIX_EPOCH_MICROS, days_in_month, weekday};

use super::date_mask::{DateMask, Part};

/// No field of a date is longer, and longer ones could overflow.
const MAX_DIGITS: usize = 9;

#[derive(Default)]
struct Fields {
    year: Option<i64>,
    /// The year was given as that of a week.
    by_week: bool,
    before_christ: bool,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    week: Option<i64>,
    /// From Sunday as 0.
    weekday: Option<i64>,
    hour: Option<i64>,
    half_day_hour: i64,
    afternoon: bool,
    minute: i64,
    second: i64,
    micros: i64,
    offset: Option<i32>,
    out_of_range: bool,
}

impl DateMask {
    /// Gives microseconds from 2000-01-01 UTC. Text after the mask's end is ignored, as in Java.
    pub fn read(&self, text: &str) -> Option<i64> {
        if let Some(micros) = self.is_precise.then(|| read_sql_timestamp(text)).flatten() {
            return Some(micros);
        }
        let (mut fields, mut rest) = (Fields::default(), text);
        for (position, part) in self.parts.iter().enumerate() {
            rest = match *part {
                Part::Literal(character) => rest.strip_prefix(character)?,
                Part::Field(letter, count) => {
                    let touches_number = matches!(self.parts.get(position + 1), Some(&Part::Field(next, count)) if is_numeric(next, count));
                    self.read_field(&mut fields, rest.trim_start_matches([' ', '\t']), letter, count, touches_number)?
                }
            };
        }
        let local = fields.local_time(self.lenient)?;
        let offset = fields.offset.or_else(|| self.offset_at(local))?;
        datetime::check_timestamp(i128::from(local) - i128::from(offset) * i128::from(MICROS_PER_SECOND)).ok()
    }

    /// Of a time that occurs twice Java takes the later, and a skipped one is out of range.
    fn offset_at(&self, local: i64) -> Option<i32> {
        let clock = Offset::UTC.to_datetime(Timestamp::from_microsecond(local.checked_sub(UNIX_EPOCH_MICROS)?).ok()?);
        match self.zone.to_ambiguous_timestamp(clock).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { after: offset, .. } => {
                Some(offset.seconds())
            }
            AmbiguousOffset::Gap { before, .. } => self.lenient.then(|| before.seconds()),
        }
    }

    fn read_field<'t>(
        &self,
        fields: &mut Fields,
        text: &'t str,
        letter: char,
        count: usize,
        exact_width: bool,
    ) -> Option<&'t str> {
        if !is_numeric(letter, count) {
            return self.read_words(fields, text, letter);
        }
        let length =
            text.bytes().take(if exact_width { count } else { usize::MAX }).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = text.split_at(length);
        let number: i64 = digits.parse().ok().filter(|_| length <= MAX_DIGITS)?;
        let mut within = |low: i64, high: i64| {
            fields.out_of_range |= !(low..=high).contains(&number);
            number
        };
        match letter {
            'y' | 'Y' => {
                (fields.year, fields.by_week) = (
                    Some(if count <= 2 && length == 2 { nearby_year(number) } else { within(1, i64::MAX) }),
                    letter == 'Y',
                )
            }
            'M' | 'L' => fields.month = Some(within(1, 12)),
            'd' => fields.day = Some(within(1, 31)),
            'D' => fields.day_of_year = Some(within(1, 366)),
            'w' => fields.week = Some(within(1, 53)),
            'u' => fields.weekday = Some(within(1, 7) % 7),
            'H' => fields.hour = Some(within(0, 23)),
            'k' => fields.hour = Some(within(1, 24) % 24),
            'K' => fields.half_day_hour = within(0, 11),
            'h' => fields.half_day_hour = within(1, 12) % 12,
            'm' => fields.minute = within(0, 59),
            's' => fields.second = within(0, 59),
            'S' if self.is_precise && count > 3 => fields.micros = fraction_micros(digits)?,
            'S' => fields.micros = within(0, 999) * 1000,
            // A week of the month, or a weekday's ordinal, would need the day to be worked out from it.
            _ if self.parts.iter().any(|part| matches!(part, Part::Field('d', _))) => {}
            _ => return None,
        }
        Some(rest)
    }

    fn read_words<'t>(&self, fields: &mut Fields, text: &'t str, letter: char) -> Option<&'t str> {
        let (index, rest) = match letter {
            'M' | 'L' => word(text, &self.months)?,
            'E' => word(text, &self.weekdays)?,
            'a' => word(text, &[&["AM", "PM"]])?,
            'G' => word(text, &[&["AD", "BC"]])?,
            _ => {
                let named = ["GMT", "UTC", "Z"].iter().find_map(|name| text.strip_prefix(name));
                let (seconds, rest) =
                    offset(named.unwrap_or(text)).or_else(|| Some((0, named?))).or_else(|| abbreviation(text))?;
                fields.offset = Some(seconds);
                return Some(rest);
            }
        };
        match letter {
            'E' => fields.weekday = Some(index),
            'a' => fields.afternoon = index == 1,
            'G' => fields.before_christ = index == 1,
            _ => fields.month = Some(index + 1),
        }
        Some(rest)
    }
}

impl Fields {
    fn local_time(&self, lenient: bool) -> Option<i64> {
        let year = self.year.map_or(1970, |year| if self.before_christ { 1 - year } else { year });
        let months = year * 12 + self.month.unwrap_or(1) - 1;
        let (month_year, month, day) = (months.div_euclid(12), months.rem_euclid(12) + 1, self.day.unwrap_or(1));
        let new_year = Date::new(year, 1, 1).to_days();
        let (days, exists) = match self.day_of_year {
            _ if self.by_week || self.week.is_some() && self.day.is_none() => {
                (new_year - weekday(new_year) + (self.week.unwrap_or(1) - 1) * 7 + self.weekday.unwrap_or(0), true)
            }
            Some(nth) => (new_year + nth - 1, new_year + nth <= Date::new(year + 1, 1, 1).to_days()),
            None => (Date::new(month_year, month, 1).to_days() + day - 1, day <= days_in_month(month_year, month)),
        };
        let agrees = self.weekday.is_none_or(|given| self.day.is_none() || given == weekday(days));
        let hour = self.hour.unwrap_or(self.half_day_hour + 12 * i64::from(self.afternoon));
        let time = ((hour * 60 + self.minute) * 60 + self.second) * MICROS_PER_SECOND + self.micros;
        days.checked_mul(MICROS_PER_DAY)?
            .checked_add(time)
            .filter(|_| lenient || exists && agrees && !self.out_of_range)
    }
}

fn is_numeric(letter: char, count: usize) -> bool {
    !"EaGXZz".contains(letter) && (count < 3 || !"ML".contains(letter))
}

/// Within the 80 years before today and the 20 after.
fn nearby_year(two_digits: i64) -> i64 {
    let earliest = Date::from_days(datetime::split(datetime::now()).0).year - 80;
    earliest + (two_digits - earliest).rem_euclid(100)
}

fn fraction_micros(digits: &str) -> Option<i64> {
    format!("{digits:0<6.6}").parse().ok()
}

/// The longest of the names that the text starts with, in any case.
fn word<'t>(text: &'t str, lists: &[&[&str]]) -> Option<(i64, &'t str)> {
    let names = lists.iter().flat_map(|list| (0..).zip(list.iter()));
    let found = names
        .filter(|(_, name)| text.get(..name.len()).is_some_and(|start| start.to_lowercase() == name.to_lowercase()));
    found.max_by_key(|(_, name)| name.len()).map(|(index, name)| (index, &text[name.len()..]))
}

/// `+02`, `+0200` or `+2:00`, as seconds east of Greenwich.
pub fn offset(text: &str) -> Option<(i32, &str)> {
    let (sign, text) = text.strip_prefix('+').map(|rest| (1, rest)).or_else(|| Some((-1, text.strip_prefix('-')?)))?;
    let two_digits = |text: &'_ str| text.bytes().take(2).take_while(u8::is_ascii_digit).count();
    let (hours, rest) = text.split_at(two_digits(text));
    let rest = rest.strip_prefix(':').unwrap_or(rest);
    let (minutes, rest) = rest.split_at(two_digits(rest));
    let (hours, minutes) = (hours.parse::<i32>().ok()?, minutes.parse().unwrap_or(0));
    (hours < 24 && minutes < 60).then_some((sign * (hours * 60 + minutes) * 60, rest))
}

/// The abbreviations that mean one offset wherever they are used.
fn abbreviation(text: &str) -> Option<(i32, &str)> {
    const ZONES: [(&str, i32); 13] = [
        ("CEST", 2),
        ("CET", 1),
        ("EEST", 3),
        ("EET", 2),
        ("WEST", 1),
        ("WET", 0),
        ("EDT", -4),
        ("EST", -5),
        ("MDT", -6),
        ("MST", -7),
        ("PDT", -7),
        ("PST", -8),
        ("JST", 9),
    ];
    ZONES.iter().find_map(|(name, hours)| Some((hours * 3600, text.strip_prefix(name)?)))
}

/// Hop reads text of the shape `yyyy-M-d H:m:s[.fraction]` as a Timestamp without looking at the mask or the zone.
fn read_sql_timestamp(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let (date, time) = whole.split_once(' ')?;
    let number = |digits: &str| digits.parse::<u16>().ok().filter(|_| !digits.starts_with('+')).map(i64::from);
    let three = |text: &str, separator| {
        let mut numbers = text.splitn(3, separator).map(number);
        Some([numbers.next()??, numbers.next()??, numbers.next()??])
    };
    let ([year, month, day], [hour, minute, second]) = (three(date, '-')?, three(time, ':')?);
    let shaped = date.find('-') == Some(4)
        && (1..=12).contains(&month)
        && (1..=31).contains(&day)
        && (1..=MAX_DIGITS).contains(&fraction.len());
    let micros = fraction_micros(fraction).filter(|_| shaped && fraction.bytes().all(|byte| byte.is_ascii_digit()))?;
    Fields {
        year: Some(year),
        month: Some(month),
        day: Some(day),
        hour: Some(hour),
        minute,
        second,
        micros,
        ..Fields::default()
    }
    .local_time(true)
}
