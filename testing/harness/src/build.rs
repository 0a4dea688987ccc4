//! Compiles the C, C++ and HIP sources under `testing/`, each once.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::paths::{build_dir, testing_dir};

/// One source file on its way to a program or a shared library.
///
/// The result is kept under a hash of the command, the source and the headers that it includes. Tests in
/// any number of threads and processes may ask for the same one. A failure panics with the
/// compiler's messages.
///
/// ```no_run
/// let loader = wavetap_harness::Build::new("workloads/hip/load.c").arg("-DNDEBUG").program();
/// ```
#[derive(Clone, Debug)]
pub struct Build {
    compiler: &'static str,
    source: PathBuf,
    args: Vec<OsString>,
}

impl Build {
    /// `source` is relative to `testing/`. It is C if it ends in `.c`, and otherwise C++.
    pub fn new(source: impl AsRef<Path>) -> Self {
        let source = testing_dir().join(source);
        let compiler = if source.extension() == Some("c".as_ref()) { "gcc" } else { "g++" };
        Self { compiler, source, args: Vec::new() }
    }

    pub fn compiler(self, compiler: &'static str) -> Self {
        Self { compiler, ..self }
    }

    /// Adds a flag, or a library to link. These follow the source on the command line.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// An executable, named after the source.
    pub fn program(self) -> PathBuf {
        self.output(&self.stem())
    }

    /// A shared library, named `libSOURCE.so`.
    pub fn library(self) -> PathBuf {
        let name = format!("lib{}.so", self.stem());
        self.library_named(&name)
    }

    /// A shared library with the given file name.
    pub fn library_named(self, name: &str) -> PathBuf {
        self.arg("-shared").output(name)
    }

    pub(crate) fn object(self) -> PathBuf {
        let name = format!("{}.o", self.stem());
        self.arg("-c").output(&name)
    }

    fn stem(&self) -> String {
        self.source.file_stem().expect("a source is a file").to_string_lossy().into_owned()
    }

    fn output(&self, name: &str) -> PathBuf {
        let mut command = Command::new(self.compiler);
        command.args(["-O1", "-g", "-Wall", "-Wextra", "-fPIC", "-pthread"]);
        command.arg(&self.source).args(&self.args);
        let folder = build_dir().join(format!("{:016x}", self.fingerprint(&command)));
        let (output, partial) = (folder.join(name), folder.join("partial"));

        fs::create_dir_all(&folder).expect("the target folder is writable");
        let lock = File::open(&folder).expect("the folder was just made");
        lock.lock().expect("the target folder can be locked");
        if !output.exists() {
            run(command.arg("-o").arg(&partial));
            fs::rename(partial, &output).expect("the compiler wrote its output");
        }
        // Closing would not be enough while a child that another thread forked has the descriptor.
        lock.unlock().expect("the lock is held");
        output
    }

    fn fingerprint(&self, command: &Command) -> u64 {
        let mut hasher = DefaultHasher::new();
        format!("{command:?}").hash(&mut hasher);
        hash_with_includes(&self.source, &mut hasher);
        hasher.finish()
    }
}

fn hash_with_includes(path: &Path, hasher: &mut DefaultHasher) {
    let content = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    content.hash(hasher);
    let text = String::from_utf8_lossy(&content);
    let included =
        text.lines().filter_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"'));
    let own = included.map(|name| path.with_file_name(name)).filter(|header| header.exists());
    own.for_each(|header| hash_with_includes(&header, hasher));
}

/// Runs a build tool, and panics with its messages if it fails.
pub(crate) fn run(command: &mut Command) {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}; run testing/setup"));
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{messages}");
}

/// Has the C++ compiler check that each of `claims` holds after including `headers`.
///
/// # Panics
/// With the compiler's messages, if one does not.
pub fn assert_in_cpp(headers: &[&str], flags: &[String], claims: impl IntoIterator<Item = String>) {
    let includes = ["cstddef"].iter().chain(headers).map(|name| format!("#include <{name}>\n"));
    let claims = claims.into_iter().map(|claim| format!("static_assert({claim});\n"));
    let source = tempfile::NamedTempFile::with_suffix(".cpp").expect("a temporary file");
    fs::write(&source, includes.chain(claims).collect::<String>()).expect("a temporary file");
    run(Command::new("g++")
        .args(["-std=c++17", "-fsyntax-only", "-w"])
        .args(flags)
        .arg(source.path()));
}

/// The claim for [`assert_in_cpp`] that a field, written as `Type, field`, is at this offset.
pub fn offset_claim((field, offset): (&str, usize)) -> String {
    format!("offsetof({field}) == {offset}")
}
