//! `to_char` for numbers.

use scrim_types::{Error, Numeric, Result, Type};

use super::number_template::{Item, Template};
use super::{ordinal_suffix, roman};

pub(super) fn numeric_to_char(number: Numeric, template: &str) -> Result<String> {
    let template = Template::parse(template)?;
    if template.roman {
        if !number.is_finite() {
            bail!(FEATURE_NOT_SUPPORTED, "cannot convert {number} to integer");
        }
        return Ok(in_roman(number.to_i64().unwrap_or(0), &template));
    }
    if template.scientific {
        let exponent = number.exponent().unwrap_or(0);
        let mantissa = number.shifted(-exponent).round(template.fraction as i32);
        return Ok(scientific(number.is_finite().then(|| (mantissa.to_string(), exponent)), &template));
    }
    let shifted = number.shifted(template.shift.unwrap_or(0) as i32).checked()?;
    lay_out(&shifted.round(template.fraction as i32).to_string(), template)
}

/// In scientific notation an `integer` is rounded as a float is, with halves going to even.
pub(super) fn integer_to_char(number: i64, template: &str) -> Result<String> {
    let Template { scientific, roman, shift, .. } = Template::parse(template)?;
    // `V` multiplies in the number's own type.
    let shifted = 10_i32.checked_pow(shift.unwrap_or(0) as u32).and_then(|factor| factor.checked_mul(number as i32));
    match shifted {
        _ if scientific => float_to_char(number as f64, &Type::Float8, template),
        None if !roman => Err(Error::out_of_range(&Type::Int4)),
        _ => numeric_to_char(number.into(), template),
    }
}

/// Positions beyond the digits that the type is sure of are dropped.
pub(super) fn float_to_char(number: f64, ty: &Type, template: &str) -> Result<String> {
    let mut template = Template::parse(template)?;
    if template.roman {
        return Ok(in_roman(number.round_ties_even() as i64, &template));
    }
    if template.scientific {
        let text = format!("{number:.*e}", template.fraction.min(350));
        let parts = text.split_once('e').map(|(mantissa, exponent)| (mantissa.into(), exponent.parse().unwrap_or(0)));
        return Ok(scientific(parts, &template));
    }
    let shifted = number * 10f64.powi(template.shift.unwrap_or(0) as i32);
    let (shifted, precision) = if *ty == Type::Float4 { (f64::from(shifted as f32), 6usize) } else { (shifted, 15) };
    let text = |digits: usize| format!("{shifted:.digits$}").replace("inf", "Infinity");
    template.fraction = template.fraction.min(precision.saturating_sub(text(0).trim_start_matches('-').len()));
    lay_out(&text(template.fraction), template)
}

fn overflow_marks(whole: usize, fraction: usize) -> String {
    format!("{}.{}", "#".repeat(whole), "#".repeat(fraction))
}

fn scientific(parts: Option<(String, i32)>, template: &Template) -> String {
    match parts {
        Some((mantissa, exponent)) => {
            format!("{}{mantissa}e{exponent:+03}", if mantissa.starts_with('-') { "" } else { " " })
        }
        None => format!(" {}", overflow_marks(template.whole, template.fraction + 4)),
    }
}

fn in_roman(number: i64, template: &Template) -> String {
    let numeral = if (1..4000).contains(&number) { roman(number) } else { "#".repeat(15) };
    let width = if template.fill_mode { 0 } else { 15 };
    let item = |item: &Item| match item {
        Item::Roman(case) => format!("{:>width$}", case.apply(&numeral)),
        Item::Literal(character) => character.to_string(),
        Item::Currency => " ".into(),
        Item::Group | Item::Minus | Item::Plus if !template.fill_mode => " ".into(),
        _ => String::new(),
    };
    template.items.iter().map(item).collect()
}

/// Fits a number that is already rounded into the template.
fn lay_out(number: &str, template: Template) -> Result<String> {
    let (negative, digits) = number.strip_prefix('-').map_or((false, number), |digits| (true, digits));
    let (room, needed) = (template.whole + template.shift.unwrap_or(0), digits.find('.').unwrap_or(digits.len()));
    let digits = if needed > room { overflow_marks(room, template.fraction) } else { digits.to_owned() };
    let (fill, blanks) = (template.fill_mode, room.saturating_sub(needed));
    let last_shown = digits.find('.').filter(|_| fill && template.has_point).map(|_| {
        let significant = digits.trim_end_matches('0').len() - 1;
        significant.max(template.last_zero.saturating_sub(blanks).min(digits.len() - 1))
    });
    let sign_done = template.has_minus || (!template.has_plus && !negative && fill && template.anchored_sign.is_none());
    let positions = room + template.fraction + usize::from(blanks > 0 || !sign_done) + usize::from(template.has_point);
    let mut writer = Writer {
        template: &template,
        digits: &digits,
        negative,
        blanks,
        last_shown,
        sign_trails: template.anchored_sign.is_some_and(|after| after == usize::MAX || after == room),
        brackets: template.brackets && (negative || !fill),
        last_position: positions.wrapping_sub(2),
        sign_done,
        position: 0,
        next: 0,
        in_number: false,
        out: String::new(),
    };
    template.items.iter().try_for_each(|item| writer.item(*item))?;
    // As in PostgreSQL, the text ends where the digits run out.
    Ok(writer.out.split('\0').next().unwrap_or_default().to_owned())
}

struct Writer<'a> {
    template: &'a Template,
    digits: &'a str,
    negative: bool,
    /// Leading digit positions that the number does not fill.
    blanks: usize,
    /// In fill mode, the last byte of `digits` that a `9` shows.
    last_shown: Option<usize>,
    sign_trails: bool,
    brackets: bool,
    /// The digit position that a trailing sign follows.
    last_position: usize,
    sign_done: bool,
    position: usize,
    /// The next byte of `digits`.
    next: usize,
    /// The last position showed a digit, so a group separator may follow.
    in_number: bool,
    out: String,
}

impl Writer<'_> {
    fn push_or_pad(&mut self, shown: bool, character: char) {
        self.out.extend(if shown { Some(character) } else { (!self.template.fill_mode).then_some(' ') });
    }

    fn sign(&self) -> char {
        if self.negative { '-' } else { '+' }
    }

    fn item(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Nine | Item::Zero | Item::Point => self.digit(item == Item::Zero),
            Item::Group => self.push_or_pad(self.in_number, ','),
            Item::Currency => self.out.push(' '),
            Item::Minus => self.push_or_pad(self.negative, '-'),
            Item::Plus => self.push_or_pad(!self.negative, '+'),
            Item::Sign => self.out.push(self.sign()),
            Item::Literal(character) => self.out.push(character),
            Item::Ordinal(case) if !self.negative && !self.template.has_point && !self.digits.contains('#') => {
                if !self.digits.ends_with(|last: char| last.is_ascii_digit()) {
                    bail!(INVALID_TEXT_REPRESENTATION, "\"{}\" is not a number", self.digits);
                }
                self.out += &case.apply(ordinal_suffix(self.digits));
            }
            Item::Ordinal(_) | Item::Roman(_) => {}
        }
        Ok(())
    }

    fn digit(&mut self, forced: bool) {
        let zero_padded = self.template.first_zero.is_some_and(|first| first <= self.position);
        // The 0 of 0.5 is not shown, unless nothing else would be.
        let lone_zero = self.template.first_zero.is_none()
            && self.next == 0
            && self.digits.starts_with('0')
            && self.template.fraction > 0;
        let ends_at_point = self.last_shown.is_some_and(|last| self.digits.as_bytes()[last] == b'.');
        if !self.sign_done && (self.position >= self.blanks || zero_padded) && (!lone_zero || ends_at_point) {
            self.leading_sign();
        }
        if self.position < self.blanks {
            self.in_number = zero_padded;
            self.push_or_pad(zero_padded, '0');
        } else {
            let current = self.digits.as_bytes().get(self.next).map_or('\0', |&byte| byte.into());
            let trimmed = !forced && self.last_shown.is_some_and(|last| self.next > last);
            self.in_number = current != '.' && !trimmed && !lone_zero;
            if current == '.' || !trimmed {
                self.push_or_pad(!lone_zero || ends_at_point, current);
            }
            self.next += usize::from(current != '\0');
        }
        if self.position == self.last_position && self.last_shown != Some(self.next) {
            if self.sign_done && self.brackets {
                self.out.push(if self.negative { '>' } else { ' ' });
            } else if self.sign_trails {
                self.out.push(self.sign());
            }
        }
        self.position += 1;
    }

    fn leading_sign(&mut self) {
        match self.template.anchored_sign {
            Some(_) if self.sign_trails => return,
            Some(_) => self.out.push(self.sign()),
            None => self.push_or_pad(self.negative, if self.brackets { '<' } else { '-' }),
        }
        self.sign_done = true;
    }
}
