//! How a value of the model becomes cells, and comes back from them.

use std::sync::Arc;

use foldhash::HashMap;
use wavetap_model::{Counter, Name, Stack, Symbol};

use super::packer::Packer;

/// The type of a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Type {
    /// Signed and of 64 bits, so that no difference wraps and no two engines disagree.
    Integer,
    Real,
    Flag,
    Text,
}

/// The name and type of one column of a table.
pub struct Column {
    pub name: String,
    pub of: Type,
    pub is_optional: bool,
    /// False if it only repeats what other columns say.
    pub is_read: bool,
}

/// A flag is an integer here.
#[derive(Clone, Default)]
pub enum Cell<T = Name> {
    #[default]
    Null,
    Integer(i64),
    Real(f64),
    Text(T),
}

/// What the rows of one process refer to by id.
#[derive(Default)]
pub struct Referents {
    pub symbols: HashMap<i64, Arc<Symbol>>,
    pub counters: HashMap<i64, Arc<Counter>>,
    pub stacks: HashMap<i64, Stack>,
}

/// The cells of a row that is being read.
pub struct Row<'a> {
    pub cells: &'a [Cell],
    /// How many have been taken.
    pub at: usize,
    pub referents: &'a Referents,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn cell(&mut self) -> &'a Cell {
        self.at += 1;
        &self.cells[self.at - 1]
    }
}

/// A value that fills one column, or several side by side.
pub trait Columns: Sized {
    /// `name` is that of a single column, or what the names of several start with.
    fn describe(name: &str, all: &mut Vec<Column>);

    #[inline]
    fn width() -> usize {
        1
    }

    fn pack(&self, out: &mut Packer);

    /// `None` if the last cell that it took makes no sense.
    fn take(row: &mut Row) -> Option<Self>;
}

/// Declares the column of each field. Those after `but` have none, and are read as given.
macro_rules! columns {
    ($type:ty { $($field:ident: $name:literal),* $(,)? } $(but { $($other:ident: $blank:expr),* })?) => {
        impl Columns for $type {
            fn describe(prefix: &str, all: &mut Vec<Column>) {
                $(describe_field(|it: &Self| &it.$field, &[prefix, $name].concat(), all);)*
            }

            #[inline]
            fn width() -> usize {
                [$(width_of_field(|it: &Self| &it.$field)),*].iter().sum()
            }

            fn pack(&self, out: &mut Packer) {
                $(self.$field.pack(out);)*
            }

            fn take(row: &mut Row) -> Option<Self> {
                Some(Self { $($field: Columns::take(row)?,)* $($($other: $blank,)*)? })
            }
        }
    };
}

/// Declares that a type is stored as another, with the way there and the way back.
macro_rules! stored_as {
    ($type:ty, $stored:ty, $there:expr, $back:expr) => {
        impl Columns for $type {
            fn describe(name: &str, all: &mut Vec<Column>) {
                <$stored>::describe(name, all);
            }

            #[inline]
            fn width() -> usize {
                <$stored>::width()
            }

            #[inline]
            fn pack(&self, out: &mut Packer) {
                let there: fn(&Self) -> $stored = $there;
                there(self).pack(out);
            }

            #[inline]
            fn take(row: &mut Row) -> Option<Self> {
                let back: fn($stored) -> Option<Self> = $back;
                back(Columns::take(row)?)
            }
        }
    };
}

/// Declares the word for each variant. Other words go to what follows `else`.
macro_rules! words {
    ($type:ident { $($variant:ident: $word:literal),* $(,)? } $(else $other:ident($read:expr))?) => {
        impl Columns for $type {
            fn describe(name: &str, all: &mut Vec<Column>) {
                Name::describe(name, all);
            }

            fn pack(&self, out: &mut Packer) {
                out.text(match self {
                    $($type::$variant => $word,)*
                    $($type::$other(word) => word,)?
                });
            }

            fn take(row: &mut Row) -> Option<Self> {
                let Cell::Text(word) = row.cell() else { return None };
                match word.as_str() {
                    $($word => Some($type::$variant),)*
                    _word => None$(.or(Some($read(_word))))?,
                }
            }
        }
    };
}

pub(super) use {columns, stored_as, words};

pub fn describe_field<S, T: Columns>(_: fn(&S) -> &T, name: &str, all: &mut Vec<Column>) {
    T::describe(name, all);
}

#[inline]
pub fn width_of_field<S, T: Columns>(_: fn(&S) -> &T) -> usize {
    T::width()
}

macro_rules! scalar {
    ($type:ty, $of:ident, |$it:ident, $out:ident| $pack:expr, $cell:pat => $take:expr) => {
        impl Columns for $type {
            fn describe(name: &str, all: &mut Vec<Column>) {
                let name = name.into();
                all.push(Column { name, of: Type::$of, is_optional: false, is_read: true });
            }

            #[inline]
            fn pack(&self, $out: &mut Packer) {
                let $it = self;
                $pack
            }

            #[inline]
            fn take(row: &mut Row) -> Option<Self> {
                if let $cell = row.cell() { Some($take) } else { None }
            }
        }
    };
}

scalar!(i64, Integer, |it, out| out.integer(*it), Cell::Integer(it) => *it);
scalar!(bool, Flag, |it, out| out.integer((*it).into()), Cell::Integer(it) => *it != 0);
scalar!(f64, Real, |it, out| out.real(*it), Cell::Real(it) => *it);
scalar!(Name, Text, |it, out| out.text(it), Cell::Text(it) => it.clone());

/// Null in every column.
impl<T: Columns> Columns for Option<T> {
    fn describe(name: &str, all: &mut Vec<Column>) {
        T::describe(name, all);
        all.iter_mut().rev().take(T::width()).for_each(|column| column.is_optional = true);
    }

    #[inline]
    fn width() -> usize {
        T::width()
    }

    #[inline]
    fn pack(&self, out: &mut Packer) {
        match self {
            Some(value) => value.pack(out),
            None => (0..T::width()).for_each(|_| out.null()),
        }
    }

    #[inline]
    fn take(row: &mut Row) -> Option<Self> {
        if row.cells[row.at..][..T::width()].iter().all(|cell| matches!(cell, Cell::Null)) {
            row.at += T::width();
            return Some(None);
        }
        T::take(row).map(Some)
    }
}

impl<T: Columns> Columns for Box<T> {
    fn describe(name: &str, all: &mut Vec<Column>) {
        T::describe(name, all);
    }

    #[inline]
    fn width() -> usize {
        T::width()
    }

    fn pack(&self, out: &mut Packer) {
        T::pack(self, out);
    }

    fn take(row: &mut Row) -> Option<Self> {
        T::take(row).map(Box::new)
    }
}

impl<T: Columns> Columns for [T; 3] {
    fn describe(prefix: &str, all: &mut Vec<Column>) {
        ["x", "y", "z"].iter().for_each(|axis| T::describe(&[prefix, axis].concat(), all));
    }

    #[inline]
    fn width() -> usize {
        3 * T::width()
    }

    fn pack(&self, out: &mut Packer) {
        self.iter().for_each(|side| side.pack(out));
    }

    fn take(row: &mut Row) -> Option<Self> {
        Some([T::take(row)?, T::take(row)?, T::take(row)?])
    }
}

/// A column that spares users a join or a subtraction. It is not read back.
pub struct Redundant<T>(pub Option<T>);

impl<T: Columns> Columns for Redundant<T> {
    fn describe(name: &str, all: &mut Vec<Column>) {
        T::describe(name, all);
        all.iter_mut().rev().take(1).for_each(|column| column.is_read = false);
    }

    fn pack(&self, out: &mut Packer) {
        self.0.pack(out);
    }

    fn take(row: &mut Row) -> Option<Self> {
        row.cell();
        Some(Redundant(None))
    }
}
