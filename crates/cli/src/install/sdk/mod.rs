//! What other tools, such as rocprofiler-compute, expect to find of rocprofiler-sdk.

use std::io::{Cursor, Write};

use anyhow::Result;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::libraries::TOOL_LIBRARY;
use super::prefix::InstalledFile;

const TOOL: &str = "rocprofiler-sdk/librocprofiler-sdk-tool.so";
const MODULE: &str = "lib/python3/site-packages/rocprofv3/avail.py";

/// A link comes after what it leads to.
pub fn entries() -> Result<[InstalledFile; 5]> {
    Ok([
        InstalledFile::file(
            "share/rocprofiler-sdk/counter_defs.yaml",
            wavetap_counters::catalogue()?,
        ),
        InstalledFile::program(format!("lib/{TOOL}"), TOOL_LIBRARY),
        InstalledFile::link("lib/librocprofiler-sdk-tool.so", TOOL),
        InstalledFile::file(MODULE, include_str!("avail.py")),
        InstalledFile::link("bin/rocprofv3_avail_module/avail.py", &format!("../../{MODULE}")),
    ])
}

/// AMD's commands are Python scripts, and some are run as `python3 rocprofv3`. Python runs any file
/// that ends with a zip archive of a `__main__.py`, and the loader never looks at a program's end.
pub fn runnable_by_python(mut program: Vec<u8>) -> Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("__main__.py", SimpleFileOptions::default())?;
    archive.write_all(include_bytes!("become_command.py"))?;
    let archive = archive.finish()?.into_inner();
    if !program.ends_with(&archive) {
        program.extend(archive);
    }
    Ok(program)
}
