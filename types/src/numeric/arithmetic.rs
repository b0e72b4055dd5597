//! The four operations and their kin, with the result scales that PostgreSQL chooses.

use super::{Integer, MAX_SCALE, Numeric, Repr, Rounding};
use crate::{Error, Result};

/// Inexact results aim for this many significant digits.
pub(super) const SIGNIFICANT_DIGITS: i32 = 16;
pub(super) const MAX_CHOSEN_SCALE: i32 = 1000;

impl Numeric {
    pub fn negated(&self) -> Numeric {
        Numeric(match &self.0 {
            Repr::NegativeInfinity => Repr::Infinity,
            Repr::Finite(mantissa, scale) => Repr::Finite(mantissa.negated(), *scale),
            Repr::Infinity => Repr::NegativeInfinity,
            Repr::NaN => Repr::NaN,
        })
    }

    pub fn abs(&self) -> Numeric {
        if self.signum() < 0 { self.negated() } else { self.clone() }
    }

    /// A double that behaves as this number does when the other operand is infinite or NaN.
    fn stand_in(&self) -> f64 {
        if self.is_finite() { self.signum().into() } else { self.to_f64() }
    }

    #[inline(always)]
    pub fn add(&self, other: &Numeric) -> Result<Numeric> {
        match self.aligned_small(other) {
            Some((left, right, scale)) if let Some(sum) = left.checked_add(right) => Ok(Numeric::new(sum, scale)),
            _ => self.add_any(other),
        }
    }

    fn add_any(&self, other: &Numeric) -> Result<Numeric> {
        match self.aligned(other) {
            Some((left, right, scale)) => Numeric::scaled(left.add(&right), scale).checked(),
            None => Ok(Numeric::from_f64(self.stand_in() + other.stand_in())),
        }
    }

    #[inline(always)]
    pub fn sub(&self, other: &Numeric) -> Result<Numeric> {
        match self.aligned_small(other) {
            Some((left, right, scale)) if let Some(difference) = left.checked_sub(right) => {
                Ok(Numeric::new(difference, scale))
            }
            _ => self.add_any(&other.negated()),
        }
    }

    #[inline(always)]
    pub fn mul(&self, other: &Numeric) -> Result<Numeric> {
        if let Some(((left, left_scale), (right, right_scale))) = self.as_small().zip(other.as_small())
            && let (Ok(left), Ok(right)) = (i64::try_from(left), i64::try_from(right))
            && i32::from(left_scale) + i32::from(right_scale) <= MAX_SCALE
        {
            return Ok(Numeric::new(i128::from(left) * i128::from(right), left_scale + right_scale));
        }
        self.mul_any(other)
    }

    fn mul_any(&self, other: &Numeric) -> Result<Numeric> {
        let Some(((left, left_scale), (right, right_scale))) = self.parts().zip(other.parts()) else {
            return Ok(Numeric::from_f64(self.stand_in() * other.stand_in()));
        };
        let product = Numeric::scaled(left.mul(right), left_scale + right_scale);
        if left_scale + right_scale > MAX_SCALE { product.round(MAX_SCALE) } else { product }.checked()
    }

    pub fn div(&self, divisor: &Numeric) -> Result<Numeric> {
        let ((weight, first), (divisor_weight, divisor_first)) = (self.leading_group(), divisor.leading_group());
        let quotient_weight = weight - divisor_weight - i32::from(first <= divisor_first);
        let scale = (SIGNIFICANT_DIGITS - 4 * quotient_weight).max(self.scale()).max(divisor.scale());
        self.div_to(divisor, scale.min(MAX_CHOSEN_SCALE), Rounding::Nearest)
    }

    /// The quotient at a given scale.
    pub fn div_to(&self, divisor: &Numeric, scale: i32, rounding: Rounding) -> Result<Numeric> {
        if divisor.is_zero() && !self.is_nan() {
            return Err(Error::division_by_zero());
        }
        let Some(((left, left_scale), (right, right_scale))) = self.parts().zip(divisor.parts()) else {
            return Ok(Numeric::from_f64(self.stand_in() / divisor.stand_in()));
        };
        let shift = scale + right_scale - left_scale;
        Numeric::scaled(left.shifted(shift.max(0)).div(&right.shifted((-shift).max(0)), rounding), scale).checked()
    }

    pub fn rem(&self, divisor: &Numeric) -> Result<Numeric> {
        if divisor.is_zero() && !self.is_nan() {
            return Err(Error::division_by_zero());
        }
        Ok(match self.aligned(divisor) {
            Some((left, right, scale)) => Numeric::scaled(left.rem(&right), scale),
            None if self.is_finite() && divisor.is_infinite() => self.clone(),
            None => Numeric::NAN,
        })
    }

    pub fn gcd(&self, other: &Numeric) -> Numeric {
        self.aligned(other).map_or(Numeric::NAN, |(left, right, scale)| Numeric::scaled(left.gcd(&right), scale))
    }

    pub fn lcm(&self, other: &Numeric) -> Result<Numeric> {
        let Some((left, right, scale)) = self.aligned(other) else { return Ok(Numeric::NAN) };
        if self.is_zero() || other.is_zero() {
            return Ok(Numeric::scaled(Integer::small(0), scale));
        }
        Numeric::scaled(left.div(&left.gcd(&right), Rounding::TowardZero).mul(&right).abs(), scale).checked()
    }

    /// Multiplies by a power of ten, exactly.
    pub fn shifted(&self, exponent: i32) -> Numeric {
        self.parts()
            .map_or_else(|| self.clone(), |(mantissa, scale)| Numeric::scaled(mantissa.clone(), scale - exponent))
    }

    /// The weight and value of the first digit in base 10,000. PostgreSQL stores numbers in that base, and it shows
    /// in the scales that it picks.
    pub(super) fn leading_group(&self) -> (i32, i32) {
        let (Some(exponent), Some((mantissa, scale))) = (self.exponent(), self.parts()) else { return (0, 0) };
        let weight = exponent.div_euclid(4);
        let group = mantissa.rescaled(scale, -4 * weight, Rounding::TowardZero);
        (weight, group.as_small().map_or(0, |group| group.abs() as i32))
    }
}
