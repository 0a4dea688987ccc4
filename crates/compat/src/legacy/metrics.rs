//! Counters as these tools define them, and the runs that count them.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use regex_lite::{Captures, Regex};
use wavetap_counters::{Definition, Event, Fit, Library, RequestedCounter, Source, blocks};
use wavetap_devices::Machine;
use wavetap_formats::legacy::Selection;
use wavetap_frontend::collect;
use wavetap_record::{Options, TraceDomain};
use wavetap_wire::counters::{Accumulation, PASS_VARIABLE, Request};

use super::input::Pass;
use super::xml::{self, Element};

const MOST_FILES: usize = 16;
const MOST_BASES: usize = 16;

/// It adds up the level that the counter before it follows.
const ACCUMULATOR: &str = "SQ_ACCUM_PREV_HIRES";

/// What the counters of this machine's GPUs are.
pub struct Metrics {
    pub machine: Machine,
    pub library: Library,
}

impl Metrics {
    /// `file` adds to the usual definitions, and replaces those of its names.
    pub fn new(file: Option<&Path>) -> Result<Metrics> {
        let sections = file.map(sections).transpose()?.unwrap_or_default();
        let mut metrics = Metrics { machine: collect::machine()?, library: Library::installed()? };
        metrics.define(|architecture| definitions(&sections, architecture));
        Ok(metrics)
    }

    fn define(&mut self, of: impl Fn(&str) -> Vec<Definition>) {
        for gpu in self.machine.gpus() {
            self.library.define(&gpu.device.name, of(&gpu.device.name));
        }
    }

    /// One request for a pass, or several if it may be split.
    fn requests(&mut self, pass: &Pass, selection: &Selection, fit: Fit) -> Result<Vec<Request>> {
        let implied = implied_by(&pass.counters);
        self.define(|_| implied.clone());
        // Files that are passed around list more GPUs than most machines have.
        let visible = self.machine.gpus().filter(|gpu| gpu.is_visible);
        let indices = visible.map(|gpu| gpu.device.kind_index);
        let gpus = Vec::from_iter(indices.filter(|index| selection.gpus.contains(index)));
        ensure!(
            gpus.is_empty() == selection.gpus.is_empty(),
            "this machine has none of the GPUs {:?}. See `wavetap avail`",
            selection.gpus
        );
        let asked = |name: &String| RequestedCounter { name: name.clone(), gpus: gpus.clone() };
        let asked = Vec::from_iter(pass.counters.iter().map(asked));
        let mut request = collect::plan(&self.machine, &self.library, &[asked], fit)
            .map_err(|error| anyhow!(format!("{error:#}").replace("--pmc", "pmc:")))?;
        let parts = Vec::from_iter(selection.kernels.iter().map(|part| regex_lite::escape(part)));
        request.filter.include = (!parts.is_empty()).then(|| parts.join("|"));
        request.turn = 1;
        Ok(request.passes())
    }
}

/// How a tool goes about counting.
pub struct Counting<'a> {
    pub definitions: Option<&'a Path>,
    pub fit: Fit,
    /// Whether the counters that others are derived from are shown too.
    pub is_verbose: bool,
    /// The flag that asks for kernels to overlap, if it was given.
    pub overlap: Option<&'a str>,
}

impl Counting<'_> {
    /// There is at least one. All are checked here, before the first starts.
    pub fn runs(
        &self,
        passes: &[Pass],
        selection: &Selection,
        base: &Options,
    ) -> Result<Vec<Options>> {
        let counts = passes.iter().any(|pass| !pass.counters.is_empty());
        if let Some(flag) = self.overlap.filter(|_| counts) {
            return Err(anyhow!(
                "{flag} asks to count kernels that overlap, which wavetap can't. Leave it out"
            ));
        }
        let is_needed = counts || self.definitions.is_some();
        let mut metrics = is_needed.then(|| Metrics::new(self.definitions)).transpose()?;
        let mut runs = Vec::new();
        for pass in passes {
            match metrics.as_mut().filter(|_| !pass.counters.is_empty()) {
                Some(metrics) => {
                    let requests = metrics.requests(pass, selection, self.fit);
                    for request in requests.with_context(|| pass.place.clone())? {
                        runs.push(Some(
                            self.variable(request).with_context(|| pass.place.clone())?,
                        ));
                    }
                }
                None => runs.push(None),
            }
        }
        let run = |(counters, number): (Option<_>, u32)| {
            let mut run = base.clone();
            run.trace_domains |= TraceDomain::Kernels;
            run.variables
                .extend(counters.into_iter().chain([(PASS_VARIABLE, number.to_string().into())]));
            run
        };
        Ok(if runs.is_empty() {
            vec![base.clone()]
        } else {
            runs.into_iter().zip(1..).map(run).collect()
        })
    }

    fn variable(&self, mut request: Request) -> Result<(&'static str, OsString)> {
        for group in request.groups.iter_mut().filter(|_| self.is_verbose) {
            let inputs = (0..).zip(&group.counters).filter(|(_, counter)| counter.is_input());
            let hidden =
                Vec::from_iter(inputs.map(|(at, _)| at).filter(|at| !group.shown.contains(at)));
            group.shown.extend(hidden);
        }
        collect::variable(&request)
    }
}

/// The counters that a list defines by naming them: `BLOCK:event`, and the [`ACCUMULATOR`].
fn implied_by(names: &[String]) -> Vec<Definition> {
    let numbered = |name: &String| {
        let (block, number) = name.split_once(':')?;
        Some(Definition::new(name, "", event(block, number)?))
    };
    let accumulated =
        names.array_windows().find(|[_, name]| name == ACCUMULATOR).map(|[level, _]| {
            Definition::new(
                ACCUMULATOR,
                "",
                Source::Expression(format!("accumulate({level},HIGH_RES)")),
            )
        });
    names.iter().filter_map(numbered).chain(accumulated).collect()
}

fn event(block: &str, number: &str) -> Option<Source> {
    let block = block.to_uppercase();
    let number = number.parse().ok()?;
    Some(Source::Event(Event { block, number, accumulation: Accumulation::None }))
}

/// A part of a file of metrics: `global`, an architecture's, or one that those are based on.
struct Section {
    name: String,
    base: Option<String>,
    definitions: Vec<Definition>,
}

/// With those of the files that it includes, which come first.
fn sections(path: &Path) -> Result<Vec<Section>> {
    let (mut paths, mut all) = (vec![path.to_owned()], Vec::new());
    for _ in 0..MOST_FILES {
        let Some(next) = paths.pop() else { break };
        let document = xml::read(&next)?;
        paths.extend(document.includes.iter().map(|name| next.with_file_name(name)));
        all.splice(..0, sections_of(&document.elements)?);
    }
    let name = path.display();
    ensure!(paths.is_empty(), "{name} includes itself, or over {MOST_FILES} files. Join them");
    let defines = all.iter().any(|section| !section.definitions.is_empty());
    ensure!(defines, "{name} defines no metric. Write as in <metric name=A expr=B/C></metric>");
    Ok(all)
}

/// Each metric is a section of its own, under the name of the element that it is in.
fn sections_of(elements: &[Element]) -> Result<Vec<Section>> {
    let section = |element: &Element| {
        if element.name != "metric" {
            let base = element.get("base").map(str::to_lowercase);
            return Ok(Section { name: element.name.clone(), base, definitions: Vec::new() });
        }
        let name = element.parent.map_or("global", |at| &elements[at].name).into();
        let definition = definition(element).with_context(|| element.place.clone())?;
        Ok(Section { name, base: None, definitions: vec![definition] })
    };
    elements.iter().map(section).collect()
}

fn definition(metric: &Element) -> Result<Definition> {
    let name = metric.get("name").context("a metric has no name. Give it one")?;
    let derived = metric.get("expr").map(|text| Source::Expression(translate(text)));
    let source = derived.or_else(|| event(metric.get("block")?, metric.get("event")?));
    let source = source
        .with_context(|| format!("{name:?} needs an expr, or a block and an event's number"))?;
    Ok(Definition::new(name, metric.get("descr").unwrap_or_default(), source))
}

/// The global ones, and then those of the section that fits best, each after those of its base.
fn definitions(sections: &[Section], architecture: &str) -> Vec<Definition> {
    let generation = architecture.get(..architecture.len().saturating_sub(2)).unwrap_or_default();
    let fitting = [architecture, blocks::family(architecture), generation];
    let exists = |name: &&str| sections.iter().any(|section| section.name == *name);
    let mut chain = Vec::from_iter(fitting.into_iter().find(exists));
    let named = |name| sections.iter().filter(move |section| section.name == name);
    for at in 0..MOST_BASES {
        let bases = chain.get(at).into_iter().flat_map(|&name| named(name));
        let bases = Vec::from_iter(bases.filter_map(|section| section.base.as_deref()));
        for base in bases {
            if !chain.contains(&base) {
                chain.push(base);
            }
        }
    }
    let all = ["global"].into_iter().chain(chain.into_iter().rev()).flat_map(named);
    all.flat_map(|section| section.definitions.clone()).collect()
}

/// Into the language of `docs/counters.md`. In these files a counter stands for its sum, and the
/// instances that `sum(X,16)` or `X[3]` means are each added up over shader engines.
fn translate(expression: &str) -> String {
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        let terms = r"(?x) \b (?:
            (?<how> sum|avr|min|max ) \( \s* (?<of> [A-Za-z]\w* ) \s*,\s* \d+ \s* \)
          | (?: reduce|accumulate|select ) \( \s* \w+ \s* , | DIMENSION_\w+ | (?: HIGH|LOW )_RES\b | NONE\b
          | (?: sum|avr|min|max|reduce|accumulate|select ) \b
          | (?<name> [A-Za-z][\w.]* ) (?: \[ (?<index> \d+ ) \] )? )";
        Regex::new(terms).expect("a regex")
    });
    let term = |found: &Captures| {
        let part = |name| found.name(name).map(|part| part.as_str());
        match (part("how").zip(part("of")), part("name"), part("index")) {
            (Some((how, of)), ..) => {
                format!("reduce(reduce({of},sum,[DIMENSION_XCC,DIMENSION_SHADER_ENGINE]),{how})")
            }
            (_, Some(name), Some(index)) => {
                format!("reduce(select({name},[DIMENSION_INSTANCE=[{index}]]),sum)")
            }
            (_, Some("XCC_NUM"), _) => "num_xcc".into(),
            (_, Some(name), _) => format!("reduce({name},sum)"),
            _ => found[0].into(),
        }
    };
    TERM.replace_all(expression, term).into()
}
