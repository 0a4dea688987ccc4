//! The C libraries, with their headers, data and CMake packages.
//!
//! One more library is a crate `crates/c-NAME` called `wavetap-c-NAME`, which `build.rs` finds by
//! itself, and a row here.

use wavetap_schema::{SchemaPart, Version};

use super::prefix::InstalledFile;

struct Library {
    /// Between `lib` and `.so`. It is the CMake package's name too.
    name: &'static str,
    /// Its first number is the one in the `SONAME` that the crate's build script sets.
    version: &'static str,
    /// Other names for the linker's `-l`.
    aliases: &'static [&'static str],
    code: &'static [u8],
    /// Paths under `include`, and their text.
    headers: &'static [(&'static str, &'static str)],
    /// Files for `share/NAME`, and their text.
    data: fn() -> Vec<(String, String)>,
}

macro_rules! code {
    ($name:literal) => {
        include_bytes!(concat!(env!("WAVETAP_C_LIBRARIES"), "/libwavetap_c_", $name, ".so"))
    };
}

macro_rules! headers {
    ($name:literal: $($path:literal),*) => {
        &[$(($path, include_str!(concat!("../../../c-", $name, "/include/", $path)))),*]
    };
}

static LIBRARIES: &[Library] = &[
    Library {
        name: "rocprofiler-sdk-roctx",
        version: "1.1.0",
        // Not `libroctx64.so.4`, by which AMD's own libraries look for functions that this lacks.
        aliases: &["roctx64"],
        code: code!("roctx"),
        headers: headers!("roctx": "rocprofiler-sdk-roctx/roctx.h", "roctracer/roctx.h"),
        data: Vec::new,
    },
    Library {
        name: "rocprofiler-sdk-rocpd",
        version: "1.1.0",
        aliases: &[],
        code: code!("rocpd"),
        headers: headers!("rocpd":
            "rocprofiler-sdk-rocpd/rocpd.h",
            "rocprofiler-sdk-rocpd/sql.h",
            "rocprofiler-sdk-rocpd/types.h"
        ),
        data: schema_files,
    },
    Library {
        name: "rocprofiler-sdk-rocattach",
        version: "1.1.0",
        aliases: &[],
        code: code!("rocattach"),
        headers: headers!("rocattach": "rocprofiler-sdk-rocattach/rocattach.h"),
        data: Vec::new,
    },
];

/// It runs the command that its file is named for.
pub const TOOL_LIBRARY: &[u8] = code!("rocprof_tool");

const CMAKE_FILES: [(&str, &str); 2] = [
    ("config.cmake", include_str!("config.cmake")),
    ("config-version.cmake", include_str!("config-version.cmake")),
];

pub fn entries() -> impl Iterator<Item = InstalledFile> {
    LIBRARIES.iter().flat_map(Library::entries).chain(rocprofv2())
}

/// What runs `rocprofv2` without its name. Nothing is built against these.
fn rocprofv2() -> [InstalledFile; 3] {
    [
        InstalledFile::program("lib/rocprofiler/librocprofiler_tool.so", TOOL_LIBRARY),
        InstalledFile::link("lib/librocprofiler_tool.so", "rocprofiler/librocprofiler_tool.so"),
        InstalledFile::link("libexec/rocprofiler/ctrl", "../../bin/wavetap"),
    ]
}

impl Library {
    /// A link comes after what it leads to.
    fn entries(&self) -> Vec<InstalledFile> {
        let Library { name, version, .. } = *self;
        let major = version.split('.').next().unwrap_or(version);
        let [file, soname] = [version, major].map(|number| format!("lib{name}.so.{number}"));
        let mut entries = vec![
            InstalledFile::program(format!("lib/{file}"), self.code),
            InstalledFile::link(format!("lib/{soname}"), &file),
        ];
        for alias in [name].iter().chain(self.aliases) {
            entries.push(InstalledFile::link(format!("lib/lib{alias}.so"), &soname));
        }
        for &(path, text) in self.headers {
            entries.push(InstalledFile::file(format!("include/{path}"), text));
        }
        for (path, text) in (self.data)() {
            entries.push(InstalledFile::file(format!("share/{name}/{path}"), text));
        }
        for (ending, text) in CMAKE_FILES {
            let values = [("@NAME@", name), ("@VERSION@", version), ("@MAJOR@", major)];
            let text = values.iter().fold(text.to_owned(), |text, (key, to)| text.replace(key, to));
            entries.push(InstalledFile::file(format!("lib/cmake/{name}/{name}-{ending}"), text));
        }
        entries
    }
}

/// With their placeholders, which the library fills in.
fn schema_files() -> Vec<(String, String)> {
    let in_folder = |version: Version| {
        files_of(version).map(|(name, sql)| (format!("versions/{}/{name}", version.name()), sql))
    };
    let written = files_of(Version::V3_0_4).map(|(name, sql)| (name.into(), sql));
    written.into_iter().chain(Version::OFFERED.into_iter().flat_map(in_folder)).collect()
}

fn files_of(version: Version) -> [(&'static str, String); 6] {
    let part = |part| version.schema(part, "{{uuid}}", "{{guid}}");
    let empty = || "-- This part of the schema has no statements.\n".into();
    [
        ("rocpd_tables.sql", part(SchemaPart::Tables)),
        ("rocpd_indexes.sql", empty()),
        ("rocpd_views.sql", part(SchemaPart::BaseViews)),
        ("data_views.sql", part(SchemaPart::DataViews)),
        ("summary_views.sql", part(SchemaPart::SummaryViews)),
        ("marker_views.sql", empty()),
    ]
}
