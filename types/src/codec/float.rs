//! `real` and `double precision` as text.

use std::fmt::LowerExp;
use std::str::FromStr;

use super::is_space;
use crate::{Error, Result, Type};

pub trait Float: ryu::Float + Into<f64> + FromStr + LowerExp + PartialEq {
    /// Decimal digits that always survive a round trip.
    const DIGITS: i32;
    const MANTISSA_BITS: u32;
}

impl Float for f32 {
    const DIGITS: i32 = 6;
    const MANTISSA_BITS: u32 = 24;
}

impl Float for f64 {
    const DIGITS: i32 = 15;
    const MANTISSA_BITS: u32 = 53;
}

pub fn parse<F: Float>(text: &str, ty: &Type) -> Result<F> {
    let trimmed = text.trim_matches(is_space);
    let value: F = trimmed.parse().map_err(|_| Error::invalid_input(ty, text))?;
    let wide: f64 = value.into();
    if wide == 0.0 || wide.is_infinite() {
        let mut mantissa = trimmed.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
        if mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
            bail!(NUMERIC_VALUE_OUT_OF_RANGE, "\"{text}\" is out of range for type {ty}");
        }
    }
    Ok(value)
}

/// `digits` × 10^`exponent`, with no trailing zero in the digits.
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    fn read(text: &str) -> Decimal {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        let mut digits = mantissa.bytes().filter(u8::is_ascii_digit).fold(0, |sum, it| sum * 10 + u64::from(it - b'0'));
        let mut exponent = exponent.parse().unwrap_or(0) - fraction;
        while digits != 0 && digits % 10 == 0 {
            digits /= 10;
            exponent += 1;
        }
        Decimal { digits, exponent: if digits == 0 { 0 } else { exponent } }
    }

    /// Whether it lies exactly halfway between two floats, which takes one bit more than they have.
    fn is_midpoint<F: Float>(&self) -> bool {
        let Ok(exponent @ ..=24) = u32::try_from(self.exponent) else { return false };
        let odd_part = u128::from(self.digits.unbounded_shr(self.digits.trailing_zeros())) * 5u128.pow(exponent);
        odd_part >> F::MANTISSA_BITS == 1
    }

    /// The fewest digits that read back as `value`. Like PostgreSQL, it does not rely on how a reader breaks ties.
    fn shortest<F: Float>(value: F) -> Decimal {
        let shortest = Decimal::read(ryu::Buffer::new().format_finite(value));
        if !shortest.is_midpoint::<F>() {
            return shortest;
        }
        (shortest.digits.ilog10() as usize..17)
            .map(|precision| format!("{value:.precision$e}"))
            .filter(|text| text.parse().is_ok_and(|back: F| back == value))
            .map(|text| Decimal::read(&text))
            .find(|longer| !longer.is_midpoint::<F>())
            .unwrap_or(shortest)
    }
}

pub fn print<F: Float>(value: F, extra_digits: i32, out: &mut Vec<u8>) {
    let wide: f64 = value.into();
    if wide.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if wide.is_sign_negative() {
        out.push(b'-');
    }
    if wide.is_infinite() {
        return out.extend_from_slice(b"Infinity");
    }
    let precision = (F::DIGITS + extra_digits.min(0)).max(1);
    let decimal = match extra_digits {
        1.. => Decimal::shortest(value),
        _ => Decimal::read(&format!("{wide:.*e}", precision as usize - 1)),
    };
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(decimal.digits).as_bytes();
    let leading = decimal.exponent + digits.len() as i32 - 1;
    let scientific = leading < -4 || leading >= precision;
    let point = if scientific { 1 } else { leading + 1 };
    let (whole, fraction) = digits.split_at(point.clamp(0, digits.len() as i32) as usize);
    out.extend_from_slice(whole);
    out.resize(out.len() + point.max(1) as usize - whole.len(), b'0');
    if !fraction.is_empty() {
        out.push(b'.');
        out.resize(out.len() + (-point).max(0) as usize, b'0');
        out.extend_from_slice(fraction);
    }
    if scientific {
        out.extend(format!("e{leading:+03}").bytes());
    }
}
