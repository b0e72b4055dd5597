//! Roots, logarithms and powers, computed in fixed point with guard digits and rounded once.

use std::f64::consts::{LN_10, LOG10_E};

use num_bigint::BigInt;
use num_traits::{Signed, Zero};

use super::arithmetic::{MAX_CHOSEN_SCALE, SIGNIFICANT_DIGITS};
use super::{Integer, MAX_INTEGER_DIGITS, Numeric, Rounding, overflow};
use crate::{Error, Result};

const GUARD_DIGITS: i32 = 24;

fn chosen_scale(result_exponent: i32, operands: &[&Numeric]) -> i32 {
    let widest = operands.iter().map(|operand| operand.scale()).max().unwrap_or(0);
    (SIGNIFICANT_DIGITS - result_exponent).max(widest).min(MAX_CHOSEN_SCALE)
}

fn unit(scale: i32) -> BigInt {
    Integer::power_of_ten(scale).big().into_owned()
}

fn check_logarithm(number: &Numeric) -> Result<()> {
    match number.signum() {
        -1 => bail!(INVALID_ARGUMENT_FOR_LOGARITHM, "cannot take logarithm of a negative number"),
        0 => bail!(INVALID_ARGUMENT_FOR_LOGARITHM, "cannot take logarithm of zero"),
        _ => Ok(()),
    }
}

impl Numeric {
    /// The mantissa at `scale`.
    fn fixed(&self, scale: i32) -> BigInt {
        self.parts()
            .map(|(it, from)| it.rescaled(from, scale, Rounding::Nearest).big().into_owned())
            .unwrap_or_default()
    }

    fn from_fixed(mantissa: BigInt, from: i32, to: i32) -> Result<Numeric> {
        Numeric::scaled(Integer::from(mantissa).rescaled(from, to, Rounding::Nearest), to).checked()
    }

    pub fn sqrt(&self) -> Result<Numeric> {
        self.sqrt_to(chosen_scale((self.leading_group().0 + 1) * 2 - 1, &[self]))
    }

    pub fn sqrt_to(&self, scale: i32) -> Result<Numeric> {
        if self.signum() < 0 {
            bail!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "cannot take square root of a negative number");
        }
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let working = (scale + 1).max(self.scale());
        Numeric::from_fixed(self.fixed(2 * working).sqrt(), working, scale)
    }

    pub fn exp(&self) -> Result<Numeric> {
        if !self.is_finite() {
            return Ok(if self.signum() < 0 { Numeric::ZERO } else { self.clone() });
        }
        self.exp_to(chosen_scale((self.to_f64() * LOG10_E).clamp(-2000.0, 2000.0) as i32, &[self]))
    }

    fn exp_to(&self, scale: i32) -> Result<Numeric> {
        let estimate = self.to_f64();
        if estimate.abs() >= 6000.0 {
            return if estimate > 0.0 { Err(overflow()) } else { Ok(Numeric::ZERO.round(scale)) };
        }
        // Halving brings the argument near zero, where the series is quick. Squaring undoes it.
        const HALVINGS: u32 = 20;
        let working = scale + (estimate * LOG10_E).max(0.0) as i32 + GUARD_DIGITS;
        let one = unit(working);
        let argument = self.fixed(working) >> HALVINGS;
        let (mut sum, mut term, mut index) = (one.clone(), one.clone(), 0u32);
        while !term.is_zero() {
            index += 1;
            term = term * &argument / &one / index;
            sum += &term;
        }
        for _ in 0..HALVINGS {
            sum = &sum * &sum / &one;
        }
        Numeric::from_fixed(sum, working, scale)
    }

    /// log10 of the magnitude, for numbers beyond a double's range too.
    fn approximate_log10(&self) -> f64 {
        let exponent = self.exponent().unwrap_or(0);
        self.abs().shifted(-exponent).round(17).to_f64().log10() + f64::from(exponent)
    }

    /// Roughly the power of ten of the natural logarithm's leading digit.
    fn ln_exponent(&self) -> Result<i32> {
        let distance = self.sub(&Numeric::ONE)?;
        if distance.abs().compare(&Numeric::new(1, 1)).is_le() {
            return Ok(distance.exponent().unwrap_or(0));
        }
        // PostgreSQL estimates from the first two base-10,000 digits.
        let rough = self.shifted(4 - 4 * self.leading_group().0).round_with(0, Rounding::TowardZero).to_f64();
        Ok((rough.ln() + f64::from(4 * self.leading_group().0 - 4) * LN_10).abs().log10() as i32)
    }

    /// The natural logarithm as a mantissa at `scale`, short of its last few digits.
    fn ln_fixed(&self, scale: i32) -> BigInt {
        let one = unit(scale);
        // Square roots bring the argument near 1, where 2 atanh((x - 1) / (x + 1)) converges quickly.
        let series = |mut x: BigInt| {
            let mut roots = 0u32;
            while (&x - &one).abs() * 1000u32 > one {
                x = (x * &one).sqrt();
                roots += 1;
            }
            let ratio = (&x - &one) * &one / (&x + &one);
            let square = &ratio * &ratio / &one;
            let (mut sum, mut power, mut index) = (ratio.clone(), ratio, 1u32);
            while !power.is_zero() {
                index += 2;
                power = power * &square / &one;
                sum += &power / index;
            }
            sum << (roots + 1)
        };
        match self.exponent().unwrap_or(0) {
            -1 | 0 => series(self.fixed(scale)),
            exponent => series(self.fixed(scale - exponent)) + series(&one * 10u32) * exponent,
        }
    }

    pub fn ln(&self) -> Result<Numeric> {
        if self.is_nan() || *self == Numeric::INFINITY {
            return Ok(self.clone());
        }
        check_logarithm(self)?;
        let scale = chosen_scale(self.ln_exponent()?, &[self]);
        Numeric::from_fixed(self.ln_fixed(scale + GUARD_DIGITS), scale + GUARD_DIGITS, scale)
    }

    pub fn log(&self, base: &Numeric) -> Result<Numeric> {
        if self.is_nan() || base.is_nan() {
            return Ok(Numeric::NAN);
        }
        check_logarithm(if self.signum() < 0 { self } else { base })?;
        check_logarithm(self)?;
        match (base.is_infinite(), self.is_infinite()) {
            (true, true) => return Ok(Numeric::NAN),
            (true, false) => return Ok(Numeric::ZERO),
            (false, true) => return Ok(Numeric::INFINITY),
            (false, false) => {}
        }
        let base_exponent = base.ln_exponent()?;
        let scale = chosen_scale(self.ln_exponent()? - base_exponent, &[self, base]);
        let working = scale + 2 * (-base_exponent).max(0) + GUARD_DIGITS + 8;
        let ln = |number: &Numeric| Numeric::scaled(number.ln_fixed(working).into(), 0);
        ln(self).div_to(&ln(base), scale, Rounding::Nearest)
    }

    pub fn pow(&self, exponent: &Numeric) -> Result<Numeric> {
        let is_one = self.compare(&Numeric::ONE).is_eq();
        if self.is_nan() || exponent.is_nan() {
            return Ok(if is_one || exponent.is_zero() { Numeric::ONE } else { Numeric::NAN });
        }
        if self.is_zero() && exponent.signum() < 0 {
            bail!(INVALID_ARGUMENT_FOR_POWER_FUNCTION, "zero raised to a negative power is undefined");
        }
        if self.signum() < 0 && !exponent.is_integral() {
            bail!(
                INVALID_ARGUMENT_FOR_POWER_FUNCTION,
                "a negative number raised to a non-integer power yields a complex result"
            );
        }
        let negative = self.signum() < 0 && exponent.is_finite() && !exponent.rem(&Numeric::from(2))?.is_zero();
        if self.is_infinite() || exponent.is_infinite() {
            return Ok(match self.abs().compare(&Numeric::ONE) as i32 * exponent.signum() {
                0 => Numeric::ONE,
                1 => Numeric::infinite(if negative { -1 } else { 1 }),
                _ => Numeric::ZERO,
            });
        }
        let magnitude = match exponent.to_i64().and_then(|whole| i32::try_from(whole).ok()) {
            Some(whole) if exponent.is_integral() => self.abs().pow_integer(whole)?,
            _ => self.abs().pow_real(exponent)?,
        };
        Ok(if negative { magnitude.negated() } else { magnitude })
    }

    fn pow_real(&self, exponent: &Numeric) -> Result<Numeric> {
        if self.is_zero() {
            return Ok(Numeric::ZERO.round(SIGNIFICANT_DIGITS));
        }
        if self.compare(&Numeric::ONE).is_eq() {
            return Ok(self.round(chosen_scale(0, &[self, exponent])));
        }
        let product = |digits: i32| -> Result<Numeric> {
            let working = digits + exponent.exponent().unwrap_or(0).max(0) + GUARD_DIGITS;
            if working > 20_000 {
                return Err(overflow());
            }
            Numeric::from_fixed(
                self.ln_fixed(working) * exponent.fixed(exponent.scale()),
                working + exponent.scale(),
                digits,
            )
        };
        let estimate = product(8 - self.ln_exponent()?.clamp(-MAX_CHOSEN_SCALE, 0))?.to_f64();
        if estimate.abs() > 6020.0 {
            return if estimate > 0.0 { Err(overflow()) } else { Ok(Numeric::ZERO.round(MAX_CHOSEN_SCALE)) };
        }
        let result_exponent = (estimate * LOG10_E) as i32;
        let scale = chosen_scale(result_exponent, &[self, exponent]);
        product(scale + result_exponent.max(0) + GUARD_DIGITS)?.exp_to(scale)
    }

    fn pow_integer(&self, exponent: i32) -> Result<Numeric> {
        let scale = chosen_scale(0, &[self]);
        if exponent == 0 || self.is_zero() {
            return Ok(Numeric::from(i64::from(exponent == 0)).round(scale));
        }
        let result_exponent = self.approximate_log10() * f64::from(exponent);
        if result_exponent > f64::from(MAX_INTEGER_DIGITS + 1) {
            return Err(overflow());
        }
        if result_exponent + 2.0 < f64::from(-scale) {
            return Ok(Numeric::ZERO.round(scale));
        }
        // Repeated squaring on (mantissa, scale) pairs, cut to the digits that the result needs.
        let digits = result_exponent.max(0.0) as i32 + scale + GUARD_DIGITS + 40;
        let multiply = |left: &(Integer, i32), right: &(Integer, i32)| {
            let product = left.0.mul(&right.0);
            let excess = (product.most_digits() - digits).max(0);
            (product.rescaled(excess, 0, Rounding::Nearest), left.1 + right.1 - excess)
        };
        let (mantissa, own_scale) = self.parts().ok_or_else(|| Error::internal("power of a non-finite number"))?;
        let (mut result, mut square) = ((Integer::small(1), 0), (mantissa.clone(), own_scale));
        let mut remaining = exponent.unsigned_abs();
        while remaining > 0 {
            if remaining & 1 == 1 {
                result = multiply(&result, &square);
            }
            remaining >>= 1;
            if remaining > 0 {
                square = multiply(&square, &square);
            }
        }
        let power = Numeric::scaled(result.0, result.1);
        if exponent < 0 { Numeric::ONE.div_to(&power, scale, Rounding::Nearest) } else { power.round(scale).checked() }
    }
}
