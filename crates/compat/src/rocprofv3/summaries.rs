//! Which tables are asked for.

use anyhow::Result;
use wavetap_analysis::{Domains, Statistics};
use wavetap_formats::rocm::names;
use wavetap_formats::summary::{Medium, Scope, Summary, Unit};
use wavetap_frontend::collect::regex;

use super::log;
use super::settings::Settings;

/// The summary tables that a pass prints.
pub struct Summaries {
    /// In the order in which they are printed.
    scopes: Vec<Scope>,
    unit: Unit,
}

impl Summaries {
    pub fn of(settings: &Settings) -> Result<Option<Summaries>> {
        let each = Domains::all().iter().filter(|_| settings.has("summary-per-domain"));
        let groups = settings.parse("summary-groups", |patterns| {
            patterns.iter().map(|pattern| group(pattern)).collect::<Result<Vec<_>>>()
        })?;
        let some = each.map(Domains::only).chain(groups.unwrap_or_default()).map(Scope::Only);
        let scopes = Vec::from_iter(some.chain(settings.has("summary").then_some(Scope::Overall)));
        let unit = settings.text("summary-units").and_then(|name| Unit::named(&name));
        Ok((!scopes.is_empty())
            .then(|| Summaries { scopes, unit: unit.unwrap_or(Unit::NANOSECONDS) }))
    }

    pub fn text(&self, statistics: &Statistics, medium: Medium) -> String {
        let present: Domains = statistics.domains().into_iter().map(|(domain, _)| domain).collect();
        let table = |&scope| {
            let scope =
                if let Scope::Only(all) = scope { Scope::Only(all & present) } else { scope };
            Summary { statistics, scope, medium }.in_unit(self.unit).to_string()
        };
        self.scopes.iter().map(table).collect()
    }
}

/// The domains whose whole names match.
fn group(pattern: &str) -> Result<Domains> {
    let whole = regex(pattern).and_then(|_| regex(&format!("^(?:{pattern})$")))?;
    let group: Domains =
        Domains::all().iter().filter(|&domain| whole.is_match(names::domain(domain))).collect();
    if group.is_empty() {
        let names = Vec::from_iter(Domains::all().iter().map(names::domain)).join(", ");
        log::warn(format_args!("The summary group {pattern:?} matches none of {names}."));
    }
    Ok(group)
}
