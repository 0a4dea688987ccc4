//! Numbers as spreadsheets save them, and what spreadsheets do to long ones.

use std::cell::{Cell, OnceCell};

pub const NOT_A_NUMBER: &str = "is not a number";
pub const LOST_DIGITS: &str =
    "has lost digits, as long numbers do in a spreadsheet. Use the file that the profiler wrote";
const OUT_OF_RANGE: &str = "is negative or too large";

type Reason = &'static str;

/// Which of the point and the comma is a file's decimal mark. The other groups thousands.
pub struct Notation {
    /// By a number that can be read only one way.
    shown: OnceCell<char>,
    /// By the file's separator.
    usual: char,
    /// Whether a number was read by `usual`, since none had shown the mark yet.
    has_guessed: Cell<bool>,
}

/// A number without its grouping, as `digits` times ten to the `exponent`.
struct Decimal {
    digits: String,
    exponent: i32,
    /// Whether it has a spreadsheet's exponent, which stands for digits that are not shown.
    shortened: bool,
}

impl Notation {
    pub fn new(separator: u8) -> Notation {
        let usual = if separator == b';' { ',' } else { '.' };
        Notation { shown: OnceCell::new(), usual, has_guessed: false.into() }
    }

    pub fn is_shown(&self) -> bool {
        self.shown.get().is_some()
    }

    /// Whether a later number has shown that an earlier one was misread.
    pub fn has_guessed_wrong(&self) -> bool {
        self.has_guessed.get() && self.shown.get().is_some_and(|&mark| mark != self.usual)
    }

    /// Whether `cell` is like `1,234`, and its mark is not the usual decimal one.
    pub fn doubts(&self, cell: &str) -> bool {
        lone_group(cell).is_some_and(|mark| mark != self.usual)
    }

    pub fn integer(&self, cell: &str) -> Result<u64, Reason> {
        if let Some(hex) = cell.strip_prefix("0x").or(cell.strip_prefix("0X")) {
            return u64::from_str_radix(hex, 16).map_err(|_| NOT_A_NUMBER);
        }
        // Nobody gives an integer three decimals, so here `1.024` is not in doubt.
        let mark = lone_group(cell).map_or_else(|| self.mark(cell), other);
        let Decimal { digits, exponent, .. } = decimal(cell, mark).ok_or(NOT_A_NUMBER)?;
        if exponent > 0 {
            return Err(LOST_DIGITS);
        }
        let whole = digits.len().saturating_sub(exponent.unsigned_abs() as usize);
        match digits.split_at(whole) {
            (_, fraction) if fraction.bytes().any(|b| b != b'0') => Err("is not a whole number"),
            ("", _) => Ok(0),
            (whole, _) => whole.parse().map_err(|_| OUT_OF_RANGE),
        }
    }

    pub fn float(&self, cell: &str) -> Result<f64, Reason> {
        let mark = self.mark(cell);
        if let Some(plain) = cell.parse().ok().filter(|_| mark == '.' && !cell.contains('E')) {
            return Ok(plain);
        }
        match decimal(cell, mark).ok_or(NOT_A_NUMBER)? {
            Decimal { shortened: true, exponent: 1.., .. } => Err(LOST_DIGITS),
            Decimal { digits, exponent, .. } => {
                format!("{digits}e{exponent}").parse().map_err(|_| NOT_A_NUMBER)
            }
        }
    }

    /// The decimal mark of `cell`. If the cell proves it, it is remembered for those that don't.
    fn mark(&self, cell: &str) -> char {
        let Some(last) = cell.chars().rfind(|letter| matches!(letter, '.' | ',')) else {
            return '.';
        };
        if lone_group(cell).is_some() {
            self.has_guessed.update(|has| has || !self.is_shown());
            return self.shown.get().copied().unwrap_or(self.usual);
        }
        let mark = if cell.matches(last).count() > 1 { other(last) } else { last };
        self.shown.get_or_init(|| mark);
        mark
    }
}

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// The mark in a number such as `1,234`, which may be a thousand times more or less than it seems.
fn lone_group(cell: &str) -> Option<char> {
    let (whole, rest) = cell.trim_start_matches('-').split_once(['.', ','])?;
    let sound = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3;
    (sound && is_digits(whole) && is_digits(rest))
        .then(|| if cell.contains('.') { '.' } else { ',' })
}

fn decimal(cell: &str, mark: char) -> Option<Decimal> {
    let (mantissa, exponent) = cell.split_once(['e', 'E']).unwrap_or((cell, "0"));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let (sign, whole) = whole.split_at(usize::from(whole.starts_with(['-', '+'])));
    let groups = whole.split([other(mark), ' ', '\u{a0}', '\u{202f}', '\'', '’']);
    let digits: String = groups.clone().chain([fraction]).collect();
    let sound = is_digits(&digits) && groups.skip(1).all(|group| group.len() == 3);
    let exponent = i32::from(exponent.parse::<i16>().ok()?) - fraction.len() as i32;
    let digits = [sign.trim_start_matches('+'), &digits].concat();
    sound.then(|| Decimal { digits, exponent, shortened: cell.contains('E') })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Looks for the mark of Excel, which keeps 15 digits of a number and turns the rest to zeros.
#[derive(Default)]
pub struct Rounding {
    /// The line and value of the first time that has more digits.
    first: Option<(u64, u64)>,
    round: u64,
    exact: bool,
}

impl Rounding {
    /// One time in ten ends in a zero by chance.
    const PROOF: u64 = 4;

    pub fn note(&mut self, line: u64, time: u64) {
        if !self.exact && time >= 10u64.pow(15) {
            self.first.get_or_insert((line, time));
            self.exact = !time.is_multiple_of(10u64.pow(time.ilog10() - 14));
            self.round += 1;
        }
    }

    pub fn victim(&self) -> Option<(u64, u64)> {
        self.first.filter(|_| !self.exact && self.round >= Rounding::PROOF)
    }
}
