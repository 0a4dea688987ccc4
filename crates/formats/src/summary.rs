//! The text tables of `rocprofv3 --summary`.

use std::borrow::Cow;
use std::fmt::{self, Alignment, Display, Formatter, Write};

use wavetap_analysis::{Domains, Durations, Row, Statistics};

use crate::output::text::printable;
use crate::rocm::names;
use crate::rocm::number::scientific;

/// One table, to be printed with `{}`. A table without rows prints as nothing.
#[derive(Clone, Copy, Debug)]
pub struct Summary<'a> {
    pub statistics: &'a Statistics,
    pub scope: Scope,
    pub medium: Medium,
}

/// Which events one table covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Overall,
    /// One domain or a group of them, named in the title.
    Only(Domains),
}

/// Where a table is going. The console's are indented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Console,
    File,
}

/// What times are given in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unit {
    name: &'static str,
    nanos: u32,
}

impl Unit {
    pub const NANOSECONDS: Unit = Unit { name: "nsec", nanos: 1 };

    /// `nsec`, `usec`, `msec` or `sec`.
    pub fn named(wanted: &str) -> Option<Unit> {
        let all = [("nsec", 1), ("usec", 1_000), ("msec", 1_000_000), ("sec", 1_000_000_000)];
        all.into_iter().map(|(name, nanos)| Unit { name, nanos }).find(|unit| unit.name == wanted)
    }

    /// With all the decimals that it needs, and no more.
    fn exact(self, nanos: u128) -> String {
        let whole = nanos / u128::from(self.nanos);
        let part = nanos % u128::from(self.nanos);
        let text = format!("{whole}.{part:00$}", self.nanos.ilog10() as usize);
        text.trim_end_matches('0').trim_end_matches('.').into()
    }

    fn rough(self, nanos: f64) -> String {
        scientific(nanos / f64::from(self.nanos), 3)
    }
}

/// The columns after the name and the domain, and their widths.
const FIGURES: [(&str, usize); 7] = [
    ("CALLS", 15),
    ("DURATION (unit)", 15),
    ("AVERAGE (unit)", 15),
    ("PERCENT (INC)", 13),
    ("MIN (unit)", 15),
    ("MAX (unit)", 15),
    ("STDDEV", 15),
];

fn figures(durations: &Durations, whole: &Durations, unit: Unit) -> [String; FIGURES.len()] {
    [
        durations.count().to_string(),
        unit.exact(durations.total()),
        unit.rough(durations.mean()),
        format!("{:.6}", durations.percent_of(whole)),
        unit.exact(durations.min().into()),
        unit.exact(durations.max().into()),
        unit.rough(durations.deviation()),
    ]
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, Unit::NANOSECONDS)
    }
}

impl Summary<'_> {
    pub fn in_unit(self, unit: Unit) -> impl Display {
        fmt::from_fn(move |f| self.write(f, unit))
    }

    fn write(&self, f: &mut Formatter<'_>, unit: Unit) -> fmt::Result {
        let (domains, title) = match self.scope {
            Scope::Overall => (Domains::all(), "SUMMARY".into()),
            Scope::Only(domains) => {
                let names: Vec<_> = domains.iter().map(names::domain).collect();
                (domains, format!("{} SUMMARY", names.join(" + ")))
            }
        };
        let rows = self.statistics.rows(domains);
        if rows.is_empty() {
            return Ok(());
        }
        let indent = if self.medium == Medium::Console { "    " } else { "" };
        let grid = Grid::fit(indent, &rows);
        let whole = self.statistics.pooled(domains);

        writeln!(f, "\n{indent}ROCPROFV3 {title}:\n")?;
        let titles = FIGURES.map(|(title, _)| title.replace("unit", unit.name));
        let titles = ["NAME", "DOMAIN"].into_iter().chain(titles.iter().map(String::as_str));
        grid.line(f, titles.map(|title| (title, Alignment::Center)))?;
        grid.rule(f)?;
        for row in rows {
            let labels = labels(row);
            let figures = figures(&row.durations, &whole, unit);
            let labels = labels.iter().map(|label| (&**label, Alignment::Left));
            grid.line(f, labels.chain(figures.iter().map(|figure| (&**figure, Alignment::Right))))?;
        }
        writeln!(f)
    }
}

fn labels(row: &Row) -> [Cow<'_, str>; 2] {
    [printable(names::row(row)), names::domain(row.activity.domain()).into()]
}

struct Grid {
    indent: &'static str,
    widths: Vec<usize>,
}

impl Grid {
    fn fit(indent: &'static str, rows: &[&Row]) -> Grid {
        let mut widths = vec![40, 12];
        for row in rows {
            for (width, label) in widths.iter_mut().zip(labels(row)) {
                *width = label.chars().count().max(*width);
            }
        }
        widths.extend(FIGURES.map(|(_, width)| width));
        Grid { indent, widths }
    }

    /// Pads by hand, since a name can be wider than the 65,535 columns that `format!` allows.
    fn line<'a>(
        &self,
        f: &mut Formatter<'_>,
        cells: impl Iterator<Item = (&'a str, Alignment)>,
    ) -> fmt::Result {
        f.write_str(self.indent)?;
        for ((text, alignment), width) in cells.zip(&self.widths) {
            let spare = width.saturating_sub(text.chars().count());
            let before = match alignment {
                Alignment::Left => 0,
                Alignment::Center => spare / 2,
                Alignment::Right => spare,
            };
            write!(f, "| {}{text}{} ", " ".repeat(before), " ".repeat(spare - before))?;
        }
        f.write_str("|\n")
    }

    fn rule(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.indent)?;
        for width in &self.widths {
            f.write_char('|')?;
            f.write_str(&"-".repeat(width + 2))?;
        }
        f.write_str("|\n")
    }
}
