//! Hop's masking patterns as expressions.
//!
//! A token is a keyed function of a value or of a row's key, so it is the same in every plan and needs no memory.
//! Users keep tokens, so the functions in `keys`, `permutation` and `tokens` must never change their results.

mod keys;
mod permutation;
mod tokens;

use std::sync::Arc;

pub use keys::Keys;
use scrim_catalog::{HopType, Pattern, Replacement, Storage};
use scrim_sql::plan::{Expr, Handle, Op};
use scrim_types::Type;
use tokens::Tokens;

/// The column that is masked.
pub struct Target<'a> {
    pub service: &'a str,
    pub card: &'a str,
    pub column: &'a str,
    /// The raw values that tell one row from another.
    pub row_key: &'a [Expr],
}

/// The masked form of `raw`, or the reason why the pattern cannot give one.
pub fn mask(keys: &Keys, pattern: &Pattern, raw: Expr, target: Target) -> Result<Expr, String> {
    let (hop_type, ty) = token_type(&raw.ty);
    if let Some(reason) = pattern.misfit(hop_type) {
        return Err(format!("does not fit type {}: {reason}", raw.ty));
    }
    let synthetic = match &pattern.replacement {
        Replacement::Null => return Ok(Expr::null(raw.ty)),
        Replacement::Empty => return Ok(Expr::literal("", Type::Text)),
        Replacement::Synthetic(synthetic) => synthetic,
    };
    let (key, identity) = match &synthetic.storage {
        Storage::None => (keys.derive(&["row", target.service, target.card, target.column]), target.row_key),
        Storage::Memory => (keys.derive(&["value", &pattern.name]), &[][..]),
        Storage::Database(_) => return Err("has storage DATABASE, which is not supported".into()),
    };
    let tokens = Tokens::new(key, synthetic.clone(), ty.clone(), Expr::types(identity));
    Ok(Expr::new(
        Op::Kernel(Handle(Arc::new(tokens))),
        std::iter::once(raw.cast(&ty)).chain(identity.iter().cloned()).collect(),
        ty,
    ))
}

/// The Hop type that a value arrives as, and the type of its tokens.
fn token_type(ty: &Type) -> (HopType, Type) {
    match ty {
        Type::Int2 | Type::Int4 | Type::Int8 => (HopType::Integer, Type::Int8),
        Type::Float4 | Type::Float8 => (HopType::Number, Type::Float8),
        Type::Numeric => (HopType::BigNumber, Type::Numeric),
        Type::Bool => (HopType::Boolean, Type::Bool),
        Type::Bytea => (HopType::Binary, Type::Bytea),
        Type::Date | Type::Time | Type::TimeTz | Type::Timestamp | Type::TimestampTz => {
            (HopType::Timestamp, ty.clone())
        }
        _ => (HopType::String, Type::Text),
    }
}
