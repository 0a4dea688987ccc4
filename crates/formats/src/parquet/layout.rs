//! What the folders and files of a data set are called.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Table;

pub const VERSION: u32 = 1;

/// Engines pass over names that start so.
pub const MANIFEST: &str = "_wavetap.json";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// What a file says that it was made by.
pub const CREATOR: &str = concat!("wavetap version ", env!("CARGO_PKG_VERSION"));

/// The key, in a file's footer, of the length and the CRC-32 of its pages.
pub const CHECKSUM: &str = "wavetap.crc32";

/// No rank is -1, since pyarrow and pandas fail on Hive's word for null.
pub fn partition(root: &Path, table: Table, rank: Option<u32>) -> PathBuf {
    root.join(table.name()).join(format!("rank={}", rank.map_or(-1, i64::from)))
}
