//! Input files, as text and as XML.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use wavetap_counters::preset;
use wavetap_formats::legacy::{Part, Selection};

use super::{warn, xml};
use crate::rocprofv3::read_text;

const MOST_PASSES: usize = 1000;
const NO_THREAD_TRACE: &str = "it asks for thread trace or streaming counters, which wavetap lacks";

/// What an input file of rocprof or rocprofv2 asks for.
#[derive(Default)]
pub struct Input {
    pub passes: Vec<Pass>,
    /// Its filters, and the calls that it asks to have traced.
    pub selection: Selection,
}

/// The counters of one run of the program.
pub struct Pass {
    /// `file:line`.
    pub place: String,
    pub counters: Vec<String>,
}

impl Pass {
    /// Its columns. Those of the preset follow them, under their own names.
    pub fn titles(&self) -> Vec<String> {
        self.counters.iter().filter(|name| *name != preset::NAME).cloned().collect()
    }

    fn drop_repeats(&mut self) {
        let mut seen = HashSet::new();
        self.counters.retain(|name| seen.insert(name.clone()));
    }
}

impl Input {
    /// It is XML if its name says so.
    pub fn read(path: &Path) -> Result<Input> {
        match path.extension().is_some_and(|end| end.eq_ignore_ascii_case("xml")) {
            true => Input::of_xml(path),
            false => Input::of_text(&path.display().to_string(), &read_text(path)?),
        }
    }

    pub fn of_text(name: &str, text: &str) -> Result<Input> {
        let (mut input, mut is_understood) = (Input::default(), false);
        for (line, number) in text.lines().zip(1..) {
            let line = line.split('#').next().unwrap_or_default().trim_matches(is_separator);
            let (key, rest) =
                line.split_at(line.find(|it: char| !it.is_alphanumeric()).unwrap_or(line.len()));
            let place = format!("{name}:{number}");
            let key = key.to_lowercase();
            // Without its colon, `Kernel timings` is a title. Only rocprofv2's `pmc` needs none.
            let values = rest.trim_start().strip_prefix(':').or((key == "pmc").then_some(rest));
            if let Some(values) = values
                && input.set(&key, values, &place).with_context(|| place.clone())?
            {
                is_understood = true;
            } else if !line.is_empty() {
                warn(&format!(
                    "{place}: `{line}` is ignored. It starts with no key such as `pmc:`."
                ));
            }
        }
        ensure!(is_understood, "{name} asks for nothing. Add a line such as `pmc: SQ_WAVES`");
        ensure!(input.passes.len() <= MOST_PASSES, "{name} has over {MOST_PASSES} runs. Split it");
        input.passes.iter_mut().for_each(Pass::drop_repeats);
        Ok(input)
    }

    fn of_xml(path: &Path) -> Result<Input> {
        let elements = xml::read(path)?.elements;
        let mut input = Input::default();
        let is_understood = elements.iter().any(|it| ["metric", "trace"].contains(&&*it.name));
        ensure!(
            is_understood,
            "{} asks for nothing. Add <metric name=SQ_WAVES></metric>",
            path.display()
        );
        for element in &elements {
            let place = &element.place;
            for (attribute, value) in element.attributes() {
                let outer = element.parent.and_then(|at| elements[at].get("name"));
                let (key, value) = match (&*element.name, attribute) {
                    ("metric", "name") => ("pmc", value),
                    ("metric", key) => (key, value),
                    ("trace", "name") => (value, ""),
                    ("parameters", "api" | "list") => (outer.unwrap_or_default(), value),
                    _ => ("", ""),
                };
                if !input.set(&key.to_lowercase(), value, place).with_context(|| place.clone())? {
                    warn(&format!("{place}: `{attribute}` of <{}> is ignored.", element.name));
                }
            }
        }
        // It is one run.
        input.passes.dedup_by(|later, first| {
            first.counters.append(&mut later.counters);
            true
        });
        input.passes.iter_mut().for_each(Pass::drop_repeats);
        Ok(input)
    }

    /// False if there is no such key.
    fn set(&mut self, key: &str, text: &str, place: &str) -> Result<bool> {
        static COLON: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\s*:\s*").expect("a regex"));
        let text = COLON.replace_all(text, ":");
        let words = text.split(is_separator).filter(|word| !word.is_empty()).map(String::from);
        let selection = &mut self.selection;
        match key {
            "pmc" => self.passes.push(Pass { place: place.into(), counters: words.collect() }),
            "kernel" | "kernels" => selection.kernels.extend(words),
            "gpu" | "gpus" | "gpu_index" => {
                let index = |word: String| {
                    word.parse().ok().with_context(|| {
                        format!("{word:?} is not a GPU's index. Write as in `gpu: 0 1`")
                    })
                };
                selection.gpus.extend(words.map(index).collect::<Result<Vec<u32>>>()?);
            }
            "range" => {
                for word in words {
                    let range = range(&word, place)?;
                    ensure!(
                        *selection.dispatches.get_or_insert(range.clone()) == range,
                        "{word} is a second range. Give one, as in `range: 3:9`"
                    );
                }
            }
            "hip" => {
                selection.parts |= Part::HipCalls | Part::HipWork;
                selection.hip_functions.extend(words);
            }
            "hsa" => {
                selection.parts |= Part::HsaCalls | Part::HsaCopies;
                selection.hsa_functions.extend(words);
            }
            "roctx" => selection.parts |= Part::Markers,
            "att" | "sqtt" | "spm" => bail!("{NO_THREAD_TRACE}. Remove it"),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || ",;\"".contains(letter)
}

fn range(text: &str, place: &str) -> Result<Range<u64>> {
    let parse = || match text.split_once(':') {
        None => text.parse().ok().map(|only: u64| only..only.saturating_add(1)),
        Some((first, "")) => Some(first.parse().ok()?..u64::MAX),
        Some((first, end)) => Some(first.parse().ok()?..end.parse().ok()?),
    };
    let range = parse().with_context(|| format!("{text:?} is not a range. Write 3, 3: or 3:9"))?;
    let Range { start, end } = range;
    ensure!(start <= end, "the range {text} ends before it starts. Write {end}:{start}");
    if start == end {
        warn(&format!(
            "{place}: a range's end is left out, so {text} would keep nothing. Dispatch {start} is kept."
        ));
    }
    Ok(start..end.max(start.saturating_add(1)))
}
