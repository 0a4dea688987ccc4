//! Queries.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use wavetap_analysis::Window;
use wavetap_model::{At, Result};
use wavetap_schema::SchemaPart;

use super::set::{DATA_VIEWS, TABLES, TableSet, temporary};
use super::union::Union;

/// A connection in which rocpd's views show the rows of any number of databases, with no copy made.
///
/// The databases are read-only. What a script creates lasts as long as the session.
pub struct Session {
    pub connection: Connection,
    /// Those that were compressed are unpacked for as long as this is kept.
    _sets: Arc<[TableSet]>,
}

impl Session {
    pub fn new(databases: &[PathBuf], window: Option<Window>) -> Result<Session> {
        let (mut sets, mut suffixes) = (Vec::new(), HashSet::new());
        for path in databases {
            let is_new =
                |set: &TableSet| set.suffix.is_empty() || suffixes.insert(set.suffix.clone());
            sets.extend(TableSet::all_in(path)?.into_iter().filter(is_new));
        }
        let sets = Arc::<[_]>::from(sets);
        let first = databases.first().map_or(Path::new(""), |path| path);
        let mut connection = Connection::open("").at(first)?;
        if let [only] = &*sets {
            only.show_in(&connection, window)?;
        } else {
            for relation in TABLES.iter().chain(DATA_VIEWS.iter()) {
                Union { relation, sets: sets.clone(), window }.show_in(&connection).at(first)?;
            }
        }
        connection.execute_batch(&temporary(SchemaPart::SummaryViews)).at(first)?;
        add_mathematics(&mut connection).at(first)?;
        Ok(Session { connection, _sets: sets })
    }
}

/// Python's SQLite has these, so users' queries call them. Ours is built without.
fn add_mathematics(db: &mut Connection) -> rusqlite::Result<()> {
    type Function = fn(f64, f64) -> f64;
    let functions: [(&str, i32, Function); 11] = [
        ("sqrt", 1, |x, _| x.sqrt()),
        ("exp", 1, |x, _| x.exp()),
        ("ln", 1, |x, _| x.ln()),
        ("log", 1, |x, _| x.log10()),
        ("log10", 1, |x, _| x.log10()),
        ("log2", 1, |x, _| x.log2()),
        ("floor", 1, |x, _| x.floor()),
        ("ceil", 1, |x, _| x.ceil()),
        ("pow", 2, f64::powf),
        ("power", 2, f64::powf),
        ("mod", 2, |x, y| x % y),
    ];
    for (name, arity, function) in functions {
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
        db.create_scalar_function(name, arity, flags, move |call| {
            let (x, y): (Option<f64>, Option<f64>) = (call.get(0)?, call.get(call.len() - 1)?);
            Ok(x.zip(y).map(|(x, y)| function(x, y)).filter(|result| result.is_finite()))
        })?;
    }
    Ok(())
}
