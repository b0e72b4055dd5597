//! Excel and OpenDocument workbooks.

use std::io::{Cursor, Read};
use std::sync::Arc;

use calamine::{Data, Reader, Sheets};
use scrim_types::datetime::{Date, MICROS_PER_SECOND, check_timestamp, join};
use scrim_types::{Context, Error, Result, Type, Value};

use crate::text::{malformed, read_whole};

/// Excel's own limits.
const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;

pub struct Workbook(Sheets<Cursor<Arc<[u8]>>>);

impl Workbook {
    pub fn open(bytes: impl Read) -> Result<Self> {
        calamine::open_workbook_auto_from_rs(Cursor::new(read_whole(bytes)?.into())).map(Self).map_err(damaged)
    }

    pub fn sheet_names(&self) -> Vec<String> {
        self.0.sheet_names()
    }

    /// Gives `each` the number and cells of every row up to the last that has a value, counted from 0, for as long
    /// as it answers true. A number is a double and a date is wall-clock time. A blank or an error is NULL.
    pub fn read(&mut self, sheet: &str, mut each: impl FnMut(usize, &[Value]) -> Result<bool>) -> Result<()> {
        let (mut number, mut cells) = (0, Vec::new());
        let mut add = |(row, column): (usize, usize), data: Data| {
            if row < number || row >= MAX_ROWS || column >= MAX_COLUMNS {
                return Err(damaged(()));
            }
            while number < row {
                if !each(number, &std::mem::take(&mut cells))? {
                    return Ok(false);
                }
                number += 1;
            }
            cells.resize(cells.len().max(column + 1), Value::Null);
            cells[column] = value(data).ok_or_else(|| malformed("a cell holds a value that cannot be read"))?;
            Ok(true)
        };
        match &mut self.0 {
            // Read whole, a sheet takes memory for every cell between its corners.
            Sheets::Xlsx(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(cell) = reader.next_cell().map_err(damaged)? {
                    let ((row, column), data) = (cell.get_position(), Data::from(cell.get_value().clone()));
                    if data != Data::Empty && !add((row as usize, column as usize), data)? {
                        return Ok(());
                    }
                }
            }
            Sheets::Xlsb(_) => return Err(Error::unsupported("the xlsb format")),
            other => {
                let range = other.worksheet_range(sheet).map_err(damaged)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, data) in range.used_cells() {
                    if !add((top as usize + row, left as usize + column), data.clone())? {
                        return Ok(());
                    }
                }
            }
        }
        if !cells.is_empty() {
            each(number, &cells)?;
        }
        Ok(())
    }
}

fn value(data: Data) -> Option<Value> {
    Some(match data {
        Data::Empty | Data::Error(_) => Value::Null,
        Data::Int(number) => Value::Float(number as f64),
        Data::Float(number) => Value::Float(number),
        Data::Bool(value) => Value::Bool(value),
        Data::String(text) | Data::DurationIso(text) => Value::Text(text),
        Data::DateTimeIso(text) => Type::Timestamp.parse(&text, -1, &Context::default()).ok()?,
        Data::DateTime(moment) => {
            let (year, month, day, hour, minute, second, millisecond) = moment.to_ymd_hms_milli();
            let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
            let time = seconds * MICROS_PER_SECOND + i64::from(millisecond) * 1000;
            let days = Date::new(year.into(), month.into(), day.into()).to_days();
            Value::Timestamp(check_timestamp(join(days, time)).ok()?)
        }
    })
}

/// The library's own words can quote the file.
fn damaged<E>(_: E) -> Error {
    malformed("the file is not a workbook that can be read")
}
