//! The SQL that makes an empty rocpd database, in the version that wavetap writes and in later ones.
//!
//! A line of SQL that ends in a comment such as `-- only 3.0.4 any` is in only those versions.

#![forbid(unsafe_code)]

const TABLES: &str =
    concat!(include_str!("sql/info_tables.sql"), "\n", include_str!("sql/event_tables.sql"));
const SAMPLE_TABLES: &str = include_str!("sql/sample_tables.sql");

const DATA_VIEWS: &str = concat!(
    include_str!("sql/host_views.sql"),
    "\n",
    include_str!("sql/device_views.sql"),
    "\n",
    include_str!("sql/counter_views.sql"),
);
const QUERY_VIEWS: &str = include_str!("sql/query_views.sql");

const SUMMARY_VIEWS: &str = include_str!("sql/summary_views.sql");

/// What AMD's names for the types of instruction start with.
pub const INSTRUCTION_TYPE: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_TYPE_";
/// The rest of each name, at the number that a PC sample has for it.
#[rustfmt::skip]
pub const INSTRUCTION_TYPES: [&str; 17] = [
    "NONE", "VALU", "MATRIX", "SCALAR", "TEX", "LDS", "LDS_DIRECT", "FLAT", "EXPORT", "MESSAGE",
    "BARRIER", "BRANCH_NOT_TAKEN", "BRANCH_TAKEN", "JUMP", "OTHER", "NO_INST", "DUAL_VALU",
];
/// This and the next are the same for the reasons why a wave stalls.
pub const STALL_REASON: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_";
#[rustfmt::skip]
pub const STALL_REASONS: [&str; 10] = [
    "NONE", "NO_INSTRUCTION_AVAILABLE", "ALU_DEPENDENCY", "WAITCNT", "INTERNAL_INSTRUCTION",
    "BARRIER_WAIT", "ARBITER_NOT_WIN", "ARBITER_WIN_EX_STALL", "OTHER_WAIT", "SLEEP_WAIT",
];

/// A part of the schema. Each builds on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaPart {
    /// The tables, and the metadata rows that state their version.
    Tables,
    /// A view of each table, under its name without the suffix.
    BaseViews,
    /// `kernels`, `regions` and the other joins.
    DataViews,
    /// `top`, `top_kernels` and `busy`.
    SummaryViews,
}

impl SchemaPart {
    pub const ALL: [SchemaPart; 4] =
        [Self::Tables, Self::BaseViews, Self::DataViews, Self::SummaryViews];
}

/// A version of rocpd's schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// The one that wavetap writes.
    V3_0_4,
    /// The place of a streamed counter on the chip moves from its values to its description.
    V3_0_5,
    /// Has PC samples.
    V3_1_0,
    /// No file has this. It has every table and column that any version has, for queries of all.
    Any,
}

impl Version {
    /// Those in which a file can be made.
    pub const OFFERED: [Version; 3] = [Version::V3_0_4, Version::V3_0_5, Version::V3_1_0];

    pub fn name(self) -> &'static str {
        match self {
            Version::V3_0_4 => "3.0.4",
            Version::V3_0_5 => "3.0.5",
            Version::V3_1_0 => "3.1.0",
            Version::Any => "any",
        }
    }

    /// The statements of one part, for tables whose names end in `suffix` and whose rows carry
    /// `guid`.
    ///
    /// SQL cannot bind a table's name or a default, so both go into the text as they are. They must
    /// hold no quotes.
    pub fn schema(self, part: SchemaPart, suffix: &str, guid: &str) -> String {
        match part {
            SchemaPart::Tables => {
                self.tables().replace("{{uuid}}", suffix).replace("{{guid}}", guid)
            }
            SchemaPart::BaseViews => base_views(&self.tables(), suffix),
            SchemaPart::DataViews if self == Version::Any => {
                let more = QUERY_VIEWS
                    .replace("{{instruction_types}}", &cases(INSTRUCTION_TYPE, &INSTRUCTION_TYPES))
                    .replace("{{stall_reasons}}", &cases(STALL_REASON, &STALL_REASONS));
                self.own_lines(DATA_VIEWS) + "\n" + &more
            }
            SchemaPart::DataViews => self.own_lines(DATA_VIEWS),
            SchemaPart::SummaryViews => SUMMARY_VIEWS.into(),
        }
    }

    fn tables(self) -> String {
        let mut tables = self.own_lines(TABLES).replace("{{version}}", self.name());
        for (key, number) in
            ["{{major}}", "{{minor}}", "{{patch}}"].iter().zip(self.name().split('.'))
        {
            tables = tables.replace(key, number);
        }
        if self >= Version::V3_1_0 { tables + "\n" + SAMPLE_TABLES } else { tables }
    }

    fn own_lines(self, sql: &str) -> String {
        let own = |line| match str::split_once(line, " -- only ") {
            Some((line, versions)) => {
                versions.split(' ').any(|it| it == self.name()).then_some(line)
            }
            None => Some(line),
        };
        sql.lines().filter_map(own).flat_map(|line| [line, "\n"]).collect()
    }
}

/// As [`Version::schema`], in the version that wavetap writes.
pub fn schema(part: SchemaPart, suffix: &str, guid: &str) -> String {
    Version::V3_0_4.schema(part, suffix, guid)
}

fn base_views(tables: &str, suffix: &str) -> String {
    let definitions = tables.split("CREATE TABLE IF NOT EXISTS \"").skip(1);
    let view = |table| {
        format!("CREATE VIEW IF NOT EXISTS {table} AS SELECT * FROM \"{table}{suffix}\";\n")
    };
    definitions.filter_map(|rest| rest.split("{{uuid}}").next()).map(view).collect()
}

/// The arms of a `CASE` that gives each number its name.
fn cases(prefix: &str, names: &[&str]) -> String {
    let arm = |(number, name)| format!("WHEN {number} THEN '{prefix}{name}'");
    Vec::from_iter(names.iter().enumerate().map(arm)).join(" ")
}
