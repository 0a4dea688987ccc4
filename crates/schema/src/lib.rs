//! The SQL that makes an empty rocpd 3.0.4 database.

const TABLES: &str =
    concat!(include_str!("sql/info_tables.sql"), "\n", include_str!("sql/event_tables.sql"));

const DATA_VIEWS: &str = concat!(
    include_str!("sql/host_views.sql"),
    "\n",
    include_str!("sql/device_views.sql"),
    "\n",
    include_str!("sql/counter_views.sql"),
);

const SUMMARY_VIEWS: &str = include_str!("sql/summary_views.sql");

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

/// The statements of one part, for tables whose names end in `suffix` and whose rows carry `guid`.
///
/// SQL cannot bind a table's name or a default, so both go into the text as they are. They must
/// hold no quotes.
pub fn schema(part: SchemaPart, suffix: &str, guid: &str) -> String {
    match part {
        SchemaPart::Tables => TABLES.replace("{{uuid}}", suffix).replace("{{guid}}", guid),
        SchemaPart::BaseViews => table_names().map(|table| base_view(table, suffix)).collect(),
        SchemaPart::DataViews => DATA_VIEWS.into(),
        SchemaPart::SummaryViews => SUMMARY_VIEWS.into(),
    }
}

fn table_names() -> impl Iterator<Item = &'static str> {
    let definitions = TABLES.split("CREATE TABLE IF NOT EXISTS \"").skip(1);
    definitions.filter_map(|rest| rest.split("{{uuid}}").next())
}

fn base_view(table: &str, suffix: &str) -> String {
    format!("CREATE VIEW IF NOT EXISTS {table} AS SELECT * FROM \"{table}{suffix}\";\n")
}
