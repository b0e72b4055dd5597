//! Decides what each token of date and time input means, by the rules of PostgreSQL's manual, appendix B.

use super::abbreviations::{self, Abbreviation};
use super::tokens::{
    Fault, Keyword, Label, Parsed, Shape, Special, Token, clock, fraction, fraction_in_micros, keyword, leading_field,
    tokenize,
};
use super::{Clock, Date, JULIAN_EPOCH, MICROS_PER_DAY, TimeZone, split};
use crate::{Context, DateOrder, Result};

/// A set of the parts that input can give, each at most once.
type Parts = u16;
const YEAR: Parts = 1;
const MONTH: Parts = 1 << 1;
const DAY: Parts = 1 << 2;
const HOUR: Parts = 1 << 3;
const MINUTE: Parts = 1 << 4;
const SECOND: Parts = 1 << 5;
const ZONE: Parts = 1 << 6;
const DAYLIGHT: Parts = 1 << 7;
const MERIDIEM: Parts = 1 << 8;
const ERA: Parts = 1 << 9;
const WEEKDAY: Parts = 1 << 10;
const SPECIAL: Parts = 1 << 11;
const DATE: Parts = YEAR | MONTH | DAY;
const TIME: Parts = HOUR | MINUTE | SECOND;

pub(super) enum Zone {
    Session,
    Offset(i32),
    Named(TimeZone),
    Abbreviated(TimeZone),
}

pub(super) struct Fields {
    pub special: Option<Special>,
    /// Always present, unless the input is special or only a time was asked for.
    pub date: Option<Date>,
    pub time: i64,
    pub zone: Zone,
}

pub(super) fn read(text: &str, time_only: bool, context: &Context) -> Parsed<Fields> {
    let lower = text.to_ascii_lowercase();
    let tokens = tokenize(&lower)?;
    let mut reader = Reader {
        context,
        time_only,
        seen: 0,
        date: Date::default(),
        clock: Clock::default(),
        zone: Zone::Session,
        label: None,
        special: None,
        afternoon: None,
        day_of_year: None,
        before_christ: false,
        named_month: false,
        short_year: false,
        julian: false,
        daylight: false,
    };
    for index in 0..tokens.len() {
        let parts = reader.token(&tokens, index)?;
        reader.claim(parts)?;
    }
    reader.finish()
}

struct Reader<'a> {
    context: &'a Context,
    time_only: bool,
    seen: Parts,
    date: Date,
    clock: Clock,
    zone: Zone,
    label: Option<Label>,
    special: Option<Special>,
    afternoon: Option<bool>,
    day_of_year: Option<i64>,
    before_christ: bool,
    named_month: bool,
    short_year: bool,
    julian: bool,
    /// The word `dst` appeared.
    daylight: bool,
}

impl Reader<'_> {
    fn has(&self, parts: Parts) -> bool {
        self.seen & parts == parts
    }

    fn claim(&mut self, parts: Parts) -> Parsed<()> {
        if self.seen & parts != 0 {
            return Err(Fault::Syntax);
        }
        self.seen |= parts;
        // An offset replaces the hour that an earlier `dst` added.
        self.daylight &= parts & ZONE == 0 || !matches!(self.zone, Zone::Offset(_));
        Ok(())
    }

    /// Returns the parts that the token gave and that are not yet claimed.
    fn token(&mut self, tokens: &[Token], index: usize) -> Parsed<Parts> {
        let text = &*tokens[index].text;
        // Before a time, a date is recognised only by what follows it.
        let opens = index == 0 && tokens.len() >= 2;
        let ends_in_name = tokens.last().is_some_and(|last| last.shape == Shape::Joined);
        match tokens[index].shape {
            Shape::Joined if self.label == Some(Label::Julian) => {
                let (day, offset) = leading_field(text)?;
                self.label = None;
                self.zone = Zone::Offset(offset_seconds(offset)?);
                Ok(self.julian_day(day, "")? | TIME | ZONE)
            }
            Shape::Joined => match self.time_only {
                true if opens && (ends_in_name || tokens[1].shape == Shape::Clock) => self.joined_date(text),
                false if self.label.is_none() && !self.has(MONTH | DAY) => self.joined_date(text),
                _ => self.joined_zone(text),
            },
            Shape::Clock => {
                if self.label.take().is_some_and(|label| label != Label::Time) && !self.time_only {
                    return Err(Fault::Syntax);
                }
                self.clock = clock(text, false)?;
                if self.time_only || self.clock.time_of_day().is_some() { Ok(TIME) } else { Err(Fault::FieldRange) }
            }
            Shape::Signed => {
                self.zone = Zone::Offset(offset_seconds(text)?);
                Ok(ZONE)
            }
            Shape::Number => match (self.label.take(), text.find('.')) {
                (Some(label), _) => self.labelled(label, text),
                (_, Some(_)) if self.time_only && opens && ends_in_name => self.joined_date(text),
                (_, Some(_)) if !self.time_only && self.seen & DATE == 0 => self.joined_date(text),
                (_, Some(3..)) => self.run_together(text, self.time_only),
                (_, Some(_)) if self.time_only => Err(Fault::Syntax),
                _ if self.time_only => self.run_together(text, true),
                _ if text.len() >= 6 && (self.seen & DATE == 0 || self.seen & TIME == 0) => {
                    self.run_together(text, false)
                }
                _ => self.number(text, self.named_month),
            },
            Shape::Word => self.word(text, tokens.get(index + 1).map(|next| next.shape)),
        }
    }

    /// A zone name with punctuation, or a time run together with its offset, as in `040506-08`.
    fn joined_zone(&mut self, text: &str) -> Parsed<Parts> {
        let label = if self.time_only { None } else { self.label.take() };
        if label.is_none() && !text.starts_with(|first: char| first.is_ascii_digit()) {
            self.zone = Zone::Named(TimeZone::named(text).ok_or_else(|| Fault::UnknownZone(text.into()))?);
            return Ok(ZONE);
        }
        if label.is_some_and(|label| label != Label::Time) || self.has(TIME) {
            return Err(Fault::Syntax);
        }
        let (time, offset) = text.split_at(text.find('-').ok_or(Fault::Syntax)?);
        self.zone = Zone::Offset(offset_seconds(offset)?);
        Ok(self.run_together(time, self.time_only)? | ZONE)
    }

    fn joined_date(&mut self, text: &str) -> Parsed<Parts> {
        let (mut numbers, mut named_month, mut rest) = (Vec::new(), false, text);
        while !rest.is_empty() {
            rest = rest.trim_start_matches(|it: char| !it.is_ascii_alphanumeric());
            let numeric = rest.bytes().next().ok_or(Fault::Syntax)?.is_ascii_digit();
            let length =
                rest.bytes().take_while(|it| it.is_ascii_alphanumeric() && it.is_ascii_digit() == numeric).count();
            match keyword(if numeric { "" } else { &rest[..length] }) {
                _ if numeric => numbers.push(&rest[..length]),
                Some(Keyword::Month(month)) => {
                    (self.date.month, named_month) = (month, true);
                    self.claim(MONTH)?;
                }
                _ => return Err(Fault::Syntax),
            }
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        for number in numbers {
            let parts = self.number(number, named_month)?;
            self.claim(parts)?;
        }
        if self.seen & !ZONE == DATE { Ok(0) } else { Err(Fault::Syntax) }
    }

    /// A lone number, whose meaning depends on what came before and on `DateStyle`.
    fn number(&mut self, text: &str, named_month: bool) -> Parsed<Parts> {
        let (value, rest) = leading_field(text)?;
        if rest.len() == text.len() {
            return Err(Fault::Syntax);
        }
        if !rest.is_empty() {
            if text.len() - rest.len() > 2 {
                return self.run_together(text, true);
            }
            self.clock.micros = fraction_in_micros(rest)?;
        }
        let (long, order) = (text.len() >= 3, self.context.date_style.order);
        let part = match (self.has(YEAR), self.has(MONTH), self.has(DAY)) {
            (true, false, false) if text.len() == 3 && (1..=366).contains(&value) => {
                self.day_of_year = Some(value);
                return Ok(MONTH | DAY);
            }
            (false, false, false) if long || order == DateOrder::Ymd => YEAR,
            (false, false, false) if order == DateOrder::Dmy => DAY,
            (_, false, false) | (false, false, true) => MONTH,
            (false, true, false) if named_month && (long || order == DateOrder::Ymd) => YEAR,
            // What was taken for a short year was the day.
            (true, true, false) if named_month && long && self.short_year => {
                (self.date.day, self.date.year, self.short_year) = (self.date.year, value, false);
                return Ok(DAY);
            }
            (_, true, false) => DAY,
            (false, true, true) => YEAR,
            (true, true, true) => return self.run_together(text, true),
            (true, false, true) => return Err(Fault::Syntax),
        };
        match part {
            YEAR => (self.date.year, self.short_year) = (value, !long),
            MONTH => self.date.month = value,
            _ => self.date.day = value,
        }
        Ok(part)
    }

    /// Digits with no separators: `YYYYMMDD`, `HHMMSS` or `HHMM`.
    fn run_together(&mut self, text: &str, must_be_time: bool) -> Parsed<Parts> {
        let (digits, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
        let field = |digits: &str| leading_field(digits).map(|(value, _)| value);
        if !rest.is_empty() {
            self.clock.micros = fraction_in_micros(rest)?;
        } else if !must_be_time && !self.has(DATE) && digits.len() >= 6 {
            let (year, rest) = digits.split_at(digits.len() - 4);
            self.date = Date::new(field(year)?, field(&rest[..2])?, field(&rest[2..])?);
            self.short_year |= year.len() == 2;
            return Ok(DATE);
        }
        if self.has(TIME) || !matches!(digits.len(), 4 | 6) {
            return Err(Fault::Syntax);
        }
        (self.clock.hour, self.clock.minute) = (field(&digits[..2])?, field(&digits[2..4])?);
        self.clock.second = field(&digits[4..])?;
        Ok(TIME)
    }

    fn julian_day(&mut self, day: i64, rest: &str) -> Parsed<Parts> {
        (self.date, self.julian) = (Date::from_days(day - JULIAN_EPOCH), true);
        if rest.is_empty() {
            return Ok(DATE);
        }
        self.clock = Clock::from_micros((fraction(rest)? * MICROS_PER_DAY as f64) as i64);
        Ok(DATE | TIME)
    }

    fn labelled(&mut self, label: Label, text: &str) -> Parsed<Parts> {
        let (value, rest) = leading_field(text)?;
        self.special = None;
        let (field, part) = match label {
            Label::Julian => return self.julian_day(value, rest),
            Label::Time => return self.run_together(text, true),
            Label::Second if self.time_only && rest.is_empty() => return Err(Fault::Syntax),
            Label::Second => {
                self.clock.micros = fraction_in_micros(rest)?;
                (&mut self.clock.second, SECOND)
            }
            _ if !rest.is_empty() => return Err(Fault::Syntax),
            Label::Year => (&mut self.date.year, YEAR),
            Label::Month if self.has(MONTH | HOUR) => (&mut self.clock.minute, MINUTE),
            Label::Month => (&mut self.date.month, MONTH),
            Label::Day => (&mut self.date.day, DAY),
            Label::Hour => (&mut self.clock.hour, HOUR),
            Label::Minute => (&mut self.clock.minute, MINUTE),
            Label::Other => return Err(Fault::Syntax),
        };
        *field = value;
        Ok(part)
    }

    fn word(&mut self, word: &str, next: Option<Shape>) -> Parsed<Parts> {
        if let Some(Abbreviation::Fixed { offset, daylight }) = abbreviations::find(word) {
            self.zone = Zone::Offset(offset);
            return Ok(if daylight { ZONE | DAYLIGHT } else { ZONE });
        }
        let Some(keyword) = keyword(word) else {
            let zone = TimeZone::abbreviated(word).map(Zone::Abbreviated);
            self.zone = zone.or_else(|| TimeZone::named(word).map(Zone::Named)).ok_or(Fault::Syntax)?;
            return Ok(ZONE);
        };
        if matches!(keyword, Keyword::Now | Keyword::Relative(_) | Keyword::MidnightUtc) {
            self.special = None;
        }
        let (zone, now) = (&self.context.zone, self.context.transaction_start);
        Ok(match keyword {
            Keyword::Month(_) | Keyword::Weekday | Keyword::Special(_) | Keyword::Relative(_) if self.time_only => {
                return Err(Fault::Syntax);
            }
            Keyword::Month(month) => {
                // What was taken for a numeric month was the day.
                let was_day =
                    self.has(MONTH) && !self.named_month && !self.has(DAY) && (1..=31).contains(&self.date.month);
                if was_day {
                    self.date.day = self.date.month;
                }
                (self.date.month, self.named_month) = (month, true);
                if was_day { DAY } else { MONTH }
            }
            Keyword::Weekday => WEEKDAY,
            Keyword::Meridiem { afternoon } => {
                self.afternoon = Some(afternoon);
                MERIDIEM
            }
            Keyword::Era { before_christ } => {
                self.before_christ = before_christ;
                ERA
            }
            Keyword::Special(special) => {
                self.special = Some(special);
                SPECIAL
            }
            Keyword::Now => {
                let (days, time) = split(zone.to_local(now));
                self.clock = Clock::from_micros(time);
                if self.time_only {
                    return Ok(TIME);
                }
                (self.date, self.zone) = (Date::from_days(days), Zone::Offset(zone.offset_at(now)));
                DATE | TIME | ZONE
            }
            Keyword::Relative(days) => {
                self.date = Date::from_days(split(zone.to_local(now)).0 + days);
                DATE
            }
            Keyword::MidnightUtc => {
                self.zone = Zone::Offset(0);
                TIME | ZONE
            }
            Keyword::Daylight => {
                self.daylight = true;
                DAYLIGHT
            }
            Keyword::Label(Label::Time)
                if !(self.time_only || self.has(DATE))
                    || !matches!(next, Some(Shape::Number | Shape::Clock | Shape::Joined)) =>
            {
                return Err(Fault::Syntax);
            }
            Keyword::Label(label) => {
                self.label = Some(label);
                0
            }
            Keyword::Filler => 0,
        })
    }

    fn settle_date(&mut self) -> Parsed<()> {
        if self.has(YEAR) && !self.julian {
            self.date.year = match self.date.year {
                year @ 1.. if self.before_christ => 1 - year,
                year @ 0..70 if self.short_year && !self.before_christ => year + 2000,
                year @ 70..100 if self.short_year => year + 1900,
                year @ 1.. => year,
                _ => return Err(Fault::FieldRange),
            };
        }
        if let Some(day) = self.day_of_year {
            self.date = Date::from_days(Date::new(self.date.year, 1, day).to_days());
        }
        let invalid = (self.has(MONTH) && !(1..=12).contains(&self.date.month))
            || (self.has(DAY) && !(1..=31).contains(&self.date.day))
            || (self.has(DATE) && !self.date.is_valid());
        if invalid { Err(Fault::FieldRange) } else { Ok(()) }
    }

    fn finish(mut self) -> Parsed<Fields> {
        self.settle_date()?;
        if let Some(afternoon) = self.afternoon {
            if self.clock.hour > 12 {
                return Err(Fault::FieldRange);
            }
            self.clock.hour = self.clock.hour % 12 + if afternoon { 12 } else { 0 };
        }
        let Clock { hour, minute, second, micros } = self.clock;
        if self.time_only && self.clock.time_of_day().is_none() {
            return Err(Fault::FieldRange);
        }
        let complete = match self.time_only {
            true => self.has(TIME) && (self.seen & DATE == 0 || self.has(DATE)),
            false => self.has(DATE) || self.special.is_some(),
        };
        match &mut self.zone {
            _ if !complete => return Err(Fault::Syntax),
            Zone::Offset(offset) if self.daylight => *offset += 3600,
            _ if self.daylight && self.special.is_none() => return Err(Fault::Syntax),
            _ => {}
        }
        let time = ((hour * 60 + minute) * 60 + second) * super::MICROS_PER_SECOND + micros;
        Ok(Fields { special: self.special, date: self.has(DATE).then_some(self.date), time, zone: self.zone })
    }
}

fn offset_seconds(text: &str) -> Parsed<i32> {
    let field = |text| leading_field(text).map_err(|_| Fault::OffsetRange);
    let (hours, rest) = field(text.strip_prefix(['+', '-']).ok_or(Fault::Syntax)?)?;
    let (hours, minutes, seconds, rest) = match rest.strip_prefix(':') {
        Some(rest) => {
            let (minutes, rest) = field(rest)?;
            let (seconds, rest) = rest.strip_prefix(':').map_or(Ok((0, rest)), field)?;
            (hours, minutes, seconds, rest)
        }
        None if rest.is_empty() && text.len() > 3 => (hours / 100, hours % 100, 0, rest),
        None => (hours, 0, 0, rest),
    };
    if !(0..16).contains(&hours) || !(0..60).contains(&minutes) || !(0..60).contains(&seconds) {
        return Err(Fault::OffsetRange);
    }
    let offset = (hours * 3600 + minutes * 60 + seconds) as i32;
    if rest.is_empty() { Ok(if text.starts_with('-') { -offset } else { offset }) } else { Err(Fault::Syntax) }
}

/// Reads an ISO 8601 offset such as `+05:30` as seconds east, or gives `None` if the text is not shaped like one.
pub fn parse_offset(text: &str) -> Result<Option<i32>> {
    match offset_seconds(text) {
        Err(Fault::OffsetRange) => bail!(INVALID_PARAMETER_VALUE, "numeric time zone \"{text}\" out of range"),
        other => Ok(other.ok()),
    }
}
