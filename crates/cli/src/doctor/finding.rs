//! What a check found. Nothing can be reported as wrong without its remedy.

use std::fmt::{self, Display};

use serde::Serialize;
use wavetap_frontend::text::printable;

/// The result of one check.
#[derive(Serialize)]
pub struct Finding {
    check: &'static str,
    status: &'static str,
    found: String,
    remedy: Option<String>,
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<9}{:<17}{}", self.status, self.check, printable(&self.found))?;
        self.remedy.iter().try_for_each(|remedy| writeln!(f, "{:<26}-> {}", "", printable(remedy)))
    }
}

/// The results of all the checks so far.
#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn ok(&mut self, check: &'static str, found: impl Display) {
        self.0.push(Finding { check, status: "ok", found: found.to_string(), remedy: None });
    }

    /// It does not matter to tracing.
    pub fn note(&mut self, check: &'static str, found: impl Display, remedy: impl Display) {
        self.add(check, "note", found, remedy);
    }

    /// Some programs will not be recorded, or not wholly.
    pub fn warning(&mut self, check: &'static str, found: impl Display, remedy: impl Display) {
        self.add(check, "warning", found, remedy);
    }

    /// Nothing will be recorded, at least of one vendor's GPUs.
    pub fn problem(&mut self, check: &'static str, found: impl Display, remedy: impl Display) {
        self.add(check, "problem", found, remedy);
    }

    /// One of several copies of a library has failed. That is a problem only if none works.
    pub fn failure(
        &mut self,
        another_works: bool,
        check: &'static str,
        found: impl Display,
        remedy: impl Display,
    ) {
        self.add(check, if another_works { "warning" } else { "problem" }, found, remedy);
    }

    fn add(
        &mut self,
        check: &'static str,
        status: &'static str,
        found: impl Display,
        remedy: impl Display,
    ) {
        let found = found.to_string();
        let remedy = Some(remedy.to_string());
        self.0.push(Finding { check, status, found, remedy });
    }
}
