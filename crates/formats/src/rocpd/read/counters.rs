//! The values of counters: over a kernel, or at a moment.

use std::sync::Arc;

use foldhash::HashMap;
use wavetap_model::{
    Counter, CounterId, CounterValue, DeviceId, Event, Instance, Owner, Reading, Result,
};

use super::lookup::Lookup;
use crate::input::gather::Batch;
use crate::input::tables::{Children, Row};
use crate::rocpd::extdata::Extdata;

/// The values of a replayed kernel say which pass they are from, except for those of the first.
pub const OF_KERNELS: &str = "
    SELECT event_id,
        iif(extdata != '{}' AND json_valid(extdata), json_extract(extdata, '$.replay_pass'), NULL),
        pmc_id, value, xcc, shader_engine, instance
    FROM pmc_event WHERE sample_id IS NULL ORDER BY event_id, id";

/// Values that have a sample's time. rocprofv3's name their sample, and those of other producers
/// share its event. The values of the driver's events only repeat what their regions say.
pub const READINGS: &str = "(
    SELECT s.timestamp, v.* FROM pmc_event v
    CROSS JOIN sample s ON s.id = v.sample_id CROSS JOIN track t ON t.id = s.track_id
    WHERE v.pmc_id IN (SELECT id FROM info_pmc)
    UNION ALL
    SELECT s.timestamp, v.* FROM pmc_event v
    CROSS JOIN sample s ON s.event_id = v.event_id CROSS JOIN track t ON t.id = s.track_id
    WHERE v.sample_id IS NULL AND v.pmc_id IN (SELECT id FROM info_pmc WHERE block IS NOT 'KFD')
        AND v.event_id NOT IN (SELECT event_id FROM kernel_dispatch WHERE event_id IS NOT NULL))";

/// By the ids of their rows. There may be a row for each agent, and from schema 3.0.5 for each
/// instance, and all of one name are one counter.
pub struct Counters(HashMap<u64, Described>);

struct Described {
    counter: Arc<Counter>,
    device: Option<DeviceId>,
    instance: [Option<u16>; 3],
}

impl Counters {
    pub fn read(lookup: &Lookup) -> Result<Counters> {
        // The model has one index within a shader engine, as a recording gives it.
        let sql = "
            SELECT id, agent_id, xcc, shader_engine,
                (coalesce(shader_array, 0) * (coalesce(max(wgp) OVER alike, 0) + 1) + coalesce(wgp, 0))
                    * (max(instance) OVER alike + 1) + instance,
                name, description, units, block, expression
            FROM info_pmc WINDOW alike AS (PARTITION BY name, agent_id) ORDER BY id";
        let mut by_name = HashMap::<String, Arc<Counter>>::default();
        let rows = lookup.scope.all(sql, |mut row| {
            let id = row.number().unwrap_or(0);
            let agent = row.number();
            let instance = instance(&mut row);
            let [name, description, unit, block, expression] = row.strings();
            let counter = by_name.entry(name).or_insert_with_key(|name| {
                let (id, name) = (CounterId(id), name.as_str().into());
                Arc::new(Counter { id, name, description, unit, block, expression })
            });
            let device = agent.map(|agent| lookup.ids.device(agent));
            (id, Described { counter: counter.clone(), device, instance })
        })?;
        Ok(Counters(rows.into_iter().collect()))
    }

    /// A kernel that was replayed gets the mean of its passes.
    pub fn of_kernel(&self, rows: &mut Children, event: Option<u64>) -> Result<Vec<CounterValue>> {
        let mut values = Vec::new();
        rows.of(event, |mut row| {
            let [pass, id] = row.numbers();
            values.extend(self.value(id, row).map(|value| (pass.unwrap_or(0), value)));
        })?;
        values.sort_by_key(|(pass, value)| (value.counter.id, *pass));
        if values.iter().all(|(pass, _)| *pass == 0) {
            return Ok(values.into_iter().map(|(_, value)| value).collect());
        }
        Ok(values.chunk_by(|a, b| a.1.counter.id == b.1.counter.id).flat_map(mean).collect())
    }

    fn value(&self, id: Option<u64>, mut row: Row) -> Option<CounterValue> {
        let described = self.0.get(&id?)?;
        let value = row.real();
        let own = instance(&mut row);
        let [xcc, shader_engine, index] = std::array::from_fn(|i| own[i].or(described.instance[i]));
        let instance = Instance { xcc, shader_engine, index };
        Some(CounterValue { counter: described.counter.clone(), instance, value })
    }
}

/// `values` are one counter's, by pass. Each pass has the instances in the same order.
fn mean(values: &[(u64, CounterValue)]) -> Vec<CounterValue> {
    let passes = Vec::from_iter(values.chunk_by(|a, b| a.0 == b.0));
    let longest = passes.iter().max_by_key(|pass| pass.len()).copied().unwrap_or_default();
    let mean = |(at, (_, instance)): (usize, &(u64, CounterValue))| {
        let sum: Option<f64> =
            passes.iter().filter_map(|pass| pass.get(at)).map(|it| it.1.value).sum();
        CounterValue { value: sum.map(|sum| sum / passes.len() as f64), ..instance.clone() }
    };
    longest.iter().enumerate().map(mean).collect()
}

fn instance(row: &mut Row) -> [Option<u16>; 3] {
    row.numbers().map(|number| number?.try_into().ok())
}

pub fn readings(lookup: &Lookup, batch: &mut Batch) -> Result<()> {
    let counters = Counters::read(lookup)?;
    let sql = format!(
        "SELECT r.timestamp, k.dispatch_id, k.agent_id, r.pmc_id, nullif(e.extdata, '{{}}'),
            r.value, r.xcc, r.shader_engine, r.instance
         FROM {READINGS} r LEFT JOIN kernel_dispatch k ON k.event_id = r.event_id
         LEFT JOIN event e ON e.id = r.event_id"
    );
    lookup.scope.each(&sql, |mut row| {
        let ([time, dispatch, agent, id], extdata) = (row.numbers(), Extdata::parse(&row.text()));
        let Some(value) = counters.value(id, row) else { return Ok(()) };
        let of_kernel = agent.map(|agent| lookup.ids.device(agent));
        let of_counter = || counters.0.get(&id?)?.device;
        let device = of_kernel.or(extdata.agent_id.map(DeviceId)).or_else(of_counter);
        batch.push(Event::Reading(Reading {
            time: lookup.scope.span(time, time)?.start,
            owner: extdata.owner.unwrap_or(Owner::of(device, None)),
            dispatch: dispatch.or(extdata.dispatch_id),
            value,
        }))
    })
}
