//! Numerics as text.

use std::fmt;
use std::str::FromStr;

use super::{Integer, MAX_INTEGER_DIGITS, MAX_SCALE, Numeric, Repr, overflow};
use crate::{Error, Result, is_space};

impl Numeric {
    pub fn print(&self, out: &mut Vec<u8>) {
        let (mantissa, scale) = match &self.0 {
            Repr::NegativeInfinity => return out.extend_from_slice(b"-Infinity"),
            Repr::Infinity => return out.extend_from_slice(b"Infinity"),
            Repr::NaN => return out.extend_from_slice(b"NaN"),
            Repr::Finite(mantissa, scale) => (mantissa, *scale as usize),
        };
        if mantissa.signum() < 0 {
            out.push(b'-');
        }
        mantissa.with_digits(|digits| {
            let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
            out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
            if scale > 0 {
                out.push(b'.');
                out.resize(out.len() + scale - fraction.len(), b'0');
                out.extend_from_slice(fraction);
            }
        });
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.print(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

impl FromStr for Numeric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Numeric> {
        let invalid = || Error::invalid_input("numeric", text);
        let trimmed = text.trim_matches(is_space);
        let (negative, unsigned) = split_sign(trimmed);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return match unsigned.to_ascii_lowercase().as_str() {
                "nan" if unsigned.len() == trimmed.len() => Ok(Numeric::NAN),
                "inf" | "infinity" => Ok(Numeric::infinite(if negative { -1 } else { 1 })),
                _ => Err(invalid()),
            };
        }
        let mut exponent = 0;
        if !rest.is_empty() {
            let (minus, digits) =
                split_sign(rest.strip_prefix(['e', 'E']).ok_or_else(invalid)?.trim_start_matches(is_space));
            if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(invalid());
            }
            let magnitude =
                digits.parse::<i64>().ok().filter(|&it| it < i64::from(i32::MAX / 2)).ok_or_else(overflow)?;
            exponent = if minus { -magnitude } else { magnitude };
        }
        let digits = whole.bytes().chain(fraction.bytes()).map(|byte| byte - b'0').skip_while(|&digit| digit == 0);
        let (count, scale) = (digits.clone().count() as i64, fraction.len() as i64 - exponent);
        if scale > MAX_SCALE.into() || (count > 0 && count - scale > MAX_INTEGER_DIGITS.into()) {
            return Err(overflow());
        }
        Ok(Numeric::scaled(Integer::from_digits(digits, negative), scale as i32))
    }
}
