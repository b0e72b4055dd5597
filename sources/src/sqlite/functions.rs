//! The functions that we give SQLite, so that it compares and aggregates by our rules.

use std::panic::AssertUnwindSafe;

use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::Value as Stored;
use rusqlite::{Connection, Error as SqliteError};
use scrim_functions::{Accumulator, Call};
use scrim_types::{Error, Result, SqlState, Type, Value};

use super::values::{self, CONTEXT};

/// `scrim_key(value, type, modifier)`.
pub const KEY: &str = "scrim_key";
/// The same, but NULL for a value that does not fit.
pub const KEY_OR_NULL: &str = "scrim_key_or_null";
/// `scrim_fits(value, type, modifier)`.
pub const FITS: &str = "scrim_fits";
/// `scrim_aggregate(value, type, modifier, name)`.
pub const AGGREGATE: &str = "scrim_aggregate";

/// SQLite passes on only the text of a function's error, so that text is this and a SQLSTATE.
const FAILURE: &str = "scrim:";
const PENDING_VALUES: usize = 1024;

pub fn register(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function(KEY, 3, flags, |call| key(call))?;
    connection.create_scalar_function(KEY_OR_NULL, 3, flags, |call| Ok(key(call).ok()))?;
    connection.create_scalar_function(FITS, 3, flags, |call| Ok(argument(call).is_ok()))?;
    connection.create_aggregate_function(AGGREGATE, 4, flags, OurAggregate)
}

/// The SQLSTATE, if one of these functions failed.
pub fn failure(message: &str) -> Option<SqlState> {
    SqlState::from_code(message.strip_prefix(FAILURE)?)
}

fn fail(state: SqlState) -> SqliteError {
    SqliteError::UserFunctionError(format!("{FAILURE}{}", state.code()).into())
}

fn misfit() -> SqliteError {
    fail(SqlState::INVALID_TEXT_REPRESENTATION)
}

fn argument(call: &Context) -> rusqlite::Result<(Value, Type)> {
    let ty = Type::from_oid(call.get(1)?).ok_or_else(misfit)?;
    Ok((values::read(call.get_raw(0), &ty, call.get(2)?).ok_or_else(misfit)?, ty))
}

fn key(call: &Context) -> rusqlite::Result<Stored> {
    let (value, ty) = argument(call)?;
    values::key(value, &ty).ok_or_else(misfit)
}

struct OurAggregate;

struct Group {
    call: Call,
    accumulator: Box<dyn Accumulator>,
    pending: Vec<Value>,
}

impl Group {
    fn start(name: &str, ty: Type) -> Result<Self> {
        let call = scrim_functions::function(name, &[ty])?;
        Ok(Self { accumulator: call.accumulator()?, call, pending: Vec::new() })
    }

    fn flush(&mut self) -> Result<()> {
        let values = self.call.args[0].array_from(&self.pending)?;
        self.accumulator.update(&CONTEXT, &[values], &vec![0; self.pending.len()], 1)?;
        self.pending.clear();
        Ok(())
    }
}

impl Aggregate<AssertUnwindSafe<Group>, Stored> for OurAggregate {
    fn init(&self, call: &mut Context) -> rusqlite::Result<AssertUnwindSafe<Group>> {
        Group::start(&call.get::<String>(3)?, argument(call)?.1)
            .map(AssertUnwindSafe)
            .map_err(|error| fail(error.state))
    }

    fn step(&self, call: &mut Context, group: &mut AssertUnwindSafe<Group>) -> rusqlite::Result<()> {
        group.pending.push(argument(call)?.0);
        if group.pending.len() < PENDING_VALUES { Ok(()) } else { group.flush().map_err(|error| fail(error.state)) }
    }

    fn finalize(&self, _: &mut Context, group: Option<AssertUnwindSafe<Group>>) -> rusqlite::Result<Stored> {
        let Some(AssertUnwindSafe(mut group)) = group else { return Ok(Stored::Null) };
        let result = group
            .flush()
            .and_then(|()| group.accumulator.value(&CONTEXT, 0))
            .map_err(|error: Error| fail(error.state))?;
        values::store(result, &group.call.returns).ok_or_else(misfit)
    }
}
