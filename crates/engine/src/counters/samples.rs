//! Where PC samples fell: by kernel, by source line and by instruction.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Map, Value, json};
use wavetap_model::{Event, Kind, Name, Naming, Process, Sample, Source};
use wavetap_spill::Sorter;

use super::sheet::{Numbering, Sheet, SheetKind};

/// All that a sample says of its place and its wave. A program has only so many of these.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Site {
    offset: Option<u64>,
    instruction: Option<Name>,
    source: Option<Name>,
    issued: Option<bool>,
    stall_reason: Option<Name>,
}

/// The number of samples for each kernel and site.
type Counts = HashMap<(Option<usize>, usize), u64>;

/// What a sample's kernel is found by.
const BY_DISPATCH: u64 = 0;
const BY_CALL: u64 = 1;
const BY_NOTHING: u64 = 2;

struct SampleTally {
    kernels: Numbering<Name>,
    sites: Numbering<Site>,
    counts: Counts,
}

pub fn sheets(trace: &dyn Source, naming: Naming) -> Result<[Sheet; 3]> {
    let mut tally =
        SampleTally { kernels: Numbering::new(), sites: Numbering::new(), counts: Counts::new() };
    for process in trace.catalog().processes.iter().filter(|p| p.kept(Kind::Sample) > 0) {
        tally.add(trace, process, naming)?;
    }
    let sheet = |kind, title, columns, rows| {
        let columns = format!("samples share_percent stalled_percent stall_reasons {columns}");
        Sheet::new(kind, &format!("PC samples by {title}"), &columns, rows)
    };
    let text = |name: &Option<Name>| name.as_deref().map(String::from);
    let kernels = tally.rows(|kernel, _| Some([json!(kernel)]));
    let lines = tally.rows(|kernel, site| Some([json!(text(&site.source)?), json!(kernel)]));
    let instructions = tally.rows(|kernel, site| {
        Some([
            json!(site.offset),
            json!(text(&site.instruction)),
            json!(text(&site.source)),
            json!(kernel),
        ])
    });
    Ok([
        sheet(SheetKind::SampledKernels, "kernel", "kernel", kernels),
        sheet(SheetKind::Lines, "source line", "source kernel", lines),
        sheet(
            SheetKind::Instructions,
            "instruction",
            "offset instruction source kernel",
            instructions,
        ),
    ])
}

impl SampleTally {
    /// Sorts each kernel before its samples, since neither comes in any order.
    fn add(&mut self, trace: &dyn Source, process: &Process, naming: Naming) -> Result<()> {
        let mut sorter = Sorter::new();
        trace.read(process.id, Kind::Kernel | Kind::Sample, &mut |events| {
            events.iter().try_for_each(|event| match event {
                Event::Kernel(kernel) => {
                    let name = self.kernels.number(kernel.name(naming).clone()) as u64;
                    let call = kernel.origin.correlation.map(|call| (BY_CALL, call.0));
                    let mut keys = call.into_iter().chain([(BY_DISPATCH, kernel.dispatch)]);
                    keys.try_for_each(|(by, id)| sorter.push([by, id, 0, name, 0], &[]))
                }
                Event::Sample(sample) => sorter.push(self.key(sample), &[]),
                _ => Ok(()),
            })
        })?;
        let (mut sorted, mut kernel) = (sorter.finish()?, None);
        while let Some(([by, id, is_sample, number, count], _)) = sorted.pop()? {
            if is_sample == 0 {
                kernel = Some(((by, id), number as usize));
            } else {
                let own = kernel.filter(|&(key, _)| key == (by, id)).map(|(_, name)| name);
                let total = self.counts.entry((own, number as usize)).or_default();
                *total = total.saturating_add(count);
            }
        }
        Ok(())
    }

    fn key(&mut self, sample: &Sample) -> [u64; 5] {
        let Sample { offset, instruction, source, issued, stall_reason, .. } = sample.clone();
        let site = self.sites.number(Site { offset, instruction, source, issued, stall_reason });
        let call = sample.correlation.map(|call| (BY_CALL, call.0));
        let (by, id) =
            sample.dispatch.map(|id| (BY_DISPATCH, id)).or(call).unwrap_or((BY_NOTHING, 0));
        [by, id, 1, site as u64, sample.count]
    }

    /// A row for each value that `cells` gives, with the most samples first.
    fn rows<const N: usize>(
        &self,
        cells: impl Fn(Option<&str>, &Site) -> Option<[Value; N]>,
    ) -> Vec<Vec<Value>> {
        let mut spots = HashMap::<_, Hotspot>::new();
        for (&(kernel, site), &count) in &self.counts {
            let kernel = kernel.map(|at| self.kernels.all[at].as_str());
            let site = &self.sites.all[site];
            if let Some(cells) = cells(kernel, site) {
                spots.entry(cells).or_default().add(site, count);
            }
        }
        let all: f64 = self.counts.values().map(|&count| count as f64).sum();
        let mut spots: Vec<_> = spots.into_iter().collect();
        spots.sort_by_cached_key(|(cells, spot)| {
            (Reverse(spot.samples), json!(cells[..]).to_string())
        });
        spots
            .into_iter()
            .map(|(cells, spot)| spot.cells(all).into_iter().chain(cells).collect())
            .collect()
    }
}

#[derive(Default)]
struct Hotspot {
    samples: u64,
    /// `None` if the method of sampling does not tell.
    stalled: Option<f64>,
    reasons: HashMap<Name, u64>,
}

impl Hotspot {
    fn add(&mut self, site: &Site, count: u64) {
        self.samples = self.samples.saturating_add(count);
        if let Some(issued) = site.issued {
            *self.stalled.get_or_insert(0.0) += if issued { 0.0 } else { count as f64 };
        }
        // AMD gives a reason even for a wave that issued, and it means nothing.
        if let Some(reason) = site.stall_reason.clone().filter(|_| site.issued != Some(true)) {
            let total = self.reasons.entry(reason).or_default();
            *total = total.saturating_add(count);
        }
    }

    fn cells(&self, all: f64) -> [Value; 4] {
        let mut reasons: Vec<_> =
            self.reasons.iter().map(|(name, &n)| (name.as_str(), n)).collect();
        reasons.sort_by_key(|&(name, count)| (Reverse(count), name));
        let reasons: Map<_, _> =
            reasons.into_iter().map(|(name, n)| (name.into(), n.into())).collect();
        let samples = self.samples as f64;
        [
            json!(self.samples),
            json!(100.0 * samples / all),
            json!(self.stalled.map(|stalled| 100.0 * stalled / samples)),
            json!((!reasons.is_empty()).then_some(reasons)),
        ]
    }
}
