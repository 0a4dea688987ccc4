//! One row for each dispatch, with the counters of all passes.
//!
//! Launches are alike if they are of one kernel on one GPU.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wavetap_formats::output::text::shortened;
use wavetap_formats::passes::{Matcher, PassPosition};
use wavetap_formats::rocm::product;
use wavetap_model::{DeviceId, Event, Kernel, Kind, Name, Naming, Process, Source};
use wavetap_spill::{Sorted, Sorter};

use super::kernels::Kernels;
use super::sheet::{Numbering, Sheet, SheetKind};

/// A kernel's launch in one pass, or in all.
#[derive(Clone, Serialize, Deserialize)]
struct Launch {
    process: usize,
    kernel: usize,
    dispatch: u64,
    grid: Option<[u64; 3]>,
    workgroup: Option<[u32; 3]>,
    nanos: Option<u64>,
    /// By the counter's number.
    values: BTreeMap<usize, Option<f64>>,
}

/// What launches refer to by number.
struct Index {
    processes: Vec<Process>,
    kernels: Numbering<(Name, DeviceId)>,
    counters: Numbering<Name>,
}

/// Gives the table, and a sentence for each way in which the passes disagree.
pub fn join(
    trace: &dyn Source,
    naming: Naming,
    kernels: &mut Kernels,
) -> Result<(Sheet, Vec<String>)> {
    let mut processes = trace.catalog().processes.clone();
    processes.retain(|process| process.kept(Kind::Counter) > 0);
    processes.sort_by(|a, b| (a.pass(), a.span.start).cmp(&(b.pass(), b.span.start)));
    let mut index = Index { processes, kernels: Numbering::new(), counters: Numbering::new() };
    let (launches, counters) = index.read(trace, naming)?;
    let positions = positions_of(&index.processes, &counters);
    let passes = PassPosition::count(&positions);

    let mut joiner = Joiner { index: &index, passes, kernels, faults: BTreeMap::new() };
    let (mut rows, mut count) = (Sorter::new(), 0);
    launches.each(&positions, |place, same| {
        for row in joiner.join(same) {
            rows.push_encoded([place, row.dispatch], &row)?;
            count += 1;
        }
        Ok(())
    })?;
    let disagreements = joiner.disagreements();
    Ok((index.into_sheet(rows.finish()?, count, passes), disagreements))
}

/// Runs that have the same counters can't be passes of one another, so they count as one pass.
fn positions_of(processes: &[Process], counters: &[BTreeSet<usize>]) -> Vec<PassPosition> {
    let run = |at: usize| processes[at].pass().ok_or(at);
    let mut of_runs = HashMap::<_, BTreeSet<usize>>::new();
    (0..processes.len()).for_each(|at| of_runs.entry(run(at)).or_default().extend(&counters[at]));

    let mut passes = Numbering::new();
    let mut places = Numbering::new();
    let mut taken = HashMap::new();
    let position = |(at, process): (usize, &Process)| {
        let pass = passes.number(&of_runs[&run(at)]);
        let rank = process.rank.map(|rank| rank.index);
        let nth = *taken.entry((pass, rank)).and_modify(|nth| *nth += 1).or_insert(0);
        PassPosition { pass: pass as u64, place: places.number((rank, nth)) as u64 }
    };
    processes.iter().enumerate().map(position).collect()
}

impl Index {
    /// Gives all launches, and the counters of each process.
    fn read(
        &mut self,
        trace: &dyn Source,
        naming: Naming,
    ) -> Result<(Matcher<Launch>, Vec<BTreeSet<usize>>)> {
        let (mut launches, mut counters) =
            (Matcher::default(), vec![BTreeSet::new(); self.processes.len()]);
        for (process, seen) in counters.iter_mut().enumerate() {
            trace.read(
                self.processes[process].id,
                Kind::Kernel | Kind::Counter,
                &mut |events| {
                    for event in events {
                        let Event::Kernel(kernel) = event else { continue };
                        let launch = self.launch(process, kernel, naming);
                        seen.extend(launch.values.keys());
                        launches.push(process, launch.kernel as u64, launch.dispatch, &launch)?;
                    }
                    Ok(())
                },
            )?;
        }
        Ok((launches, counters))
    }

    fn launch(&mut self, process: usize, kernel: &Kernel, naming: Naming) -> Launch {
        let totals = kernel.counter_totals();
        Launch {
            process,
            kernel: self.kernels.number((kernel.name(naming).clone(), kernel.device)),
            dispatch: kernel.dispatch,
            grid: kernel.grid,
            workgroup: kernel.workgroup,
            nanos: kernel.timed.then(|| kernel.span.nanos()),
            values: totals
                .map(|(of, total)| (self.counters.number(of.name.clone()), total))
                .collect(),
        }
    }

    fn into_sheet(self, mut rows: Sorted<2>, count: usize, passes: usize) -> Sheet {
        let front = ["rank", "pid", "gpu", "dispatch", "grid", "workgroup", "duration_ns"];
        let counters = self.counters.all.iter().map(Name::as_str);
        let columns =
            front.into_iter().chain(counters).chain(["kernel"]).map(String::from).collect();
        let title = match passes {
            0 | 1 => format!("Dispatches: {count}"),
            _ => format!("Dispatches: {count}, joined from {passes} passes"),
        };
        let next = move || {
            let row = rows.pop_decoded().map_err(Into::into).transpose()?;
            Some(row.map(|(_, launch)| self.cells(&launch)))
        };
        Sheet {
            kind: SheetKind::Dispatches,
            title,
            columns,
            count,
            rows: Box::new(iter::from_fn(next)),
        }
    }

    fn cells(&self, launch: &Launch) -> Vec<Value> {
        let (process, (name, device)) =
            (&self.processes[launch.process], &self.kernels.all[launch.kernel]);
        let (grid, workgroup) = launch.sizes();
        let front = [
            json!(process.rank.map(|rank| rank.index)),
            json!((process.pid != 0).then_some(process.pid)),
            json!(process.device(*device).map(|gpu| gpu.kind_index)),
            json!(launch.dispatch),
            json!(grid),
            json!(workgroup),
            json!(launch.nanos),
        ];
        let values = (0..self.counters.all.len()).map(|counter| json!(launch.values.get(&counter)));
        front.into_iter().chain(values).chain([name.as_str().into()]).collect()
    }
}

impl Launch {
    /// In work-items, since files of counters have no more than that.
    fn sizes(&self) -> (Option<u64>, Option<u64>) {
        (self.grid.map(product), self.workgroup.map(product))
    }
}

struct Joiner<'a> {
    index: &'a Index,
    passes: usize,
    kernels: &'a mut Kernels,
    /// How many launches have each fault, and the kernel of the first.
    faults: BTreeMap<&'static str, (u64, usize)>,
}

impl Joiner<'_> {
    /// One row, unless the launches differ in size or none was counted.
    fn join(&mut self, mut launches: Vec<Launch>) -> Vec<Launch> {
        if launches.iter().all(|launch| launch.values.is_empty()) {
            return Vec::new();
        }
        self.check(&launches);
        launches.retain(|launch| !launch.values.is_empty());
        launches.sort_by_key(Launch::sizes);
        launches.chunk_by(|a, b| a.sizes() == b.sizes()).map(|alike| self.merge(alike)).collect()
    }

    fn check(&mut self, launches: &[Launch]) {
        let first = &launches[0];
        let fault = if launches.len() < self.passes {
            "are absent from some passes, and lack their counters"
        } else if launches.iter().any(|launch| launch.sizes() != first.sizes()) {
            "differ in size between passes, and have a row for each size"
        } else if launches.iter().any(|launch| launch.dispatch != first.dispatch) {
            "came at another point in some pass, and were matched by their kernel's order"
        } else {
            return;
        };
        self.faults.entry(fault).or_insert((0, first.kernel)).0 += 1;
    }

    /// Where passes have the same thing, the first one's stands.
    fn merge(&mut self, launches: &[Launch]) -> Launch {
        let mut row = launches[0].clone();
        let (name, device) = &self.index.kernels.all[row.kernel];
        let kernel = self.kernels.get(name, self.index.processes[row.process].device(*device));
        kernel.count += 1;
        kernel.nanos = kernel.nanos.into_iter().chain(row.nanos).reduce(u64::saturating_add);
        for launch in launches {
            let is_named = |at: usize, name: &str| self.index.counters.all[at].as_str() == name;
            let value = |name: &str| *launch.values.iter().find(|&(&at, _)| is_named(at, name))?.1;
            kernel.tally.add(launch.nanos, value);
            for (&counter, &value) in &launch.values {
                let known = row.values.entry(counter).or_default();
                *known = known.or(value);
            }
        }
        row
    }

    fn disagreements(&self) -> Vec<String> {
        let sentence = |(fault, &(count, kernel)): (&&str, &(u64, usize))| {
            let name = shortened(&self.index.kernels.all[kernel].0, 60);
            format!(
                "The passes disagree: launches {fault} ({count} in all, such as one of {name})."
            )
        };
        self.faults.iter().map(sentence).collect()
    }
}
