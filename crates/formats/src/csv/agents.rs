//! `agent_info.csv`: a row for each CPU and GPU.

use wavetap_model::{Device, Result};

use super::table::Tables;
use crate::output::Staged;
use crate::rocm::agent::{PROPERTIES, property};
use crate::rocm::names;

pub fn write(tables: Tables, devices: &[Device]) -> Result<Option<Staged>> {
    if devices.is_empty() {
        return Ok(None);
    }
    let header: [&[&str]; 3] = [
        &["Node_Id", "Logical_Node_Id", "Agent_Type"],
        &PROPERTIES,
        &["Name", "Vendor_Name", "Product_Name", "Model_Name"],
    ];
    let mut table = tables.create("agent_info.csv", &header.concat())?;
    for device in devices {
        table.number(device.id.0).number(device.index).text(names::agent_type(device.kind));
        for column in PROPERTIES {
            table.number(property(device, column));
        }
        table.text(&device.name).text(&device.vendor).text(&device.product).text(&device.model);
        table.end_row()?;
    }
    table.finish().map(Some)
}
