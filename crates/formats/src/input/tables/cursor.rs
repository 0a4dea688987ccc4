//! A query's rows, through SQLite's own interface.
//!
//! rusqlite makes three checked calls for each cell, and this makes one. On a large trace those
//! calls were over a quarter of the time of reading.

use std::ffi::{CStr, c_int};
use std::{ptr, slice};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result, ffi};

/// It borrows a connection, which is not `Sync`, so that no other thread can use either.
pub struct Cursor<'a> {
    connection: &'a Connection,
    /// Valid until this is dropped. It is null for empty SQL, which SQLite's functions allow for.
    statement: *mut ffi::sqlite3_stmt,
}

impl<'a> Cursor<'a> {
    pub fn prepare(connection: &'a Connection, sql: &str) -> Result<Cursor<'a>> {
        let mut cursor = Cursor { connection, statement: ptr::null_mut() };
        let text = sql.as_ptr().cast();
        let length = sql.len().try_into().unwrap_or(c_int::MAX);
        let statement = &raw mut cursor.statement;
        let rest = ptr::null_mut();
        // SAFETY: the connection is open, and `text` has at least `length` bytes.
        let code =
            unsafe { ffi::sqlite3_prepare_v2(connection.handle(), text, length, statement, rest) };
        if code == ffi::SQLITE_OK { Ok(cursor) } else { Err(cursor.error(code)) }
    }

    /// Goes back to before the first row, with a value for the query's one parameter.
    pub fn restart(&mut self, parameter: i64) {
        // SAFETY: the statement is valid. `reset` only repeats the last step's error, and to bind
        // an integer fails only if there is no parameter.
        unsafe {
            ffi::sqlite3_reset(self.statement);
            ffi::sqlite3_bind_int64(self.statement, 1, parameter);
        }
    }

    /// Goes to the next row, if there is one.
    #[inline]
    pub fn step(&mut self) -> Result<bool> {
        // SAFETY: the statement is valid, and no cell of its row is borrowed.
        match unsafe { ffi::sqlite3_step(self.statement) } {
            ffi::SQLITE_ROW => Ok(true),
            ffi::SQLITE_DONE => Ok(false),
            code => Err(self.error(code)),
        }
    }

    /// NULL if there is no such cell. So is a blob, which no reader has a use for.
    #[inline]
    pub fn cell(&self, column: c_int) -> ValueRef<'_> {
        // SAFETY: SQLite gives a value for any column of a valid statement. That value needs no
        // mutex, as one thread has the connection. It is read only as the type that it has, so its
        // text stays where it is until the cursor moves, which the borrow prevents.
        unsafe {
            let value = ffi::sqlite3_column_value(self.statement, column);
            match ffi::sqlite3_value_type(value) {
                ffi::SQLITE_INTEGER => ValueRef::Integer(ffi::sqlite3_value_int64(value)),
                ffi::SQLITE_FLOAT => ValueRef::Real(ffi::sqlite3_value_double(value)),
                ffi::SQLITE_TEXT => match ffi::sqlite3_value_text(value) {
                    text if text.is_null() => ValueRef::Null,
                    text => {
                        let length = ffi::sqlite3_value_bytes(value) as usize;
                        ValueRef::Text(slice::from_raw_parts(text, length))
                    }
                },
                _ => ValueRef::Null,
            }
        }
    }

    #[cold]
    fn error(&self, code: c_int) -> Error {
        // SAFETY: the connection is open. Its message is never null, and is copied at once.
        let message = unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(self.connection.handle())) };
        Error::SqliteFailure(ffi::Error::new(code), Some(message.to_string_lossy().into()))
    }
}

impl Drop for Cursor<'_> {
    fn drop(&mut self) {
        // SAFETY: the statement is valid, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.statement) };
    }
}
