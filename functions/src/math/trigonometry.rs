//! Circular and hyperbolic functions. Those in degrees are exact at multiples of 30 and 45.

use scrim_types::Result;

use super::float::{divide, multiply};
use crate::table::Table;

const RADIANS_PER_DEGREE: f64 = std::f64::consts::PI / 180.0;

pub(super) fn declare(t: &mut Table) {
    t.scalar("degrees(float8) float8", |a: f64| divide(a, RADIANS_PER_DEGREE));
    t.scalar("radians(float8) float8", |a: f64| multiply(a, RADIANS_PER_DEGREE));
    t.scalar("sin(float8) float8", |a: f64| angle(a).map(f64::sin));
    t.scalar("cos(float8) float8", |a: f64| angle(a).map(f64::cos));
    t.scalar("tan(float8) float8", |a: f64| angle(a).map(f64::tan));
    t.scalar("cot(float8) float8", |a: f64| angle(a).map(|a| 1.0 / a.tan()));
    t.scalar("asin(float8) float8", |a: f64| ratio(a).map(f64::asin));
    t.scalar("acos(float8) float8", |a: f64| ratio(a).map(f64::acos));
    t.scalar("atan(float8) float8", f64::atan);
    t.scalar("atan2(float8, float8) float8", f64::atan2);
    t.scalar("sind(float8) float8", |a: f64| sine_and_cosine(a).map(|(sine, _)| sine));
    t.scalar("cosd(float8) float8", |a: f64| sine_and_cosine(a).map(|(_, cosine)| cosine));
    t.scalar("tand(float8) float8", |a: f64| {
        sine_and_cosine(a).map(|(s, c)| s / c / (sine(45.0) / cosine(45.0)) + 0.0)
    });
    t.scalar("cotd(float8) float8", |a: f64| {
        sine_and_cosine(a).map(|(s, c)| c / s / (cosine(45.0) / sine(45.0)) + 0.0)
    });
    t.scalar("asind(float8) float8", |a: f64| ratio(a).map(|a| arcsine(a.abs()).copysign(a)));
    t.scalar("acosd(float8) float8", |a: f64| {
        ratio(a).map(|a| if a < 0.0 { 90.0 + arcsine(-a) } else { arccosine(a) })
    });
    t.scalar("atand(float8) float8", |a: f64| a.atan() / 1f64.atan() * 45.0);
    t.scalar("atan2d(float8, float8) float8", |y: f64, x: f64| y.atan2(x) / 1f64.atan() * 45.0);
    t.scalar("sinh(float8) float8", f64::sinh);
    t.scalar("cosh(float8) float8", f64::cosh);
    t.scalar("tanh(float8) float8", f64::tanh);
    t.scalar("asinh(float8) float8", |a: f64| if a.abs() > 1e150 { far(a.abs()).copysign(a) } else { a.asinh() });
    t.scalar("acosh(float8) float8", |a: f64| {
        refuse_if(a < 1.0, a).map(|a| if a > 1e150 { far(a) } else { a.acosh() })
    });
    t.scalar("atanh(float8) float8", |a: f64| ratio(a).map(f64::atanh));
}

fn refuse_if(outside: bool, value: f64) -> Result<f64> {
    if outside {
        bail!(NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range");
    }
    Ok(value)
}

fn angle(value: f64) -> Result<f64> {
    refuse_if(value.is_infinite(), value)
}

fn ratio(value: f64) -> Result<f64> {
    refuse_if(value.abs() > 1.0, value)
}

/// Both inverse hyperbolic functions approach this, and Rust's own overflow near the top of the range.
fn far(value: f64) -> f64 {
    value.ln() + std::f64::consts::LN_2
}

/// Folds an angle in degrees into the first quadrant.
fn sine_and_cosine(degrees: f64) -> Result<(f64, f64)> {
    let (mut folded, mut sine_sign, mut cosine_sign) = (angle(degrees)? % 360.0, 1.0, 1.0);
    if folded < 0.0 {
        (folded, sine_sign) = (-folded, -sine_sign);
    }
    if folded > 180.0 {
        (folded, sine_sign) = (360.0 - folded, -sine_sign);
    }
    if folded > 90.0 {
        (folded, cosine_sign) = (180.0 - folded, -1.0);
    }
    Ok((sine_sign * sine(folded), cosine_sign * cosine(folded)))
}

// Each of these divides by its own value at the point where it must be exact.

fn sine(degrees: f64) -> f64 {
    match degrees {
        _ if degrees > 30.0 => cosine(90.0 - degrees),
        _ => (degrees * RADIANS_PER_DEGREE).sin() / (30.0 * RADIANS_PER_DEGREE).sin() / 2.0,
    }
}

fn cosine(degrees: f64) -> f64 {
    match degrees {
        _ if degrees > 60.0 => sine(90.0 - degrees),
        _ => 1.0 - (1.0 - (degrees * RADIANS_PER_DEGREE).cos()) / (1.0 - (60.0 * RADIANS_PER_DEGREE).cos()) / 2.0,
    }
}

fn arcsine(ratio: f64) -> f64 {
    if ratio > 0.5 { 90.0 - arccosine(ratio) } else { ratio.asin() / 0.5f64.asin() * 30.0 }
}

fn arccosine(ratio: f64) -> f64 {
    if ratio <= 0.5 { 90.0 - arcsine(ratio) } else { ratio.acos() / 0.5f64.acos() * 60.0 }
}
