//! The rows of `agent_info.csv`, and the cells in other files that refer to them.

use std::collections::BTreeMap;

use wavetap_model::{Device, DeviceId, DeviceKind, Event, Owner, Reading, Result};

use super::header::Column;
use super::sheet::Row;
use crate::csv::agents::fields;
use crate::csv::files::Style;

pub fn device(row: Row<'_>) -> Result<Device> {
    let id = DeviceId(row.number::<u16>(Column::NodeId)?.into());
    let is_cpu = row.word(Column::AgentType).eq_ignore_ascii_case("CPU");
    let style = if row.sheet.header.place_of("Capability").is_some() {
        Style::Direct
    } else {
        Style::Converted
    };
    let mut properties = BTreeMap::new();
    for field in fields(style) {
        // A spreadsheet ruins `Hive_Id`, which is no reason to refuse the trace.
        let place = row.sheet.header.place_of(field.title);
        if let Some(Ok(Some(value))) = place.map(|place| row.integer_at::<u64>(place)) {
            *properties.entry(field.property.to_lowercase()).or_default() |= value << field.shift;
        }
    }
    Ok(Device {
        index: row.optional(Column::LogicalNode)?.unwrap_or(id.0),
        name: row.text(Column::Name).into(),
        vendor: row.text(Column::Vendor).into(),
        product: row.text(Column::Product).into(),
        model: row.text(Column::Model).into(),
        properties,
        ..Device::unknown(id, if is_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu })
    })
}

/// `GPU 2` or `CPU 2`, which have a kind, or `Agent 2` or `2`, which have none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Reference {
    is_gpu: Option<bool>,
    number: u16,
}

impl Reference {
    /// The id that stands for it until it is resolved.
    fn provisional_id(self) -> DeviceId {
        let sort = self.is_gpu.map_or(0, |is_gpu| 1 + u32::from(is_gpu));
        DeviceId(sort << 16 | u32::from(self.number))
    }

    fn of_provisional_id(DeviceId(id): DeviceId) -> Reference {
        Reference { is_gpu: (id >> 16 > 0).then_some(id >> 16 == 2), number: id as u16 }
    }
}

#[derive(Clone, Copy, Default)]
struct Referent {
    /// What the rows that refer to it suggest.
    kind: Option<DeviceKind>,
    id: DeviceId,
}

/// The agents that a process's rows refer to.
#[derive(Default)]
pub struct Agents(BTreeMap<Reference, Referent>);

impl Agents {
    /// The provisional id of the device in a cell.
    pub fn find(
        &mut self,
        row: Row<'_>,
        column: Column,
        kind: Option<DeviceKind>,
    ) -> Result<Option<DeviceId>> {
        // `rocpd convert` gives a free a lone quote for an agent.
        let cell = row.word(column).trim_matches('"');
        if cell.is_empty() {
            return Ok(None);
        }
        let (word, number) = cell.split_at(cell.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let is = |wanted: &str| word.trim_end().eq_ignore_ascii_case(wanted);
        let reference = match number.parse() {
            _ if word.is_empty() => Reference { is_gpu: None, number: row.number(column)? },
            Ok(number) if is("Agent") => Reference { is_gpu: None, number },
            Ok(number) if is("GPU") || is("CPU") => Reference { is_gpu: Some(is("GPU")), number },
            _ => return Err(row.bad(column, "is no agent")),
        };
        let referent = self.0.entry(reference).or_default();
        referent.kind = referent.kind.or(kind);
        Ok(Some(reference.provisional_id()))
    }

    /// The same for a row that names no device.
    pub fn first(&mut self, kind: DeviceKind) -> DeviceId {
        let reference = Reference { is_gpu: Some(kind == DeviceKind::Gpu), number: 0 };
        self.0.entry(reference).or_default();
        reference.provisional_id()
    }

    /// Replaces the provisional ids in an event, once [`Agents::resolve`] has been called.
    #[inline]
    pub fn with_real_ids(&self, mut event: Event) -> Event {
        let devices = match &mut event {
            Event::Kernel(it) => [Some(&mut it.device), None],
            Event::Transfer(it) => [Some(&mut it.from.device), Some(&mut it.to.device)],
            Event::Allocation(it) => [it.device.as_mut(), None],
            Event::GraphLaunch(it) => [it.device.as_mut(), None],
            Event::Barrier(it) => [it.device.as_mut(), None],
            Event::Paging(it) => [it.device.as_mut(), it.from.as_mut()],
            Event::Reading(Reading { owner: Owner::Device(device), .. }) => [Some(device), None],
            _ => [None, None],
        };
        for device in devices.into_iter().flatten() {
            *device = self.0[&Reference::of_provisional_id(*device)].id;
        }
        event
    }

    pub fn merge(&mut self, other: &Agents) {
        for (&reference, theirs) in &other.0 {
            let ours = self.0.entry(reference).or_default();
            ours.kind = ours.kind.or(theirs.kind);
        }
    }

    /// Finds each agent among `devices`, and adds those that are not there.
    pub fn resolve(&mut self, devices: &mut Vec<Device>) {
        devices.sort_by_key(|device| device.id);
        devices.dedup_by_key(|device| device.id);
        for kind in [DeviceKind::Cpu, DeviceKind::Gpu] {
            let alike = devices.iter_mut().filter(|device| device.kind == kind);
            alike.zip(0..).for_each(|(device, index)| device.kind_index = index);
        }
        // A file does not say which `--agent-index` made it. The default holds if it fits.
        let mut plain = self.0.keys().filter(|reference| reference.is_gpu.is_none());
        let relative =
            plain.all(|to| devices.iter().any(|device| device.index == u32::from(to.number)));
        for (reference, referent) in &mut self.0 {
            let number = u32::from(reference.number);
            let known = devices.iter().find(|device| match reference.is_gpu {
                Some(gpu) => (device.kind == DeviceKind::Gpu, device.kind_index) == (gpu, number),
                None => number == if relative { device.index } else { device.id.0 },
            });
            let known = known.map(|device| device.id);
            referent.id = known.unwrap_or_else(|| add(devices, *reference, referent.kind));
        }
        devices.sort_by_key(|device| device.id);
    }
}

fn add(devices: &mut Vec<Device>, reference: Reference, kind: Option<DeviceKind>) -> DeviceId {
    let number = u32::from(reference.number);
    // Node 0 is always a CPU.
    let likely = kind.map_or(number != 0, |kind| kind == DeviceKind::Gpu);
    let kind = if reference.is_gpu.unwrap_or(likely) { DeviceKind::Gpu } else { DeviceKind::Cpu };
    let (id, kind_index) = match reference.is_gpu {
        Some(_) => (devices.iter().map(|device| device.id.0 + 1).max().unwrap_or(0), number),
        None => (number, devices.iter().filter(|device| device.kind == kind).count() as u32),
    };
    devices.push(Device { kind_index, ..Device::unknown(DeviceId(id), kind) });
    DeviceId(id)
}
